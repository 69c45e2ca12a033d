"""What the page draws for each measure. Its bars are HTML, so that they fit any screen."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import Column
from parlai_empathy.report import plots
from parlai_empathy.report.profile.evidence import Evidence
from parlai_empathy.report.profile.figures import TURNS
from parlai_empathy.report.profile.tables import GOLD, ProfileTables

_GOLD_COLOUR = "#8a6d1d"
_ROUND_ENDS = (1, 2, 3, 4, 5, 6, 8, 10)
#: A heading gives a scale as "(1 to 5)".
_SCALE_START = re.compile(r"\(([1-9]) to \d+\)$")


@dataclass(frozen=True)
class Bar:
    name: str
    figure: Estimate
    colour: str
    #: "more" or "less", where it differs from the gold replies by more than chance.
    outcome: str = ""


@dataclass(frozen=True)
class Card:
    column: Column
    bars: list[Bar]
    gold: Bar | None
    #: The ends of the axis.
    low: float
    high: float
    evidence: Mapping[str, Evidence]
    by_turn: plots.Plot | None

    def percent(self, value: float) -> float:
        """The place of a value along the axis."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def cards_of(tables: ProfileTables) -> Iterator[Card]:
    profile = tables.profile
    outcomes = {
        (contrast.column.key, contrast.first): contrast.outcome
        for contrast in profile.against_gold
        if contrast.is_significant
    }
    colours = {entry.name: plots.colour(index) for index, entry in enumerate(profile.entries)}
    for column in profile.measures:
        if column.key not in tables.figures:
            continue
        *figures, gold = tables.figures[column.key]
        bars = [
            Bar(name, figure, colours[name], outcomes.get((column.key, name), ""))
            for name, figure in zip(colours, figures, strict=True)
            if figure
        ]
        # Beside gold replies, each reply follows the corpus's listener and not the run's own.
        turns = None if tables.has_gold else tables.turns.get(column.key)
        yield Card(
            column,
            bars,
            Bar(GOLD, gold, _GOLD_COLOUR) if gold else None,
            *_axis(tables, column),
            tables.evidence.get(column.key, {}),
            plots.by_turn(turns, TURNS, list(colours), column.heading) if turns else None,
        )


def _axis(tables: ProfileTables, column: Column) -> tuple[float, float]:
    """The measures of one part share an axis, so that their bars can be set side by side."""
    part = next(part for part in tables.profile.parts if column.key in [c.key for c in part])
    figures = [f for c in part if c.human_key for f in tables.figures.get(c.key, ()) if f]
    ends = [end for f in figures for end in (f.value, f.low, f.high) if end is not None]
    if start := _SCALE_START.search(column.heading):
        return int(start[1]), max(_rounded_up(max(ends)), int(start[1]) + 1)
    return -_rounded_up(-min(ends)), _rounded_up(max(ends)) or 1


def _rounded_up(value: float) -> float:
    if value <= 0:
        return 0
    power = 10.0 ** math.floor(math.log10(value))
    return next(end * power for end in _ROUND_ENDS if end * power >= value)
