"""Read the sheets of a workbook as rows of text."""

import csv
import datetime
import functools
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.limits import Allowance
from parlai_empathy.errors import EmpathyError, first_line

_EXCEL_SUFFIXES = (".xlsx", ".xlsm")
WORKBOOK_SUFFIXES = (*_EXCEL_SUFFIXES, ".xls", ".ods")

#: A spreadsheet keeps 15 digits of a number.
_ROUNDED_FROM = 10**15
#: Excel spells a carriage return as `_x000D_`.
_LINE_END = re.compile(r"(?:\r|_x000D_)\n?")

_Cells = Iterable[Sequence[Any]]
#: The row and column of its first and last cell, from 0.
_Range = tuple[tuple[int, int], tuple[int, int]]


class DateText(str):
    """A date or time. A spreadsheet makes one of typed text such as 3-4, which is then lost."""


@dataclass(frozen=True)
class Sheet:
    name: str
    #: Rows of one width, each with its number in the sheet.
    records: list[tuple[int, list[str]]]

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each row as one line of CSV, for code that looks for a header in lines."""
        for number, fields in self.records:
            line = io.StringIO()
            if any(fields):
                csv.writer(line, lineterminator="").writerow(f.replace("\n", " ") for f in fields)
            yield number, line.getvalue()


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def read_sheets(path: Path) -> list[Sheet]:
    """Give the sheets that hold anything, the fullest first; or else one empty sheet."""
    try:
        state = path.stat()
        return _read_once(path, (state.st_dev, state.st_ino, state.st_mtime_ns, state.st_size))
    except (EmpathyError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise EmpathyError(f"{path}: no such file") from error
    except Exception as error:  # The zip, XML and workbook layers each have errors of their own.
        if isinstance(error, OSError) and error.strerror:
            raise EmpathyError(f"{path}: cannot read: {error.strerror}") from error
        raise EmpathyError(
            f"{path}: not a whole {path.suffix} workbook, or one with a password "
            f"({first_line(error)})"
        ) from error


@functools.lru_cache(maxsize=2)
def _read_once(path: Path, version: tuple[int, ...]) -> list[Sheet]:
    """Cached by the file's `version`, since a reader looks at a file several times."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            Allowance(path).spend(sum(member.file_size for member in archive.infolist()))
    read = _excel_cells if path.suffix.lower() in _EXCEL_SUFFIXES else _other_cells
    with warnings.catch_warnings():
        # openpyxl warns of each style and extension that it would drop if it saved the file.
        warnings.simplefilter("ignore", UserWarning)
        merged = _merged_ranges(path)
        sheets = [_sheet(name, cells, merged.get(name) or ()) for name, cells in read(path)]
    filled = [sheet for sheet in sheets if sheet.records] or [Sheet("", [])]
    return sorted(filled, key=lambda s: -sum(bool(f) for _, row in s.records for f in row))


def _excel_cells(path: Path) -> Iterator[tuple[str, _Cells]]:
    """Give each formula's saved result.

    pandas stores text such as "=) thanks" as a formula without a result. That reads as typed.
    """
    typed = _excel_values(path, results=False)
    cells = (cell for rows in typed.values() for row in rows for cell in row)
    if not any(_is_formula(cell) for cell in cells):
        yield from (
            (name, [[c.value for c in row] for row in rows]) for name, rows in typed.items()
        )
        return
    for name, rows in _excel_values(path, results=True).items():
        pairs = zip(typed[name], rows, strict=True)
        yield name, [list(map(_result, typed_row, row)) for typed_row, row in pairs]


def _is_formula(cell: Any) -> bool:
    return bool(cell.data_type == "f")


def _result(typed: Any, computed: Any) -> Any:
    # A result that is empty text has the type "str".
    has_no_result = _is_formula(typed) and computed.value is None and computed.data_type == "n"
    return typed.value if has_no_result else computed.value


def _excel_values(path: Path, results: bool) -> dict[str, list[Any]]:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=results)) as workbook:
        sheets: list[Any] = workbook.worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs declare a size that leaves rows out.
        return {sheet.title: list(sheet.iter_rows()) for sheet in sheets}


def _other_cells(path: Path) -> Iterator[tuple[str, _Cells]]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            yield name, workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)


def _merged_ranges(path: Path) -> dict[str, Sequence[_Range] | None]:
    """openpyxl gives these only with the whole workbook in memory, styles and all."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        return {name: book.get_sheet_by_name(name).merged_cell_ranges for name in book.sheet_names}


def _sheet(name: str, cells: _Cells, merged: Iterable[_Range]) -> Sheet:
    """Repeat a merged cell in each of its rows, and cut to the block that holds anything."""
    rows = [[_text(cell) for cell in row] for row in cells]
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if any(row) and column < len(rows[top]):
                row += [""] * (column + 1 - len(row))
                row[column] = rows[top][column]
    while rows and not any(rows[-1]):
        rows.pop()
    columns = {index for row in rows for index, text in enumerate(row) if text}
    start, end = min(columns, default=0), max(columns, default=0) + 1
    padded = ((row + [""] * (end - len(row)))[start:end] for row in rows)
    return Sheet(name, list(enumerate(padded, start=1)))


def _text(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        # Spelt as Excel saves it in CSV, which the readers of ids know to refuse.
        return f"{cell:.5E}" if abs(cell) >= _ROUNDED_FROM else str(cell).removesuffix(".0")
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return DateText(cell)
    return _LINE_END.sub("\n", str(cell))
