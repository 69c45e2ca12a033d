"""The standings on one set of data, in words and as a table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from parlai_empathy.core.display import Cell, Grid, p_text
from parlai_empathy.core.intervals import ALPHA, Estimate
from parlai_empathy.report.leads.standings import Sense, Standing

TITLE = "Who leads"
METHOD = (
    f"A lead is significant if it holds against each rival at p < {ALPHA}, with Holm's correction "
    "for the table of differences that the test is in. Not significant does not mean equal."
)

_COLUMNS = (
    *("Measure", "In front", "Figure", "Next", "Its figure"),
    *("Gap [95%]", "p (Holm)", "Significant"),
)
_MOST_RIVALS_NAMED = 2
_REMARKS = {
    Sense.LESS_IS_BETTER: "less is better",
    Sense.DESCRIBES: "no better direction",
    Sense.CHOSEN: "% of choices",
}


@dataclass(frozen=True)
class Summary:
    #: What the figures were measured on.
    title: str
    standings: Sequence[Standing]
    #: What limits the findings. It is shown wherever they are.
    notes: Sequence[str]

    @property
    def sentences(self) -> list[str]:
        """Significant leads first, then the lack of one, then what only describes."""
        clear, unclear, alike = defaultdict(list), [], []
        for standing in self.standings:
            measure = standing.measure
            if not standing.unbeaten:
                clear[standing.name, measure.sense, _rivals(standing)].append(measure.heading)
            elif measure.sense is Sense.DESCRIBES:
                alike.append(self._subject(standing))
            else:
                unclear.append(self._subject(standing))
        leads: list[str] = []
        descriptions: list[str] = []
        for (name, sense, rivals), headings in clear.items():
            said = descriptions if sense is Sense.DESCRIBES else leads
            gap = "above" if sense is Sense.DESCRIBES else "ahead of"
            said.append(f"{name} {sense.value} {_listed(headings)}: significantly {gap} {rivals}.")
        if unclear:
            leads.append(f"No lead is significant on {_listed(unclear)}.")
        if alike:
            descriptions.append(f"None is significantly the highest on {_listed(alike)}.")
        return leads + descriptions

    def _subject(self, standing: Standing) -> str:
        """The measure, with the pair where it has a standing for each pair."""
        heading = standing.measure.heading
        if sum(other.measure == standing.measure for other in self.standings) == 1:
            return heading
        return f"{heading} between {standing.name} and {_rivals(standing)}"

    @property
    def grid(self) -> Grid:
        return Grid(TITLE, _COLUMNS, list(map(_row, self.standings)))

    @property
    def whole_grid(self) -> Grid:
        """Away from the page, the table carries the words too."""
        note = " ".join([*self.sentences, *self.notes, METHOD])
        return Grid(f"{self.title}: {TITLE}", _COLUMNS, self.grid.rows, note)


def _listed(words: Sequence[str], joint: str = "and") -> str:
    *others, last = words
    return f"{', '.join(others)} {joint} {last}" if others else last


def _rivals(standing: Standing) -> str:
    rivals = standing.rivals
    if len(rivals) > _MOST_RIVALS_NAMED:
        return f"all {len(rivals)} others tested"
    return _listed(rivals)


def _row(standing: Standing) -> list[Cell]:
    measure, test = standing.measure, standing.closest
    remark = _REMARKS.get(measure.sense)
    own, other = (None if value is None else Estimate(value) for value in test.values)
    return [
        f"{measure.heading}; {remark}" if remark else measure.heading,
        *(standing.name, own, test.second, other),
        test.difference,
        None if test.p is None else p_text(test.p),
        _outcome(standing),
    ]


def _outcome(standing: Standing) -> str:
    if not (unbeaten := standing.unbeaten):
        return "yes"
    if standing.closest.is_level:
        return "no: they are level"
    if standing.closest.p is None:
        return "too few to test"
    if unbeaten == [standing.closest.second]:
        return "no"
    return f"not against {_listed(unbeaten, 'or')}"
