"""Rows of other people's figures: those that a task knows, and those that an author quotes."""

import math
from collections.abc import Mapping, Sequence

from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import Column
from parlai_empathy.errors import EmpathyError
from parlai_empathy.report.groups import Entry
from parlai_empathy.report.paper.choices import Choices, check_key
from parlai_empathy.report.paper.table import Cell, Row
from parlai_empathy.report.tables import published_for


def rows(
    choices: Choices, entries: Sequence[Entry], columns: Mapping[str, Column]
) -> tuple[list[Row], str]:
    """Give the published rows, and a note on where the task's come from."""
    quoted = quoted_rows(choices, list(columns))
    if choices.published is None:
        return quoted, ""
    if not (grid := published_for(entries[0].signature)):
        raise EmpathyError(
            "--published: none are known for this task, split and language; --quote adds a row"
        )
    known = {}
    for name, *figures in grid.rows:
        by_heading = dict(zip(grid.columns[1:], figures, strict=True))
        chosen = [by_heading.get(column.heading) for column in columns.values()]
        cells = [Cell(figure.value) if isinstance(figure, Estimate) else None for figure in chosen]
        if any(cells):
            known[str(name).removesuffix(" (published)")] = cells
    if not known:
        raise EmpathyError(f"--published: has only the columns {'; '.join(grid.columns[1:])}")
    names = []
    for start in choices.published or [""]:
        if not (matching := [name for name in known if name.startswith(start)]):
            raise EmpathyError(f"--published {start}: no such row; choose from {'; '.join(known)}")
        names += matching
    of_task = [Row([name], known[name]) for name in dict.fromkeys(names)]
    return [*of_task, *quoted], f"Published figures: {grid.note}"


def quoted_rows(choices: Choices, keys: Sequence[str]) -> list[Row]:
    quoted = []
    for name, *entries in choices.quoted:
        if not entries:
            raise EmpathyError(f"--quote {name}: give the row's name, then KEY=FIGURE")
        cells: dict[str, Cell] = {}
        for entry in entries:
            key, _, text = entry.rpartition("=")
            place = f"--quote {name} {entry}"
            figure = _figure(text, place)
            check_key(place, key, keys)
            if key in cells:
                raise EmpathyError(f"{place}: {key} is given twice")
            cells[key] = Cell(figure)
        quoted.append(Row([name], [cells.get(key) for key in keys]))
    return quoted


def _figure(text: str, place: str) -> float:
    try:
        figure = float(text)
    except ValueError:
        figure = math.nan
    if not math.isfinite(figure):
        raise EmpathyError(f"{place}: write KEY=FIGURE, with a plain number such as 2.76")
    return figure
