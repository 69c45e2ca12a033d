"""Read a table with named columns, as people and spreadsheets save them."""

import csv
import functools
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.limits import Allowance
from parlai_empathy.corpora.files.quoting import Lines, Records, split_ed_records, split_records
from parlai_empathy.corpora.files.textfiles import plain_suffix, read_json_lines, read_lines
from parlai_empathy.corpora.files.workbooks import (
    WORKBOOK_SUFFIXES,
    DateText,
    Sheet,
    is_workbook,
    read_sheets,
)
from parlai_empathy.errors import EmpathyError, counted, first_line, import_extra

#: The names that say that a file is a table.
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", *WORKBOOK_SUFFIXES)
#: Those of tables in which every row names its own columns.
KEYED_SUFFIXES = (".jsonl", ".json", ".ndjson", ".parquet")

_SEPARATORS = ",\t;|"
#: A table of one column is saved with no separator, and so with none of them quoted.
_NO_SEPARATOR = "\x1f"
_WORD_BREAK = re.compile(r"[\s-]+")
_MAX_TITLE_LINES = 20
_PARQUET_BATCH_ROWS = 64
#: What a spreadsheet saves for text that it took for a formula, such as "-ish" or "=)".
_FORMULA_ERRORS = frozenset(("#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#ERROR!"))
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    #: By column name, in lower case with `_` for spaces and hyphens.
    cells: dict[str, str]
    #: The one field past the last named column, where the row has it.
    unnamed: str | None = None
    #: The cells with the types that JSON or Parquet gave them, lists and None included.
    #: A first column without a name, which is how pandas saves its index, is under "".
    values: dict[str, Any] = field(default_factory=dict)


def column_name(heading: str) -> str:
    return _WORD_BREAK.sub("_", heading.strip().lower())


def read_table(
    path: Path,
    required: Sequence[str],
    *,
    ed_style: bool = False,
    may_omit: Sequence[str] = (),
    separators: str = _SEPARATORS,
) -> list[Row]:
    """Read delimited text, a workbook, JSON lines or Parquet that has the `required` columns.

    `ed_style` admits what ED's own files do: quote marks that are plain text, and
    one unnamed field at the end of some rows. Rows may stop short of the last columns
    if those are in `may_omit`. Each character of `separators` is tried on the header.
    A header that comes again, as in files that were joined, names the rows under it.
    """
    if plain_suffix(path) in KEYED_SUFFIXES:
        return list(_keyed_rows(path, required))
    if is_workbook(path):
        rows = _sheet_rows(path, required, ed_style)
    else:
        rows = _delimited_rows(path, required, ed_style, may_omit, separators)
    _refuse_spoilt_cells(path, rows, required)
    return rows


def read_sorted_table(path: Path, required: Sequence[str]) -> list[Row]:
    """Read a workbook or delimited text whose header may have been sorted in among its rows."""
    if is_workbook(path):
        sheet = _table_sheet(path, required, depth=None)
        start, _, header = _find_header(path, list(sheet.lines()), required, ",", depth=None)
        records = sheet.records[:start] + sheet.records[start + 1 :]
    else:
        lines = list(read_lines(path))
        start, separator, header = _find_header(path, lines, required, _SEPARATORS, depth=None)
        (number, text), body = lines[start], lines.copy()
        body[start] = number, ""
        # A title above the header is a short row, but no sign of a file that is cut off.
        records = [
            (line, fields + [""] * (len(header) - len(fields)) if line < number else fields)
            for line, fields in split_records(path, body, separator, text, len(header))
        ]
    # People write notes beside a table, with no heading.
    names = [name or f"column_{index}" for index, name in enumerate(header, start=1)]
    rows = list(_named_rows(path, records, names, ed_style=False, may_omit=()))
    _refuse_spoilt_cells(path, rows, required)
    return rows


def _delimited_rows(
    path: Path, required: Sequence[str], ed_style: bool, may_omit: Sequence[str], separators: str
) -> list[Row]:
    lines = list(read_lines(path))
    start, separator, header = _find_header(path, lines, required, separators)
    if len(header) == 1:
        separator = _NO_SEPARATOR
    split = split_ed_records if ed_style else split_records
    body = lines[start + 1 :]
    try:
        records = split(path, body, separator, lines[start][1], len(header))
        return [
            row
            for names, part in _parts(path, records, header, lines[start][1], required)
            for row in _named_rows(path, part, names, ed_style, may_omit)
        ]
    except EmpathyError:
        _refuse_bad_join(path, body, separator, header)
        raise


