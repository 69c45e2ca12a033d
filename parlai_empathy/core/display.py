"""Tables of figures, and how they read in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from parlai_empathy.core.intervals import Estimate
from parlai_empathy.errors import printable

Cell = str | float | Estimate | None

SAMPLE_NOTE = "sample data: not benchmark figures"
NO_WIDTH_NOTE = "An interval of no width is no certainty: every resample gave the same figure."


@dataclass(frozen=True)
class Grid:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


def is_share(key: str) -> bool:
    """Report keys that run from 0 to 1, as ParlAI's own do."""
    return key.startswith("p@") or key.endswith("accuracy")


def has_no_width(cell: Cell) -> bool:
    return isinstance(cell, Estimate) and cell.low is not None and cell.low == cell.high


def scaled(estimate: Estimate, factor: float) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return Estimate(estimate.value * factor)
    return Estimate(estimate.value * factor, estimate.low * factor, estimate.high * factor)


def negated(estimate: Estimate) -> Estimate:
    """Turn a difference A - B into B - A."""
    if estimate.low is None or estimate.high is None:
        return Estimate(-estimate.value)
    return Estimate(-estimate.value, -estimate.high, -estimate.low)


def marked_model_scored(heading: str) -> str:
    """Add "model-scored" in brackets, which it shares with any that end the heading."""
    if heading.endswith(")"):
        return f"{heading[:-1]}, model-scored)"
    return f"{heading} (model-scored)"


def cell_parts(cell: Cell, places: int = 2) -> tuple[str, str]:
    """A cell's text, and its interval if it has one."""
    if isinstance(cell, Estimate):
        value = f"{cell.value:z.{places}f}"
        if cell.low is None:
            return value, ""
        return value, f"[{cell.low:z.{places}f}, {cell.high:z.{places}f}]"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 10_000 else f"{cell:.4g}", ""
    if isinstance(cell, int) and not isinstance(cell, bool):
        return f"{cell:,}", ""
    return "" if cell is None else str(cell), ""


def cell_text(cell: Cell, places: int = 2) -> str:
    return " ".join(filter(None, cell_parts(cell, places)))


def p_text(p_value: float) -> str:
    return "<0.0001" if p_value < 0.0001 else f"{p_value:.4f}"


def to_text(grid: Grid) -> str:
    """The table for a terminal. Its title, cells and note may all hold a user's text."""
    from tabulate import tabulate  # Slow to import, and `--help` has no table.

    # The headings go in as a row: as headers, each would widen its column by two spaces.
    cells = [[printable(cell_text(cell)) for cell in row] for row in (grid.columns, *grid.rows)]
    table = tabulate(cells, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)
    body = [f"  {line}" for line in table.split("\n")]
    note = [f"  {printable(grid.note)}"] if grid.note else []
    return "\n".join([printable(grid.title), *body, *note])
