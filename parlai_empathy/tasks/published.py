"""Lay out figures that other people published, to be shown apart from what was measured here."""

from collections.abc import Sequence
from typing import Any

from parlai_empathy.core.display import Cell, Grid
from parlai_empathy.core.intervals import Estimate

CHATGPT_PAPER = '"Is ChatGPT Equipped with Emotional Dialogue Capabilities?" (2023).'


def published_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], note: str) -> Grid:
    """Each row is a system's name, then its figures; None where it has none."""
    cells: list[list[Cell]] = [
        [f"{name} (published)", *(None if x is None else Estimate(x) for x in figures)]
        for name, *figures in rows
    ]
    return Grid("Published figures, not measured here", ["System", *columns], cells, note)
