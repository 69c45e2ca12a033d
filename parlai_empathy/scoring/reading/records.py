"""Turn a table, JSON or a Python collection into records: rows with named cells."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.tables import TABLE_SUFFIXES, column_name, read_table
from parlai_empathy.corpora.files.textfiles import (
    first_lines,
    plain_suffix,
    read_json,
    read_json_lines,
)
from parlai_empathy.errors import EmpathyError

#: The column that holds a mapping's keys.
KEY_COLUMN = "key"
#: The column that holds the index of a DataFrame or Series.
FRAME_INDEX = "frame_index"

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SEPARATORS = ",\t;|~"
_NUMBERED_REFERENCES = ("reference_1", "ref_1", "ref1")
#: Beside a wanted column, these make a header of a line, whatever the file's name.
_TELLING_COLUMNS = {"id", "conv_id", "context", "history"}
_BARE_HEADING = re.compile(r"[\w.:#-]*")
_HEAD_LINES = 20

#: Where it stands, as "line 3", and its fields by name.
Record = tuple[str, Mapping[str, Any]]


def head(path: Path) -> list[str]:
    """The first lines that are not blank."""
    if path.suffix.lower() == ".parquet" and path.is_file():
        return []
    return first_lines(path, _HEAD_LINES)


def is_json(path: Path) -> bool:
    start = "\n".join(head(path)).lstrip()
    has_json_name = plain_suffix(path) in (".json", *_JSON_LINES_SUFFIXES)
    return has_json_name or bool(re.match(r'(\[\s*)?\{\s*"\w+"\s*:', start))


def first_object(path: Path) -> Mapping[str, Any]:
    """The first JSON object in a file, to tell its kind by. Empty if it starts with none."""
    if not is_json(path):
        return {}
    first = next(iter(_json_items(path)), ("", None))[1]
    return first if isinstance(first, dict) else {}


def read_records(path: Path, columns: Sequence[str]) -> list[Record] | None:
    """The records of JSON or a table that has one of `columns`; None for plain lines."""
    if is_json(path):
        return _json_records(path, columns)
    if path.suffix.lower() == ".parquet":
        return [(f"line {row.line}", row.values) for row in read_table(path, ())]
    wanted = [*columns, *(_NUMBERED_REFERENCES if "ref" in columns else ())]
    header = _header(head(path), wanted, plain_suffix(path) in TABLE_SUFFIXES)
    if header is None:
        return None
    separator, required = header
    rows = read_table(path, required, separators=separator)
    return [(f"line {row.line}", row.values) for row in rows]


def collection_records(items: Any, columns: Sequence[str], name: str) -> list[Record]:
    """The records of a list, a dict, a DataFrame or a Series. A bare text gets `columns[0]`."""
    if isinstance(items, Mapping):
        return _mapping_records(items, columns)
    if isinstance(items, Set | bytes) or not isinstance(items, Iterable):
        raise EmpathyError(
            f"{name}: expected a list, a dict or a DataFrame, not {type(items).__name__}"
        )
    if not hasattr(items, "iloc"):
        # Iterating over a table of pyarrow or polars would give its columns.
        as_rows = getattr(items, "to_pylist", None) or getattr(items, "to_dicts", None)
        return _listed_records(as_rows() if as_rows else items, columns[0])
    return _pandas_records(items, columns[0])


def _header(
    lines: Sequence[str], wanted: Sequence[str], has_table_name: bool
) -> tuple[str, list[str]] | None:
    """A table's separator, and the wanted columns that its header names."""
    for number, line in enumerate(lines):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            names = _names(line, separator)
            present = [name for name in wanted if name in names]
            is_header = (
                has_table_name
                or not _TELLING_COLUMNS.isdisjoint(names)
                or (number == 0 and _opens_a_table(lines, separator))
            )
            if present and is_header:
                return separator, present
    if not has_table_name or not lines:
        return None
    # The first line stands for the header, so that the caller can say which columns there are.
    return max(_SEPARATORS, key=lines[0].count), []