def _sheet_rows(path: Path, required: Sequence[str], ed_style: bool) -> list[Row]:
    sheet = _table_sheet(path, required, _MAX_TITLE_LINES)
    if others := [other.name for other in read_sheets(path) if other is not sheet]:
        _warn_of_unread(path, sheet.name, ", ".join(map(repr, others)))
    lines = list(itertools.islice(sheet.lines(), _MAX_TITLE_LINES))
    lines = [(number, line) for number, line in lines if line]
    start, _, header = _find_header(path, lines, required, ",")
    header_number, header_line = lines[start]
    records = sheet.records[header_number:]
    width = max(index for index, name in enumerate(header) if name) + 1 + ed_style
    for number, fields in records:
        if stray := next((text for text in fields[width:] if text.strip()), ""):
            raise EmpathyError(
                f"{path}, line {number}: {stray[:30]!r} is in a column without a heading; "
                "name the column, or delete it"
            )
    return [
        row
        for names, part in _parts(path, records, header, header_line, required)
        for row in _named_rows(path, part, names, ed_style, ())
    ]


def _table_sheet(path: Path, required: Sequence[str], depth: int | None) -> Sheet:
    """Give the one sheet that has the `required` columns, or else the fullest."""

    def has_header(sheet: Sheet) -> bool:
        lines = itertools.islice(sheet.lines(), depth)
        return any(set(required) <= set(_as_header(line, ",")) for _, line in lines)

    sheets = read_sheets(path)
    fitting = list(filter(has_header, sheets)) if required else []
    if len(fitting) > 1:
        raise EmpathyError(
            f"{path}: the sheets {fitting[0].name!r} and {fitting[1].name!r} both have the "
            f"column {required[0]}; save each as a workbook of its own"
        )
    return (fitting or sheets)[0]


@functools.cache
def _warn_of_unread(path: Path, read: str, unread: str) -> None:
    _log.warning("%s: read the sheet %r, and not %s.", path, read, unread)


def _refuse_spoilt_cells(path: Path, rows: Sequence[Row], required: Sequence[str]) -> None:
    for row in rows:
        for name in required:
            if isinstance(row.cells[name], DateText):
                raise EmpathyError(
                    f"{path}, line {row.line}: a spreadsheet took {name} for the date or time "
                    f"{row.cells[name]}; format that column as text, and enter it again"
                )
            if (cell := row.cells[name].strip()) in _FORMULA_ERRORS:
                raise EmpathyError(
                    f"{path}, line {row.line}: {name} is {cell}: a spreadsheet took it for a "
                    "formula; import that column as text"
                )


def _keyed_rows(path: Path, required: Sequence[str]) -> Iterator[Row]:
    records = _parquet_records(path) if path.suffix.lower() == ".parquet" else read_json_lines(path)
    for number, record in records:
        row = keyed_row(path, number, record)
        if missing := [name for name in required if name not in row.cells]:
            raise EmpathyError(f"{path}, line {number}: no {', '.join(missing)}")
        yield row


def keyed_row(path: Path, number: int, record: Mapping[str, Any]) -> Row:
    """Make a row of one object of JSON or Parquet."""
    values = {column_name(key): value for key, value in record.items()}
    if len(values) < len(record):
        _refuse_twins(path, number, [column_name(key) for key in record])
    cells = {name: "" if value is None else str(value) for name, value in values.items()}
    return Row(number, cells, values=values)


def _parquet_records(path: Path) -> Iterator[tuple[int, dict[str, object]]]:
    parquet = import_extra("pyarrow.parquet", "parquet")
    try:
        allowance = Allowance(path)
        with parquet.ParquetFile(path) as stored:
            batches = stored.iter_batches(_PARQUET_BATCH_ROWS)
            for number, record in enumerate((r for b in batches for r in b.to_pylist()), start=1):
                for value in record.values():
                    allowance.spend(len(str(value)))
                yield number, record
    except FileNotFoundError as error:
        raise EmpathyError(f"{path}: no such file") from error
    except (OSError, ValueError, NotImplementedError) as error:
        raise EmpathyError(f"{path}: not a whole Parquet file ({first_line(error)})") from error


