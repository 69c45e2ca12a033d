"""A paper's table before it has a format."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from parlai_empathy.core.intervals import ALPHA

#: The line above the rows of other people's figures.
PUBLISHED = "As published, not measured here"
HIGHER, LOWER = "†", "‡"
_ARROWS = {1: " ↑", -1: " ↓", 0: ""}


@dataclass(frozen=True)
class Heading:
    key: str
    text: str
    #: 1 if the highest figure is bold, -1 if the lowest is, and 0 if none is.
    direction: int = 0

    @property
    def with_arrow(self) -> str:
        return self.text + _ARROWS[self.direction]


@dataclass(frozen=True)
class Test:
    #: The figure less the one that it is set against.
    gap: float
    p: float


@dataclass(frozen=True)
class Cell:
    value: float
    #: The sample standard deviation, where the value is a mean over several runs.
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    test: Test | None = None
    #: The test's p after Holm's correction over the whole table.
    p_corrected: float | None = None
    is_best: bool = False

    @property
    def mark(self) -> str:
        if self.test is None or self.p_corrected is None or self.p_corrected >= ALPHA:
            return ""
        return HIGHER if self.test.gap > 0 else LOWER


@dataclass(frozen=True)
class Row:
    labels: Sequence[str]
    #: One for each heading; None where the row has no such figure.
    cells: Sequence[Cell | None]


@dataclass(frozen=True)
class Citation:
    #: In references.bib.
    keys: Sequence[str]


#: Plain text, with citations in their places.
Prose = list[str | Citation]


@dataclass(frozen=True)
class PaperTable:
    caption: str
    #: The headings over the rows' labels.
    corner: Sequence[str]
    headings: Sequence[Heading]
    rows: Sequence[Row]
    decimals: int
    #: Other people's figures. They are never bold, and never tested.
    published: Sequence[Row] = ()
    #: Sentences for the paper's reader, printed under the table whatever its caption.
    notes: Sequence[str] = ()
    methods: Prose = field(default_factory=list)
    #: Sentences for the author alone.
    warnings: Sequence[str] = ()
    #: For LaTeX, unless the author gives one. Each kind of table has its own.
    label: str = "tab:results"

    def number(self, value: float) -> str:
        return f"{value:z.{self.decimals}f}"
