"""Read a file of replies or references into rows, whatever its format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.cells import as_whole_number, identifier, keyword
from parlai_empathy.corpora.empathetic_dialogues import EMOTIONS
from parlai_empathy.corpora.tables import column_name, read_table
from parlai_empathy.corpora.textfiles import (
    first_lines,
    plain_suffix,
    read_json,
    read_json_lines,
    read_lines,
)
from parlai_empathy.errors import EmpathyError

REPLY_COLUMNS = (
    "reply",
    "response",
    "prediction",
    "pred",
    "hypothesis",
    "generation",
    "generated",
    "output",
    "text",
)
REFERENCE_COLUMNS = ("references", "reference", "refs", "ref", "gold", "target")

_NUMBERED_REFERENCE = re.compile(r"ref(?:erence)?_?\d+")
_CONTEXT_COLUMNS = ("context", "history")
_ID_COLUMNS = ("id", "conv_id")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_HEAD_LINES = 20

#: Where it stands, as "line 3", and its fields by name.
Record = tuple[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Row:
    place: str
    reply: str = ""
    id: str = ""
    conv_id: str = ""
    turn: int | None = None
    context: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    emotion: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)


def head(path: Path) -> list[str]:
    """The first lines that are not blank."""
    if path.suffix.lower() == ".parquet" and path.is_file():
        return []
    return first_lines(path, _HEAD_LINES)


def is_json(path: Path) -> bool:
    start = "\n".join(head(path)).lstrip()
    return plain_suffix(path) in _JSON_SUFFIXES or bool(re.match(r'\{\s*"\w+"\s*:', start))


def read_records(path: Path, columns: Sequence[str]) -> list[Record] | None:
    """The records of JSON or a table that has one of `columns`; None for plain lines."""
    if is_json(path):
        return _json_records(path, columns[0])
    lines = head(path)
    headings = [{column_name(c.strip("\" '")) for c in re.split(r"[,;\t|]", x)} for x in lines]
    wanted = [*columns, *(("reference_1", "ref_1", "ref1") if "ref" in columns else ())]
    if plain_suffix(path) not in (".csv", ".tsv", ".parquet"):
        # A table under another name: only a header can name both an id and a reply.
        headings = [names for names in headings if names & {*_ID_COLUMNS, *_CONTEXT_COLUMNS}]
        if not any(names.intersection(wanted) for names in headings):
            return None
    found = [name for names in headings for name in wanted if name in names]
    required = [] if path.suffix.lower() == ".parquet" else (found or columns)[:1]
    return [(f"line {row.line}", row.cells) for row in read_table(path, required)]


def _json_records(path: Path, column: str) -> list[Record]:
    items: Iterable[tuple[str, Any]]
    if "".join(head(path)).lstrip().startswith("["):
        items = ((f"item {number}", item) for number, item in enumerate(read_json(path), start=1))
    else:
        items = ((f"line {number}", item) for number, item in read_json_lines(path))
    return [
        (place, {column_name(k): v for k, v in item.items()})
        if isinstance(item, dict)
        else (place, {column: item})
        for place, item in items
    ]


def plain_rows(path: Path) -> list[Row]:
    return [Row(f"line {number}", line) for number, line in read_lines(path)]


def reply_rows(path: Path, column: str | None = None) -> list[Row]:
    records = read_records(path, (column_name(column),) if column else REPLY_COLUMNS)
    if records is None:
        if column:
            raise EmpathyError(f"{path}: holds one system, with no name; drop --system {column}")
        return plain_rows(path)
    if not records:
        return []
    name = column_name(column) if column else _reply_column(path, *records[0])
    rows = []
    for place, fields in records:
        reply = fields.get(name)
        if not isinstance(reply, str):
            found = "missing" if reply is None else f"{type(reply).__name__}, not text"
            raise EmpathyError(f'{path}, {place}: "{name}" is {found}; an empty reply is ""')
        rows.append(make_row(path, place, fields, reply))
    return rows


def _reply_column(path: Path, place: str, fields: Mapping[str, Any]) -> str:
    found = [name for name in REPLY_COLUMNS if name in fields]
    if len(found) == 1:
        return found[0]
    cause = f"both {found[0]} and {found[1]} could be the reply" if found else 'no "reply"'
    raise EmpathyError(
        f"{path}, {place}: {cause}; name the column with --system (one of {', '.join(fields)})"
    )


def make_row(path: Path, place: str, fields: Mapping[str, Any], reply: str = "") -> Row:
    def texts(names: Iterable[str]) -> tuple[str, ...]:
        found: list[str] = []
        for name in names:
            value = fields.get(name)
            for item in value if isinstance(value, list) else [] if value is None else [value]:
                text = item.get("content") if isinstance(item, dict) else item
                if not isinstance(text, str):
                    raise EmpathyError(f'{path}, {place}: "{name}" is not text or a list of texts')
                found += [text] if text.strip() else []
        return tuple(found)

    where = f"{path}, {place}"
    given = fields.get("turn", fields.get("utterance_idx"))
    written = "" if given is None else str(given).strip()
    if (turn := as_whole_number(written)) is None and written:
        raise EmpathyError(f"{where}: the turn {written[:20]!r} is not a whole number")
    numbered = [name for name in fields if _NUMBERED_REFERENCE.fullmatch(name)]
    return Row(
        place=place,
        reply=reply,
        id=identifier(fields.get("id"), where),
        conv_id=identifier(fields.get("conv_id"), where),
        turn=turn,
        context=texts([name for name in _CONTEXT_COLUMNS if name in fields][:1]),
        references=texts([*REFERENCE_COLUMNS, *numbered]),
        emotion=keyword(str(fields.get("emotion") or ""), EMOTIONS),
    )