def _refuse_twins(path: Path, number: int, names: Sequence[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise EmpathyError(f"{path}, line {number}: two columns are named {twice[0]}")


def possible_headers(lines: Sequence[str]) -> Iterator[list[str]]:
    """Give the column names that each line would have as a header, under each separator."""
    return (_as_header(line, separator) for line in lines for separator in _SEPARATORS)


def _as_header(line: str, separator: str) -> list[str]:
    headings = next(csv.reader([line[:65536]], delimiter=separator, skipinitialspace=True))
    return [column_name(heading) for heading in headings]


def _find_header(
    path: Path,
    lines: Lines,
    required: Sequence[str],
    separators: str,
    depth: int | None = _MAX_TITLE_LINES,
) -> tuple[int, str, list[str]]:
    for index, (number, line) in enumerate(lines[:depth]):
        for separator in separators:
            header = _as_header(line, separator)
            if set(required) <= set(header):
                _refuse_twins(path, number, header)
                return index, separator, header
    first_text = next((repr(line[:60]) for _, line in lines if line.strip()), "an empty file")
    raise EmpathyError(
        f"{path}, line 1: expected a header with the columns {', '.join(required)}; found "
        f"{first_text}"
    )


def _parts(
    path: Path, records: Records, header: list[str], header_line: str, required: Sequence[str]
) -> Iterator[tuple[list[str], Records]]:
    """Each header of files that were joined, with the records under it."""
    columns = sorted(filter(None, header))
    if len(header) == 1:
        # "Reply" may be somebody's reply, so only the header's own spelling is left out.
        yield header, [record for record in records if record[1] != [header_line.strip('"')]]
        return
    part: Records = []
    fewest_shared = 3 if len(columns) > 3 else 2
    # Any header holds this word. Looking for it is far quicker than making names of every cell.
    word = max((word for name in required for word in name.split("_")), key=len, default="")
    for number, fields in records:
        if word not in "".join(fields).lower():
            part.append((number, fields))
            continue
        names = [column_name(text) if len(text) < len(header_line) else text for text in fields]
        shared = set(columns).intersection(names)
        if len(shared) == len(columns) == sum(map(bool, names)):
            yield header, part
            header, part = names, []
        # Survey tools put a row that describes the columns right under the header.
        elif part and len(shared) >= fewest_shared and shared.issuperset(required):
            raise EmpathyError(
                f"{path}, line {number}: a second header, with other columns than the first; "
                "give the joined files the same columns"
            )
        else:
            part.append((number, fields))
    yield header, part


def _refuse_bad_join(path: Path, body: Lines, separator: str, header: list[str]) -> None:
    """Name the cause where a table cannot be read for the way that files were joined into it."""
    columns = set(filter(None, header))
    if len(columns) == 1:
        return
    filled = [(number, line) for number, line in body if line.strip(_SEPARATORS + " ")]
    for index, (number, line) in enumerate(filled):
        for other in _SEPARATORS:
            if other not in line or len(columns.intersection(_as_header(line, other))) < 2:
                continue
            if other != separator:
                raise EmpathyError(
                    f"{path}, line {number}: a second header, with {other!r} between its columns "
                    f"where the first has {separator!r}; save the joined files with one separator"
                ) from None
            title_number, title = filled[index - 1]
            if index and len(_as_header(title, separator)) == 1:
                raise EmpathyError(
                    f"{path}, line {title_number}: {title[:30]!r} is no row, and stands above a "
                    "second header; if it is a joined file's title, delete it"
                ) from None


def _named_rows(
    path: Path, records: Records, header: list[str], ed_style: bool, may_omit: Sequence[str]
) -> Iterator[Row]:
    # A spreadsheet pads the header with empty names up to the widest row.
    width = max(index for index, name in enumerate(header) if name) + 1
    fewest = max(index for index, name in enumerate(header) if name and name not in may_omit) + 1
    for number, fields in records:
        # In a lone column, CSV writers tell an empty cell from a blank line by writing "".
        if not any(text.strip() for text in fields) and (len(header), fields) != (1, [""]):
            continue
        if len(fields) < fewest or any(text.strip() for text in fields[width + ed_style :]):
            cause = "is the file cut off?" if len(fields) < width else "is a separator unquoted?"
            if len(fields) == 1:
                cause = f"is the file cut off, or {fields[0][:30]!r} not a row?"
            raise EmpathyError(
                f"{path}, line {number}: {counted(len(fields), 'field')}, but the header has "
                f"{width}; {cause}"
            )
        cells = {name: text for name, text in zip(header, fields, strict=False) if name}
        values = cells if header[0] else {"": fields[0], **cells}
        yield Row(number, cells, fields[width] if len(fields) > width else None, values)
