"""Read a file of answers, or of further references, to the robot's items."""

import re
from collections.abc import Sequence
from pathlib import Path

from parlai_empathy.corpora.cells import as_whole_number
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring.rows import REPLY_COLUMNS, plain_rows, read_records

_ID_COLUMNS = ("data_idx", "id")
_TEXT_COLUMNS = ("response", "answer", *REPLY_COLUMNS)
_HEADER = re.compile(r"\W*data_idx\b", re.IGNORECASE)


def read_answers(path: Path, ids: Sequence[str]) -> dict[str, str]:
    """By item. Rows with a `data_idx` may come in any order, and may leave items out."""
    records = read_records(path, _TEXT_COLUMNS)
    if records is None:
        lines = [row.reply for row in plain_rows(path)]
        if any(map(_HEADER.match, lines)):
            raise EmpathyError(f"{path}: is a table, so its name must end in .csv or .tsv")
        while len(lines) > len(ids) and not lines[-1].strip() and all(lines[: len(ids)]):
            lines.pop()
        return in_order(lines, ids, str(path))
    if not records:
        raise EmpathyError(f"{path}: holds no answers")
    place, first = records[0]
    if len(columns := [name for name in dict.fromkeys(_TEXT_COLUMNS) if name in first]) != 1:
        raise EmpathyError(f'{path}, {place}: expected one column of answers, such as "response"')
    for place, fields in records:
        if not isinstance(fields.get(columns[0], 0), str | None):
            raise EmpathyError(f'{path}, {place}: "{columns[0]}" is missing, or is not text')
    texts = [fields[columns[0]] or "" for _, fields in records]
    if (id_column := next((name for name in _ID_COLUMNS if name in first), None)) is None:
        return in_order(texts, ids, str(path))
    answers: dict[str, str] = {}
    known = set(ids)
    for (place, fields), text in zip(records, texts, strict=True):
        given = str(fields.get(id_column, "")).strip()
        name = str(as_whole_number(given))
        if name in answers:
            raise EmpathyError(f"{path}, {place}: item {name} is answered twice")
        if name not in known:
            raise EmpathyError(
                f"{path}, {place}: {id_column} {given[:20]!r} is no item; "
                f"they go from {ids[0]} to {ids[-1]}"
            )
        answers[name] = text
    return answers


def in_order(texts: Sequence[str], ids: Sequence[str], source: str) -> dict[str, str]:
    if len(texts) != len(ids):
        raise EmpathyError(
            f"{source}: {len(texts):,} answers for {len(ids):,} items; give one for each, or a "
            "table with the columns data_idx and response"
        )
    return dict(zip(ids, texts, strict=True))
