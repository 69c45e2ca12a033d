"""How far raters agree with each other, and a metric or a judge with them.

A statistic that the data leave undefined, as when all scores are equal, is None.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.rating_set import Rating, Unit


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
    """Krippendorff's alpha. `units` holds the scores of each unit; who gave them does not matter.

    It is computed from sums of squares. The usual table of coincidences, as in the krippendorff
    package, takes memory for units times values squared: gigabytes for sliders and means.
    """
    shared = [scores for scores in units if len(scores) > 1]
    pooled = np.array([score for scores in shared for score in scores], dtype=float)
    if len(np.unique(pooled)) < 2:
        return None
    if level == "ordinal":
        pooled = stats.rankdata(pooled)  # Ordinal distance is the distance between mid-ranks.
    disagreement = _unequal_pairs if level == "nominal" else _squared_differences
    ends = np.cumsum([len(scores) for scores in shared])
    observed = sum(disagreement(unit) / (len(unit) - 1) for unit in np.split(pooled, ends[:-1]))
    expected = disagreement(pooled) / (len(pooled) - 1)
    return 1 - observed / expected


def _unequal_pairs(scores: np.ndarray) -> float:
    """How many ordered pairs of the scores differ."""
    return len(scores) ** 2 - sum(count**2 for count in Counter(scores.tolist()).values())


def _squared_differences(scores: np.ndarray) -> float:
    """The sum of the squared differences over all ordered pairs of the scores."""
    return float(2 * len(scores) ** 2 * scores.var())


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
