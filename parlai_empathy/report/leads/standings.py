"""From tests between pairs of systems to the one in front. No test is made here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from parlai_empathy.core.display import negated
from parlai_empathy.core.intervals import ALPHA, Estimate

#: Rounding can leave this much between two equal figures.
_NO_GAP = 1e-9


class Sense(Enum):
    """What being in front means. The value is how a sentence says it."""

    MORE_IS_BETTER = "leads on"
    LESS_IS_BETTER = "leads, with the lowest figure, on"
    DESCRIBES = "is highest on"
    #: A rubric does not say which end of a scale is the good one.
    RATED = "is rated highest on"
    CHOSEN = "is chosen more often on"


@dataclass(frozen=True)
class Measure:
    heading: str
    sense: Sense


@dataclass(frozen=True)
class PairTest:
    first: str
    second: str
    #: `first` less `second`.
    difference: Estimate
    #: Corrected for the other tests of its table. None if the data allowed no test.
    p: float | None
    #: The two figures, on what was tested.
    values: tuple[float | None, float | None] = (None, None)

    @property
    def is_level(self) -> bool:
        return abs(self.difference.value) < _NO_GAP

    def seen_from(self, name: str) -> "PairTest":
        """The same test, with `name` first."""
        if name == self.first:
            return self
        turned = negated(self.difference)
        return PairTest(self.second, self.first, turned, self.p, self.values[::-1])


@dataclass(frozen=True)
class Standing:
    """One system against each of its rivals, on one measure."""

    measure: Measure
    #: Each has that system first.
    tests: Sequence[PairTest]

    @property
    def name(self) -> str:
        return self.tests[0].first

    @property
    def rivals(self) -> list[str]:
        return [test.second for test in self.tests]

    @property
    def closest(self) -> PairTest:
        return min(self.tests, key=self.margin)

    @property
    def unbeaten(self) -> list[str]:
        """The rivals that it is not significantly ahead of."""
        return [test.second for test in self.tests if not self._is_won(test)]

    def margin(self, test: PairTest) -> float:
        sign = -1 if self.measure.sense is Sense.LESS_IS_BETTER else 1
        return sign * test.difference.value

    def _is_won(self, test: PairTest) -> bool:
        return self.margin(test) > _NO_GAP and test.p is not None and test.p < ALPHA


def standings(measure: Measure, tests: Sequence[PairTest]) -> Iterator[Standing]:
    """Give the system in front; or that of each pair, if some pairs were not tested.

    Figures that were not tested against each other may not be comparable at all.
    """
    by_name = defaultdict(list)
    for test in tests:
        for name in (test.first, test.second):
            by_name[name].append(test.seen_from(name))
    if any(len(of_system) < len(by_name) - 1 for of_system in by_name.values()):
        for test in tests:
            yield from standings(measure, [test])
    elif tests:
        # Each pair may be tested on other examples, so only the tests can order the systems.
        each = [Standing(measure, of_system) for of_system in by_name.values()]
        yield max(each, key=lambda standing: standing.margin(standing.closest))
