"""Read the answers on rating sheets, however they were sorted and saved."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.files.cells import folded
from parlai_empathy.corpora.files.spreadsheets import FORMULA_SIGNS
from parlai_empathy.corpora.files.tables import Row, column_name, read_sorted_table
from parlai_empathy.corpora.files.workbooks import WORKBOOK_SUFFIXES
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings.files.rating_cells import as_score, is_blank
from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.sheets import layout
from parlai_empathy.ratings.study.store import Study

_SUFFIXES = (*WORKBOOK_SUFFIXES, ".csv", ".tsv", ".txt")
_KEY = column_name(layout.KEY)
_SIDES = {"a": "a", "b": "b", "same": "tie", "tie": "tie", "about the same": "tie"}
_NOT_PLAIN = re.compile(r"[^0-9a-z]")
_FORMULA = re.compile(rf"\s*[{FORMULA_SIGNS}]")


@dataclass(frozen=True)
class SheetRow:
    place: str
    rater: str
    #: A position in the design's tasks.
    task: int
    #: By aspect, as the pages send them. Blank cells have none.
    answers: Mapping[str, str]


@dataclass(frozen=True)
class FilledSheet:
    path: Path
    rows: Sequence[SheetRow]
    #: The columns that the rater added and wrote in.
    unread_columns: Sequence[str]


def sheet_files(source: Path) -> list[Path]:
    """Give the file, or a folder's tables, but not the lock files of those that are open."""
    if not source.is_dir():
        return [source]
    files = [
        path
        for path in sorted(source.iterdir())
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith((".", "~$"))
    ]
    if not files:
        raise EmpathyError(f"{source}: holds no file that ends in {', '.join(_SUFFIXES)}")
    return files


def read_sheet(study: Study, path: Path) -> FilledSheet:
    layout.check_suits_sheets(study)
    design = study.design
    if not (rows := read_sorted_table(path, (layout.RATER, _KEY))):
        raise EmpathyError(f"{path}: has a header but no rows")
    columns = {aspect: _answer_column(path, rows[0], aspect) for aspect in design.rubric.aspects}
    tasks = {layout.row_key(study, task): task for task in range(len(design.tasks))}
    read = list(_sheet_rows(study, path, rows, columns, tasks))
    _refuse_counted_names(read)
    known = {layout.NUMBER, layout.RATER, _KEY, *columns.values()}
    known |= {column_name(name) for row in read for name in layout.shown_texts(design, row.task)}
    filled = (name for row in rows for name, cell in row.cells.items() if cell.strip())
    return FilledSheet(path, read, [name for name in dict.fromkeys(filled) if name not in known])


def _refuse_counted_names(rows: Sequence[SheetRow]) -> None:
    """Dragging dee1 down a column gives dee2 and so on: one person would count as many."""
    counts = Counter(row.rater for row in rows)
    singles = [row for row in rows if counts[row.rater] == 1]
    if len(singles) > 2:
        raise EmpathyError(
            f"{singles[1].place}: {singles[0].rater}, {singles[1].rater} and "
            f"{counted(len(singles) - 2, 'more rater')} have one row each; put the same name in "
            "all of a rater's rows"
        )


def _answer_column(path: Path, row: Row, aspect: str) -> str:
    names = [name for name in row.cells if name.partition(":")[0] == column_name(aspect)]
    if len(names) != 1:
        raise EmpathyError(
            f"{path}: expected one column whose heading starts with '{aspect}:', "
            f"and found {len(names)}"
        )
    return names[0]


def _sheet_rows(
    study: Study,
    path: Path,
    rows: Sequence[Row],
    columns: Mapping[str, str],
    tasks: Mapping[str, int],
) -> Iterator[SheetRow]:
    for row in rows:
        place, key = f"{path}, line {row.line}", row.cells[_KEY].strip().lower()
        if key == layout.KEY:
            continue  # Joined sheets repeat their header.
        cells = {aspect: row.cells[column] for aspect, column in columns.items()}
        if not key:
            if all(map(is_blank, cells.values())) and not row.cells[layout.RATER].strip():
                continue  # A note under the table.
            raise EmpathyError(
                f"{place}: has no {layout.KEY}; put it back, or delete the row if it is a mean"
            )
        if key not in tasks:
            raise EmpathyError(f"{place}: {key[:30]!r} is not a row of {study.folder}")
        if not (rater := plain_line(row.cells[layout.RATER])):
            raise EmpathyError(f"{place}: names no rater")
        _check_texts(study.design, tasks[key], row, place)
        answers = {
            aspect: _choice(study.design, cell, f"{place}, {aspect}")
            for aspect, cell in cells.items()
            if not is_blank(cell)
        }
        yield SheetRow(place, rater, tasks[key], answers)


def _check_texts(design: Design, task: int, row: Row, place: str) -> None:
    """Refuse a row whose texts are not its key's, as after a sort of some columns only.

    Only ASCII letters and digits count: saving as CSV may lose the rest.
    """
    for heading, text in layout.shown_texts(design, task).items():
        cell = row.cells.get(column_name(heading))
        # From CSV, a spreadsheet replaces =1+1 by its result; and pandas blanks "None".
        if not cell or _FORMULA.match(text):
            continue
        if _NOT_PLAIN.sub("", cell.lower()) != _NOT_PLAIN.sub("", text.lower()):
            raise EmpathyError(
                f"{place}: the {heading} is not the one of its {layout.KEY}. If some columns were "
                "sorted without the others, undo that; if the text was edited, it was "
                f"{text[:60]!r}"
            )


def _choice(design: Design, cell: str, place: str) -> str:
    if design.is_comparison:
        if (side := _SIDES.get(folded(cell))) is None:
            raise EmpathyError(f"{place}: {cell.strip()[:30]!r} is not A, same or B")
        return side
    low, high = design.rubric.scale
    score = as_score(cell, (low, high))
    if score is None or score not in design.rubric.scores:
        raise EmpathyError(
            f"{place}: {cell.strip()[:30]!r} is not a whole number from {low} to {high}"
        )
    return str(int(score))
