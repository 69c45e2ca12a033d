"""Lay out figures that other people published, to be shown apart from what was measured here."""

from collections.abc import Sequence
from typing import Any

from parlai_empathy.core.display import Cell, Grid
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.errors import counted

CHATGPT_PAPER = '"Is ChatGPT Equipped with Emotional Dialogue Capabilities?" (2023).'


def published_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], note: str) -> Grid:
    """Each row is a system's name, then its figures; None where it has none."""
    cells: list[list[Cell]] = [
        [f"{name} (published)", *(None if x is None else Estimate(x) for x in figures)]
        for name, *figures in rows
    ]
    return Grid("Published figures, not measured here", ["System", *columns], cells, note)


def size_caveats(items: int | None, published_items: int) -> list[str]:
    """Warn if a run's data has another number of items than the published test."""
    if items is None or items == published_items:
        return []
    return [
        f"The data has {counted(items, 'item')} and the published test {published_items}, "
        "so these figures are not comparable with others'."
    ]
