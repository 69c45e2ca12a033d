"""Means and tests over ratings, in which both raters and items come up more than once."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from parlai_empathy.core.intervals import holm
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.rating_set import Preference, Rating, conversation_of, given_by_raters

LEVEL = 0.05
POWER = 0.8


@dataclass(frozen=True)
class MeanEstimate:
    """A mean or a difference. All but `value` allow for repeated raters and items."""

    value: float
    #: None where there are too few ratings to tell.
    error: float | None = None
    low: float | None = None
    high: float | None = None
    #: Two-sided, against zero.
    p: float | None = None


#: Its earlier name, which `intervals.Estimate` has too.
Estimate = MeanEstimate


@dataclass(frozen=True)
class SignTest:
    """Items by their verdict. One with as many wins as losses is a tie."""

    wins: int
    ties: int
    losses: int
    p: float


def standard_error(ratings: Sequence[Rating]) -> float | None:
    """The paper's: it takes all ratings to be independent."""
    return float(stats.sem([r.score for r in ratings])) if len(ratings) > 1 else None


def mean_estimate(ratings: Sequence[Rating]) -> MeanEstimate:
    mean, shares = _mean_and_shares(ratings)
    return _estimate(mean, shares, [ratings])


def difference_estimate(first: Sequence[Rating], second: Sequence[Rating]) -> MeanEstimate:
    """First less second. What a shared item or rater adds to both means cancels."""
    (mean_1, shares_1), (mean_2, shares_2) = _mean_and_shares(first), _mean_and_shares(second)
    shares = np.concatenate([shares_1, -shares_2])
    return _estimate(mean_1 - mean_2, shares, [first, second])


def _mean_and_shares(ratings: Sequence[Rating]) -> tuple[float, np.ndarray]:
    """The mean, and each rating's share of its error."""
    if not ratings:
        raise EmpathyError("there are no ratings to average")
    scores = np.array([r.score for r in ratings], dtype=float)
    mean = math.fsum(scores) / len(scores)
    return mean, (scores - mean) / len(scores)


def _estimate(value: float, shares: np.ndarray, groups: Sequence[Sequence[Rating]]) -> MeanEstimate:
    spread = clustered_variance(shares, groups)
    return t_estimate(value, *spread) if spread else MeanEstimate(value)


def clustered_variance(
    shares: np.ndarray, groups: Sequence[Sequence[Rating]]
) -> tuple[float, int] | None:
    """Give an estimate's variance and degrees of freedom, or None with too few items to tell.

    `shares` has each rating's share of the error, group after group. The variance is two-way
    cluster-robust, by rater and by item (Cameron, Gelbach and Miller 2011).
    """
    ratings = [rating for group in groups for rating in group]
    item_count = min(len({conversation_of(r.item) for r in group}) for group in groups)
    rater_count = min(len(set(_raters(given_by_raters(group)))) for group in groups)
    if item_count < 2:
        return None
    items, raters = [conversation_of(r.item) for r in ratings], _raters(ratings)
    variance, freedom = _cluster_variance(shares, items), item_count - 1
    # One rater says nothing of how raters vary: the interval is then about that person.
    if rater_count > 1:
        by_rater = _cluster_variance(shares, raters)
        by_both = _cluster_variance(shares, list(zip(items, raters, strict=True)))
        # The sum can fall to zero or below by chance, hence the floor.
        variance = max(variance + by_rater - by_both, min(variance, by_rater))
        freedom = min(freedom, rater_count - 1)
    return variance, freedom


def t_estimate(value: float, variance: float, freedom: int) -> MeanEstimate:
    """Give the value with its t interval, and its test against zero."""
    if (error := math.sqrt(variance)) < 1e-12:
        # No spread was seen, which does not show that there is none.
        return MeanEstimate(value, p=1.0 if abs(value) < 1e-12 else None)
    margin = float(stats.t.ppf(1 - LEVEL / 2, freedom)) * error
    p = float(2 * stats.t.sf(abs(value) / error, freedom))
    return MeanEstimate(value, error, value - margin, value + margin, p)


def _raters(ratings: Sequence[Rating]) -> list[str | int]:
    return [r.rater or index for index, r in enumerate(ratings)]


def _cluster_variance(shares: np.ndarray, clusters: Sequence[Hashable]) -> float:
    numbers: dict[Hashable, int] = {}
    sums = np.bincount([numbers.setdefault(key, len(numbers)) for key in clusters], shares)
    return float(sums @ sums) * len(sums) / (len(sums) - 1)


def sign_test(preferences: Sequence[Preference]) -> SignTest:
    """An exact test with one verdict a conversation, however many raters and turns it has."""
    balances: dict[str, int] = defaultdict(int)
    for preference in preferences:
        balances[conversation_of(preference.item)] += preference.outcome
    verdicts = Counter((balance > 0) - (balance < 0) for balance in balances.values())
    wins, losses = verdicts[1], verdicts[-1]
    p = float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
    return SignTest(wins, verdicts[0], losses, p)


def holm_adjusted(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction over the tests that could be made."""
    adjusted = iter(holm([p for p in p_values if p is not None]))
    return [None if p is None else next(adjusted) for p in p_values]


def ratings_needed(deviation: float, difference: float, groups: int = 2) -> int:
    """Independent ratings in each of 1 or 2 groups, for a t-test at LEVEL to reach POWER."""
    if not (difference > 0 and deviation > 0):
        raise EmpathyError("the difference and the standard deviation must be above 0")

    def is_enough(size: int) -> bool:
        freedom = float(groups * (size - 1))  # On a long scale the count can outgrow 64 bits.
        shift = difference / deviation * math.sqrt(size / groups)
        critical = stats.t.ppf(1 - LEVEL / 2, freedom)
        tails = stats.nct.sf(critical, freedom, [shift, -shift])
        return bool(np.nansum(tails) >= POWER)

    too_few, enough = 1, 2
    while not is_enough(enough):
        too_few, enough = enough, enough * 2
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
