"""Read answers, or further references, to the robot's items, and tell which item each is for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.scoring.reading import columns as choose
from parlai_empathy.scoring.reading.cell_texts import reply_text
from parlai_empathy.scoring.reading.columns import Columns
from parlai_empathy.scoring.reading.records import (
    FRAME_INDEX,
    KEY_COLUMN,
    Record,
    collection_records,
    read_records,
)
from parlai_empathy.scoring.reading.rows import plain_rows

#: These hold the items' own numbers, so their rows may leave items out.
_ID_COLUMNS = ("data_idx", "id", KEY_COLUMN)
_HEADER = re.compile(r"\W*data_idx\b", re.IGNORECASE)
_ONE_NUMBER = re.compile(r"\D*(\d{1,9})(?:\.0)?\D*")


@dataclass(frozen=True)
class AnswerTable:
    #: By item.
    texts: Mapping[str, str]
    #: Which column was read, and how rows were matched. Empty for a bare list.
    note: str = ""


def read_answers(path: Path, ids: Sequence[str]) -> dict[str, str]:
    """By item. Rows with a `data_idx` may come in any order, and may leave items out."""
    return dict(read_answer_table(path, ids, Columns()).texts)


def read_answer_table(answers: Any, ids: Sequence[str], named: Columns) -> AnswerTable:
    """From a `Path`, or from a list, dict, DataFrame or Series."""
    wanted = (column_name(named.reply),) if named.reply else choose.KNOWN_REPLY_COLUMNS
    if not isinstance(answers, Path):
        return _table(Path("answers"), collection_records(answers, wanted, "answers"), ids, named)
    if (records := read_records(answers, wanted)) is not None:
        return _table(answers, records, ids, named)
    lines = [row.reply for row in plain_rows(answers)]
    if any(map(_HEADER.match, lines)):
        raise EmpathyError(f"{answers}: is a table, so its name must end in .csv or .tsv")
    if column := named.reply or named.id:
        raise EmpathyError(f"{answers}: no header names a column {column}")
    while len(lines) > len(ids) and not lines[-1].strip() and all(lines[: len(ids)]):
        lines.pop()
    return AnswerTable(in_order(lines, ids, str(answers)))


def in_order(texts: Sequence[str], ids: Sequence[str], source: str) -> dict[str, str]:
    if len(texts) != len(ids):
        raise EmpathyError(
            f"{source}: {counted(len(texts), 'answer')} for {len(ids):,} items; give one for "
            "each, or a table with the columns data_idx and response"
        )
    return dict(zip(ids, texts, strict=True))


def _table(
    path: Path, records: Sequence[Record], ids: Sequence[str], named: Columns
) -> AnswerTable:
    if not records:
        raise EmpathyError(f"{path}: holds no answers")
    if named.reply:
        column = choose.named_column(path, records, named.reply)
    else:
        column = choose.reply_column(path, records)
    texts = [_text(path, record, column) for record in records]
    id_column, items = _items(path, records, ids, named)
    if id_column is None:
        by_item, method = in_order(texts, ids, str(path)), "their order"
    else:
        by_item, method = dict(zip(items, texts, strict=True)), choose.shown(id_column)
    if all(fields.keys() <= {"reply", KEY_COLUMN} for _, fields in records):
        return AnswerTable(by_item)
    return AnswerTable(by_item, f'Read the column "{column}", and matched rows by {method}.')


def _text(path: Path, record: Record, column: str) -> str:
    place, fields = record
    if column in fields and fields[column] is None:
        return ""
    try:
        return reply_text(fields.get(column))
    except ValueError as error:
        raise EmpathyError(
            f'{path}, {place}: "{column}" is missing, or is not text ({error})'
        ) from error


def _items(
    path: Path, records: Sequence[Record], ids: Sequence[str], named: Columns
) -> tuple[str | None, list[str]]:
    """The column that tells each row's item, and those items. None where only order tells."""
    present = list(records[0][1])
    declared = next((name for name in _ID_COLUMNS if name in present), None)
    if named.id:
        declared = choose.named_column(path, records, named.id)
        if items := _by_row_numbers(_cells(records, declared), ids):
            return declared, items
    if declared is not None:
        return declared, _by_ids(path, records, declared, ids)
    # An index may have been numbered afresh, so any other id goes before it.
    indexes = [name for name in present if name in (*choose.INDEX_COLUMNS, FRAME_INDEX)]
    others = [name for name in present if choose.names_an_example(name) and name not in indexes]
    for columns in (others, indexes):
        readings = {
            name: items for name in columns if (items := _reading(path, records, name, ids))
        }
        if len(set(map(tuple, readings.values()))) > 1:
            raise EmpathyError(
                f"{path}: {' and '.join(map(choose.shown, readings))} name different items; "
                "name the right one with --id-column"
            )
        if readings:
            return next(iter(readings.items()))
    return None, []


def _cells(records: Sequence[Record], column: str) -> list[str]:
    return [str(fields.get(column, "")).strip() for _, fields in records]


def _numbers(cells: Sequence[str]) -> list[int]:
    """3 for `3` or `request-3`. Empty unless every cell holds one number."""
    numbers = [int(match[1]) for cell in cells if (match := _ONE_NUMBER.fullmatch(cell))]
    return numbers if len(numbers) == len(cells) else []


def _by_row_numbers(cells: Sequence[str], ids: Sequence[str]) -> list[str]:
    """Empty unless the cells number all the items, from 0 or from 1."""
    numbers = _numbers(cells)
    if {str(number) for number in numbers} == set(ids) and len(numbers) == len(ids):
        return list(map(str, numbers))
    for start in (0, 1):
        if sorted(numbers) == list(range(start, start + len(ids))):
            return [ids[number - start] for number in numbers]
    return []


def _reading(path: Path, records: Sequence[Record], column: str, ids: Sequence[str]) -> list[str]:
    """The items by a column that may be an id. Empty if it says nothing of them."""
    cells = _cells(records, column)
    if items := _by_row_numbers(cells, ids):
        return items
    numbers = _numbers(cells)
    if len(cells) == len(ids) and (numbers != sorted(numbers) or column == "custom_id"):
        raise EmpathyError(
            f"{path}: {choose.shown(column)} does not number the {len(ids):,} items, and the rows "
            "may be out of order; add a column data_idx"
        )
    return []


def _by_ids(path: Path, records: Sequence[Record], column: str, ids: Sequence[str]) -> list[str]:
    items: dict[str, None] = {}
    known = set(ids)
    for (place, _), cell in zip(records, _cells(records, column), strict=True):
        item = str(as_whole_number(cell))
        if item in items:
            raise EmpathyError(f"{path}, {place}: item {item} is answered twice")
        if item not in known:
            raise EmpathyError(
                f"{path}, {place}: {column} {cell[:20]!r} is no item; "
                f"they go from {ids[0]} to {ids[-1]}"
            )
        items[item] = None
    return list(items)