def _names(line: str, separator: str) -> list[str]:
    return [column_name(heading.strip("\" '")) for heading in line.split(separator)]


def _opens_a_table(lines: Sequence[str], separator: str) -> bool:
    """Whether the first line is several bare names, and the next has as many fields."""
    headings = [heading.strip('"') for heading in lines[0].split(separator)]
    if len(headings) < 2 or not all(map(_BARE_HEADING.fullmatch, headings)):
        return False
    return len(lines) > 1 and lines[1].count(separator) >= len(headings) - 1


def _json_items(path: Path) -> Iterable[tuple[str, Any]]:
    if _is_array(path):
        return ((f"item {number}", item) for number, item in enumerate(read_json(path), start=1))
    return ((f"line {number}", item) for number, item in read_json_lines(path))


def _is_array(path: Path) -> bool:
    return "".join(head(path)).lstrip().startswith("[")


def _json_records(path: Path, columns: Sequence[str]) -> list[Record]:
    items = list(_json_items(path))
    if len(items) == 1 and not _is_array(path) and plain_suffix(path) not in _JSON_LINES_SUFFIXES:
        return _mapping_records(items[0][1], columns)
    return [(place, _fields(item, columns[0])) for place, item in items]


def _fields(item: Any, column: str) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return {column_name(str(name)): value for name, value in item.items()}
    return {column: item}


def _listed_records(items: Iterable[Any], column: str) -> list[Record]:
    return [(f"item {number}", _fields(item, column)) for number, item in enumerate(items, start=1)]


def _mapping_records(content: Mapping[Any, Any], columns: Sequence[str]) -> list[Record]:
    """One object can hold a record, a list of records, a table's columns, or texts by id."""
    fields = _fields(content, columns[0])
    wanted = [fields[name] for name in columns if name in fields]
    if any(isinstance(value, str) for value in wanted):
        return [("item 1", fields)]
    if wanted and isinstance(wanted[0], Mapping):  # As pandas' to_json and to_dict write a table.
        tables = {name: cells for name, cells in fields.items() if isinstance(cells, Mapping)}
        return [
            (f"key {key!r}", {"": key, **{name: cells.get(key) for name, cells in tables.items()}})
            for key in wanted[0]
        ]
    lists = {name: cells for name, cells in fields.items() if isinstance(cells, list | tuple)}
    tables_within = [cells for cells in lists.values() if cells and isinstance(cells[0], Mapping)]
    if len(tables_within) == 1 and not any(cells is not tables_within[0] for cells in wanted):
        return _listed_records(tables_within[0], columns[0])
    # An example may have several references, but several replies under a key are a system's.
    holds_systems = "ref" not in columns and any(len(cells) > 1 for cells in lists.values())
    if lists and (wanted or holds_systems):
        size = len(
            next((lists[name] for name in columns if name in lists), max(lists.values(), key=len))
        )
        lists = {name: cells for name, cells in lists.items() if len(cells) == size}
        rows = (dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=True))
        return _listed_records(rows, columns[0])
    return [
        (f"key {key!r}", {KEY_COLUMN: key, **_fields(item, columns[0])})
        for key, item in content.items()
    ]


def _pandas_records(frame: Any, column: str) -> list[Record]:
    is_series = frame.ndim == 1
    index = frame.index
    if is_series or len(frame.columns) == 1:
        frame = frame.to_frame() if is_series else frame
        frame = frame.set_axis([column], axis="columns")
    if any(index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif index.dtype.kind not in "iu" or _shows_a_shuffle(index, is_series):
        frame = frame.assign(**{FRAME_INDEX: list(index)})
    cells = frame.astype(object).where(frame.notna(), None)
    return _listed_records(cells.to_dict("records"), column)


def _shows_a_shuffle(index: Any, is_series: bool) -> bool:
    """A Series that was drawn from a larger table has that table's numbers, and is a list."""
    is_whole = len(index) > 0 and index.max() - index.min() == len(index) - 1
    return not index.is_monotonic_increasing and (is_whole or not is_series)
