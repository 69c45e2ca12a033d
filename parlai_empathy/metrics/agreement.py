"""How far raters agree with each other, and a metric or a judge with them.

A statistic that the data leave undefined, as when all scores are equal, is None.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from parlai_empathy.errors import EmpathyError, import_extra
from parlai_empathy.metrics.ratings import Rating

#: What one rating is about: (item, system).
Unit = tuple[str, str]


@dataclass(frozen=True)
class Correlation:
    count: int
    pearson: float | None = None
    pearson_p: float | None = None
    spearman: float | None = None
    spearman_p: float | None = None


def scores_by_unit(ratings: Iterable[Rating], aspect: str) -> dict[Unit, list[float]]:
    units: dict[Unit, list[float]] = defaultdict(list)
    for rating in ratings:
        if rating.aspect == aspect:
            units[rating.item, rating.system].append(rating.score)
    return dict(units)


def consensus(ratings: Iterable[Rating], aspect: str) -> dict[Unit, float]:
    """The median score of each unit."""
    units = scores_by_unit(ratings, aspect)
    return {unit: statistics.median(scores) for unit, scores in units.items()}


def krippendorff_alpha(
    units: Iterable[Sequence[float]], level: Literal["nominal", "ordinal", "interval"] = "ordinal"
) -> float | None:
    """`units` holds the scores of each unit. Who gave them does not matter to alpha."""
    shared = [scores for scores in units if len(scores) > 1]
    values = sorted({score for scores in shared for score in scores})
    if len(values) < 2:
        return None
    counts = [[scores.count(value) for value in values] for scores in shared]
    alpha = import_extra("krippendorff", "study").alpha
    return float(alpha(value_counts=counts, value_domain=values, level_of_measurement=level))


def weighted_kappa(
    first: Sequence[float], second: Sequence[float], *, observed_categories: bool = False
) -> float | None:
    """Cohen's kappa with quadratic weights, by distance on the scale.

    With `observed_categories`, distance is counted in positions among the scores that occur,
    as scikit-learn does by default. The two differ once a score goes unused, or with half points.
    """
    _check_aligned(first, second)
    scores = np.array([first, second], dtype=float)
    values, positions = np.unique(scores, return_inverse=True)
    if len(values) < 2:
        return None
    a, b = positions.reshape(scores.shape) if observed_categories else scores
    by_chance = a.var() + b.var() + (a.mean() - b.mean()) ** 2
    return float(1 - np.mean((a - b) ** 2) / by_chance)


def correlation(first: Sequence[float], second: Sequence[float]) -> Correlation:
    _check_aligned(first, second)
    if len(first) < 3 or len(set(first)) < 2 or len(set(second)) < 2:
        return Correlation(len(first))
    pearson, spearman = stats.pearsonr(first, second), stats.spearmanr(first, second)
    return Correlation(len(first), *(float(figure) for figure in (*pearson, *spearman)))


def _check_aligned(first: Sequence[float], second: Sequence[float]) -> None:
    if len(first) != len(second):
        raise EmpathyError(f"cannot compare {len(first)} scores with {len(second)}")
