"""Means, differences and win rates with their intervals, for a study and a judge alike.

Systems and pairs keep the order in which the ratings first name them.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from parlai_empathy.core.intervals import Estimate
from parlai_empathy.ratings.rating_set import Preference, Rating, RatingSet
from parlai_empathy.ratings.stats import estimates

#: (aspect, system)
SystemKey = tuple[str, str]
#: (aspect, system A, system B)
PairKey = tuple[str, str, str]

_OUTCOMES = {"win": 1, "tie": 0, "lose": -1}


@dataclass(frozen=True)
class Mean:
    count: int
    value: float
    #: It takes the ratings to be independent, which the interval does not.
    standard_error: float | None
    #: The 95% interval, cut at the ends of the scale.
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Difference:
    """A's mean less B's."""

    value: float
    low: float | None
    high: float | None
    p: float | None
    holm_p: float | None


@dataclass(frozen=True)
class Comparison:
    #: How many answers were a "win", a "tie" and a "lose" for A.
    counts: Mapping[str, int]
    #: The share of wins less the share of losses, from -1 to 1.
    lead: Mean
    by_item: estimates.SignTest
    holm_p: float | None

    def shares(self, whole: float = 1) -> dict[str, float]:
        return {outcome: whole * count / self.lead.count for outcome, count in self.counts.items()}

    @property
    def win_rate(self) -> Estimate:
        """A's share of wins, where a tie is half a win. It is the lead on a scale of 0 to 1."""
        rate = (self.counts["win"] + self.counts["tie"] / 2) / self.lead.count
        if self.lead.low is None or self.lead.high is None:
            return Estimate(rate)
        return Estimate(rate, (self.lead.low + 1) / 2, (self.lead.high + 1) / 2)


def by_system(ratings: RatingSet) -> dict[SystemKey, list[Rating]]:
    groups = defaultdict(list)
    for rating in ratings.ratings:
        groups[rating.aspect, rating.system].append(rating)
    return dict(groups)


def by_pair(ratings: RatingSet) -> dict[PairKey, list[Preference]]:
    """Group the preferences by aspect and pair, whichever side each system was on."""
    groups: dict[PairKey, list[Preference]] = {}
    for preference in ratings.preferences:
        if (preference.aspect, preference.system_b, preference.system_a) in groups:
            preference = preference.reversed()
        key = (preference.aspect, preference.system_a, preference.system_b)
        groups.setdefault(key, []).append(preference)
    return groups


def mean_scores(ratings: RatingSet) -> dict[SystemKey, Mean]:
    return {
        (aspect, system): _mean(group, ratings.scales[aspect])
        for (aspect, system), group in by_system(ratings).items()
    }


def differences(ratings: RatingSet) -> dict[PairKey, Difference]:
    """Give the difference of each two systems' means. Holm's correction is over all of them."""
    groups = by_system(ratings)
    gaps = {
        (aspect, a, b): estimates.difference_estimate(groups[aspect, a], groups[aspect, b])
        for (aspect, a), (other_aspect, b) in itertools.combinations(groups, 2)
        if aspect == other_aspect
    }
    corrected = estimates.holm_adjusted([gap.p for gap in gaps.values()])
    return {
        key: Difference(gap.value, gap.low, gap.high, gap.p, holm_p)
        for (key, gap), holm_p in zip(gaps.items(), corrected, strict=True)
    }


def comparisons(ratings: RatingSet) -> dict[PairKey, Comparison]:
    """Sum up each pair's preferences. Holm's correction is over all the pairs and aspects."""
    groups = by_pair(ratings)
    tests = [estimates.sign_test(group) for group in groups.values()]
    corrected = estimates.holm_adjusted([test.p for test in tests])
    compared = {}
    for (key, group), test, holm_p in zip(groups.items(), tests, corrected, strict=True):
        outcomes = Counter(preference.outcome for preference in group)
        counts = {name: outcomes[outcome] for name, outcome in _OUTCOMES.items()}
        lead = _mean([preference.as_rating() for preference in group], scale=(-1, 1))
        compared[key] = Comparison(counts, lead, test, holm_p)
    return compared


def _mean(ratings: Sequence[Rating], scale: tuple[int, int]) -> Mean:
    mean = estimates.mean_estimate(ratings)
    low = None if mean.low is None else float(max(mean.low, scale[0]))
    high = None if mean.high is None else float(min(mean.high, scale[1]))
    return Mean(len(ratings), mean.value, estimates.standard_error(ratings), low, high)
