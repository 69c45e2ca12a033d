"""95% intervals and paired tests. The unit is the conversation: its turns are not independent."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from parlai_empathy.errors import EmpathyError

RESAMPLES = 1000
ALPHA = 0.05
#: With fewer conversations than this, a result warns that its intervals are likely too narrow.
FEW_CONVERSATIONS = 30

MIN_RESAMPLES = 100
_CHUNK = 50
# The iterated jackknife is an alternating series. Half of its last term stands for the tail.
_JACKKNIFE_WEIGHTS = {1: 1.0, 2: -1.0, 3: 0.5}
MAX_SHARERS = max(_JACKKNIFE_WEIGHTS)


@dataclass(frozen=True)
class Estimate:
    """A figure, and its 95% interval where it has one."""

    value: float
    low: float | None = None
    high: float | None = None


class Resampler:
    """Draws conversations with replacement. Figures from one resampler can be paired."""

    def __init__(self, conv_ids: Sequence[str], resamples: int = RESAMPLES, seed: int = 0) -> None:
        if resamples < MIN_RESAMPLES or seed < 0:
            raise EmpathyError(
                f"intervals need {MIN_RESAMPLES} or more resamples and a seed of 0 or more; "
                f"got {resamples} and {seed}"
            )
        # Sorted, so that the order of the examples changes no interval.
        places = {conv_id: place for place, conv_id in enumerate(sorted(set(conv_ids)))}
        #: For each example, the number of its conversation.
        self.conversation = np.array([places[conv_id] for conv_id in conv_ids], dtype=np.intp)
        self.size = len(places)
        self._resamples, self._seed = resamples, seed

    @cached_property
    def _counts(self) -> np.ndarray:
        random = np.random.default_rng(self._seed)
        counts = np.empty((self._resamples, self.size), dtype=np.uint8)
        for row in counts:
            row[:] = np.bincount(random.integers(self.size, size=self.size), minlength=self.size)
        return counts

    def by_conversation(self, columns: np.ndarray) -> np.ndarray:
        """(examples, k) to (conversations, k), by adding."""
        sums = np.zeros((self.size, columns.shape[1]))
        np.add.at(sums, self.conversation, columns)
        return sums

    def resampled_sums(self, sums: np.ndarray) -> np.ndarray:
        """(conversations, k) to (resamples, k)."""
        starts = range(0, self._resamples, _CHUNK)
        return np.concatenate([self._counts[start : start + _CHUNK] @ sums for start in starts])


@dataclass(frozen=True)
class Figure:
    """A figure with what is needed to tell how far it would move on other conversations."""

    value: float
    #: (conversations, k). Where two systems' rows are equal, swapping them changes nothing.
    footprint: np.ndarray

    def estimate(self) -> Estimate:
        raise NotImplementedError

    def variance_against(self, other: "Figure") -> float:
        raise NotImplementedError

    @property
    def conversations(self) -> int:
        return len(self.footprint)


@dataclass(frozen=True)
class Bootstrapped(Figure):
    replicates: np.ndarray
    #: For a share of yes-or-no outcomes, its value if all were yes.
    whole: float | None = None
    #: How many conversations have a score, where some may have none.
    scored: int | None = None

    def estimate(self) -> Estimate:
        """Percentiles, widened for few conversations (Hesterberg's expanded interval)."""
        size = self.conversations
        if size < 2:
            return Estimate(self.value)
        if self.whole and self.value in (0, self.whole):
            # Every resample agrees, so take the exact binomial bound over conversations.
            reach = self.whole * (1 - (ALPHA / 2) ** (1 / (self.scored or size)))
            return Estimate(
                self.value, max(0, self.value - reach), min(self.whole, self.value + reach)
            )
        tail = special.ndtr(-_critical_t(size) * math.sqrt(size / (size - 1)))
        low, high = np.quantile(self.replicates, [tail, 1 - tail], method="weibull")
        return Estimate(self.value, min(float(low), self.value), max(float(high), self.value))

    def variance_against(self, other: Figure) -> float:
        assert isinstance(other, Bootstrapped)
        size = self.conversations
        return float(np.var(self.replicates - other.replicates, ddof=1)) * size / (size - 1)


@dataclass(frozen=True)
class Jackknifed(Figure):
    """A percentage of distinct things.

    A resample repeats conversations, and a repeat adds nothing distinct: bootstrap
    intervals for Dist lie far below the figure itself.
    """

    #: For up to MAX_SHARERS conversations, what the figure owes to just those together.
    effects: Mapping[tuple[int, ...], float]

    def estimate(self) -> Estimate:
        if self.conversations < 2:
            return Estimate(self.value)
        variance = _jackknife_variance(self.effects, self.conversations)
        reach = _critical_t(self.conversations) * math.sqrt(variance)
        return Estimate(self.value, max(0.0, self.value - reach), min(100.0, self.value + reach))

    def variance_against(self, other: Figure) -> float:
        assert isinstance(other, Jackknifed)
        mine, theirs = self.effects, other.effects
        gaps = {key: mine.get(key, 0) - theirs.get(key, 0) for key in mine.keys() | theirs.keys()}
        return _jackknife_variance(gaps, self.conversations)


@dataclass(frozen=True)
class Fixed(Figure):
    """A figure that describes just these records, such as a count: no interval, and no test."""

    footprint: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    def estimate(self) -> Estimate:
        return Estimate(self.value)


def mean_figure(
    values: Sequence[float], resampler: Resampler, whole: float | None = None
) -> Figure:
    """The mean of one value for each example. Give `whole` where each value is that or 0."""
    sums = resampler.by_conversation(np.column_stack([values, np.ones(len(values))]))
    resampled = resampler.resampled_sums(sums)
    return Bootstrapped(
        math.fsum(values) / len(values), sums, resampled[:, 0] / resampled[:, 1], whole
    )


def pooled_figure(
    rows: Sequence[Sequence[float]],
    formula: Callable[..., Any],
    resampler: Resampler,
    whole: float | None = None,
) -> Figure | None:
    """Apply `formula` to each column's total over that of the last, which counts what was scored.

    There is one row for each record. The figure is None if nothing was scored.
    """
    sums = resampler.by_conversation(np.array(rows, dtype=float))
    *totals, count = sums.sum(axis=0)
    if not count:
        return None
    value = float(formula(*(total / count for total in totals)))
    if (scored := int(np.count_nonzero(sums[:, -1]))) < 2:
        return Fixed(value)
    *resampled, counts = resampler.resampled_sums(sums).T
    # A resample may hold only conversations that have no score.
    replicates = formula(*(column / np.maximum(counts, 1) for column in resampled))
    return Bootstrapped(value, sums, np.where(counts > 0, replicates, value), whole, scored)


def _jackknife_variance(effects: Mapping[tuple[int, ...], float], size: int) -> float:
    """The plain jackknife overstates variance (Efron and Stein); the later terms correct it."""
    terms = {}
    for order in _JACKKNIFE_WEIGHTS:
        values = [effect for key, effect in effects.items() if len(key) == order]
        centre = math.fsum(values) ** 2 / max(1, math.comb(size, order))
        terms[order] = max(0.0, math.fsum(value**2 for value in values) - centre)
    series = sum(weight * terms[order] for order, weight in _JACKKNIFE_WEIGHTS.items())
    # With a tiny vocabulary the later terms are mostly noise.
    return min(max(series, terms[1] / 2), terms[1]) * size / (size - 1)


def _critical_t(size: int) -> float:
    return float(special.stdtrit(size - 1, 1 - ALPHA / 2))


def paired_test(first: Figure, second: Figure) -> tuple[Estimate, float]:
    """`first` less `second`, and the two-sided p-value.

    It is a t-test on the paired bootstrap's standard error. Counting resamples instead
    would floor p at 1/resamples, which no correction for many comparisons survives.
    """
    gap, size = first.value - second.value, first.conversations
    if size < 2:
        return Estimate(gap), 1.0
    error = math.sqrt(first.variance_against(second))
    reach = _critical_t(size) * error
    p_value = 2 * float(special.stdtr(size - 1, -abs(gap) / error)) if error else float(gap == 0)
    # No exact test gets below this from k conversations that differ.
    differing = int((~np.isclose(first.footprint, second.footprint, 0, 1e-9)).any(axis=1).sum())
    floor = min(1.0, 2.0 ** (1 - differing))
    return Estimate(gap, gap - reach, gap + reach), max(p_value, floor)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: it bounds the chance of any false finding, whatever the dependence."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(1.0, highest)
    return corrected
