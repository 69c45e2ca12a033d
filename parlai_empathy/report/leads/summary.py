"""The standings on one set of data, in words and as a table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from parlai_empathy.core.display import Cell, Grid, p_text
from parlai_empathy.core.intervals import ALPHA, Estimate
from parlai_empathy.errors import listed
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
    Sense.RATED: "highest rating",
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
        """Significant findings come before the rest, and what only describes comes last."""
        headings = defaultdict(list)
        for standing in sorted(self.standings, key=_place):
            headings[_wording(standing)].append(standing.measure.heading)
        return [f"{start} {listed(words)}: {end}." for (start, end), words in headings.items()]

    @property
    def grid(self) -> Grid:
        return Grid(TITLE, _COLUMNS, list(map(_row, self.standings)))

    @property
    def whole_grid(self) -> Grid:
        """Away from the page, the table carries the words too."""
        note = " ".join([*self.sentences, *self.notes, METHOD])
        return Grid(f"{self.title}: {TITLE}", _COLUMNS, self.grid.rows, note)


def _place(standing: Standing) -> tuple[bool, bool]:
    return standing.measure.sense is Sense.DESCRIBES, bool(standing.unbeaten)


def _wording(standing: Standing) -> tuple[str, str]:
    """What a sentence has before its measures, and after them."""
    sense = standing.measure.sense
    is_merit = sense in (Sense.MORE_IS_BETTER, Sense.LESS_IS_BETTER)
    name, rivals, unbeaten = standing.name, standing.rivals, standing.unbeaten
    if unbeaten:
        start = "No lead is significant on" if is_merit else "No system is significantly highest on"
        if standing.closest.is_level:
            return start, f"{name} is level with {standing.closest.second}"
        is_few = len(unbeaten) <= _MOST_RIVALS_NAMED
        others = listed(unbeaten, "or") if is_few else f"{len(unbeaten)} others"
        return start, f"{name} is in front, but could not be told apart from {others}"
    is_few = len(rivals) <= _MOST_RIVALS_NAMED
    others = listed(rivals) if is_few else f"all {len(rivals)} others tested"
    end = f"significantly {'ahead of' if is_merit else 'above'} {others}"
    if sense is Sense.DESCRIBES:
        end += ", which is neither better nor worse"
    return f"{name} {sense.value}", end


def _row(standing: Standing) -> list[Cell]:
    measure, test = standing.measure, standing.closest
    remark = _REMARKS.get(measure.sense)
    leaders, other = (None if value is None else Estimate(value) for value in test.values)
    return [
        f"{measure.heading}; {remark}" if remark else measure.heading,
        *(standing.name, leaders, test.second, other),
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
        return "could not be tested"
    if unbeaten == [standing.closest.second]:
        return "no"
    return f"not against {listed(unbeaten, 'or')}"
