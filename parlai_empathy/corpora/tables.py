"""Read a table with named columns, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.limits import Allowance
from parlai_empathy.corpora.textfiles import (
    MAX_LINE_CHARACTERS,
    plain_suffix,
    read_json_lines,
    read_lines,
)
from parlai_empathy.errors import EmpathyError, first_line, import_extra

_SEPARATORS = ",\t;|"
#: A table of one column is saved with no separator, and so with none of them quoted.
_NO_SEPARATOR = "\x1f"
_MAX_TITLE_LINES = 20
_PARQUET_BATCH_ROWS = 64
#: What a spreadsheet saves for text that it took for a formula, such as "-ish" or "=)".
_FORMULA_ERRORS = frozenset(("#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#ERROR!"))

_Lines = list[tuple[int, str]]
_Records = list[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    #: By column name, in lower case with `_` for spaces and hyphens.
    cells: dict[str, str]
    #: The one field past the last named column, where the row has it.
    unnamed: str | None = None


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def read_table(
    path: Path, required: Sequence[str], *, ed_style: bool = False, may_omit: Sequence[str] = ()
) -> list[Row]:
    """Read delimited text, JSON lines or Parquet that has the `required` columns.

    `ed_style` admits what ED's own files do: quote marks that are plain text, and
    one unnamed field at the end of some rows. Rows may stop short of the last columns
    if those are in `may_omit`.
    """
    if plain_suffix(path) in (".jsonl", ".json", ".ndjson", ".parquet"):
        return list(_keyed_rows(path, required))
    lines = list(read_lines(path))
    start, separator, header = _find_header(path, lines, required)
    quoted_header = '"' in lines[start][1]
    body = lines[start + 1 :]
    if len(header) == 1:
        separator = _NO_SEPARATOR
    if ed_style and not quoted_header and _quotes_are_text(body, separator, len(header)):
        records = [(number, line.split(separator)) for number, line in body]
    else:
        records = _parse_csv(path, body, separator)
    rows = list(_named_rows(path, records, header, ed_style, may_omit))
    for row in rows:
        for name in required:
            if (cell := row.cells[name].strip()) in _FORMULA_ERRORS:
                raise EmpathyError(
                    f"{path}, line {row.line}: {name} is {cell}: a spreadsheet took it for a "
                    "formula; import that column as text"
                )
    return rows


def _keyed_rows(path: Path, required: Sequence[str]) -> Iterator[Row]:
    records = _parquet_records(path) if path.suffix.lower() == ".parquet" else read_json_lines(path)
    for number, record in records:
        cells = {column_name(k): "" if v is None else str(v) for k, v in record.items()}
        if missing := [name for name in required if name not in cells]:
            raise EmpathyError(f"{path}, line {number}: no {', '.join(missing)}")
        yield Row(number, cells)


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


def _find_header(path: Path, lines: _Lines, required: Sequence[str]) -> tuple[int, str, list[str]]:
    for index, (number, line) in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            headings = next(csv.reader([line[:65536]], delimiter=separator, skipinitialspace=True))
            header = [column_name(heading) for heading in headings]
            if set(required) <= set(header):
                if twice := [name for name, count in Counter(header).items() if name and count > 1]:
                    raise EmpathyError(f"{path}, line {number}: two columns are named {twice[0]}")
                return index, separator, header
    found = next((repr(line[:60]) for _, line in lines if line.strip()), "an empty file")
    raise EmpathyError(
        f"{path}, line 1: expected a header with the columns {', '.join(required)}; found {found}"
    )


def _quotes_are_text(body: _Lines, separator: str, width: int) -> bool:
    """Tell ED's unquoted files from the same table saved again by a CSV writer."""
    text = "\n".join(line for _, line in body)
    edge = re.escape(separator) + r"\n"
    quoted_field = re.compile(rf'(?<![^{edge}])"((?:[^"]|"")*+)"(?![^{edge}])')
    if '"' in quoted_field.sub("", text):
        return True  # No CSV writer leaves a bare quote mark.
    # A writer quotes a field for a reason. Two stray marks may also pair up across
    # fields or rows, but then the plain split is the one that fits the header.
    fields = quoted_field.findall(text)
    if any("\n" in field or separator in field for field in fields):
        return all(line.count(separator) == width - 1 for _, line in body if line.strip())
    return separator == "," and not any('""' in field or not field for field in fields)


def _parse_csv(path: Path, body: _Lines, separator: str) -> _Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader((line + "\n" for _, line in body), delimiter=separator, strict=True)
    records: _Records = []
    start = 0
    try:
        for fields in reader:
            records.append((body[start][0], fields))
            start = reader.line_num
    except csv.Error as error:
        raise EmpathyError(
            f"{path}, line {body[start][0]}: a quote mark is unbalanced, or the file is cut off"
        ) from error
    return records


def _named_rows(
    path: Path, records: _Records, header: list[str], ed_style: bool, may_omit: Sequence[str]
) -> Iterator[Row]:
    # A spreadsheet pads the header with empty names up to the widest row.
    width = max(index for index, name in enumerate(header) if name) + 1
    fewest = max(index for index, name in enumerate(header) if name and name not in may_omit) + 1
    for number, fields in records:
        # In a lone column, CSV writers tell an empty cell from a blank line by writing "".
        if not any(field.strip() for field in fields) and (len(header), fields) != (1, [""]):
            continue
        if len(fields) < fewest or any(field.strip() for field in fields[width + ed_style :]):
            cause = "is the file cut off?" if len(fields) < width else "is a separator unquoted?"
            if len(fields) == 1:
                cause = f"is the file cut off, or {fields[0][:30]!r} not a row?"
            raise EmpathyError(
                f"{path}, line {number}: {len(fields)} fields, but the header has {width}; {cause}"
            )
        cells = {name: field for name, field in zip(header, fields, strict=False) if name}
        yield Row(number, cells, fields[width] if len(fields) > width else None)
