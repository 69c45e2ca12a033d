"""Read replies or references into rows, whatever their format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.cells import as_whole_number, identifier, keyword
from parlai_empathy.corpora.files.literals import literal
from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tone import VALENCE
from parlai_empathy.scoring.reading import columns as choose
from parlai_empathy.scoring.reading.cell_texts import listed_texts, reply_text
from parlai_empathy.scoring.reading.columns import REFERENCE_COLUMNS, REPLY_COLUMNS, Columns
from parlai_empathy.scoring.reading.records import (
    Record,
    collection_records,
    head,
    is_json,
    read_records,
)

#: The names of other modules that callers also import from here.
__all__ = ["REFERENCE_COLUMNS", "REPLY_COLUMNS", "head", "is_json"]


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
    #: The texts and numbers beside the reply and references, by column. Any may be an id.
    cells: Mapping[str, str] = field(default_factory=dict, compare=False)
    #: What else a result file says of the example, by label. None of it is an id.
    details: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def beside_reply(self) -> Mapping[str, str]:
        return self.details or self.cells


@dataclass(frozen=True)
class ReplyTable:
    rows: Sequence[Row]
    #: The column that was read; None for a bare list.
    column: str | None = None
    #: Other columns of sentences, where the user named none.
    rivals: Sequence[str] = ()
    #: The column that the user named as the id.
    id_column: str | None = None
    #: Whether another column may hold another system's replies, and so its figures too.
    has_other_replies: bool = False


def columns_of(rows: Sequence[Row]) -> dict[str, list[str]]:
    """The cells by column, with `id`, `conv_id` and `turn` in their plain spelling."""
    names = dict.fromkeys(name for row in rows for name in row.cells if name != "utterance_idx")
    columns = {name: [row.cells.get(name, "") for row in rows] for name in names}
    columns["id"] = [row.id for row in rows]
    columns["conv_id"] = [row.conv_id for row in rows]
    columns["turn"] = ["" if row.turn is None else str(row.turn) for row in rows]
    return {name: cells for name, cells in columns.items() if any(cells)}


def plain_rows(path: Path) -> list[Row]:
    return [Row(f"line {number}", line) for number, line in read_lines(path)]


def check_no_table(path: Path, texts: Sequence[str], column: str) -> None:
    """Lines that each hold the same number of tabs are a table, and not one text each."""
    tabs = {text.strip().count("\t") for text in texts if text.strip()}
    if len(tabs) == 1 and tabs != {0}:
        raise EmpathyError(
            f"{path}, line 1: a table needs a header that names its columns: id, {column}"
        )


def reply_rows(path: Path, column: str | None = None) -> list[Row]:
    return list(read_replies(path, Columns(reply=column)).rows)


def read_replies(replies: Any, named: Columns) -> ReplyTable:
    """From a `Path`, or from a list, dict, DataFrame or Series."""
    wanted = (column_name(named.reply),) if named.reply else choose.KNOWN_REPLY_COLUMNS
    if not isinstance(replies, Path):
        return _reply_table(Path("replies"), collection_records(replies, wanted, "replies"), named)
    if (records := read_records(replies, wanted)) is not None:
        return _reply_table(replies, records, named)
    rows = plain_rows(replies)
    if column := named.reply or named.id or named.context:
        start = next((row.reply for row in rows if row.reply.strip()), "")
        raise EmpathyError(
            f"{replies}: no header names a column {column}; the file starts {start[:60]!r}. "
            "If it holds one reply a line, name no system or column"
        )
    check_no_table(replies, [row.reply for row in rows], "reply")
    if rows and all(_is_structure(row.reply) for row in rows):
        return _reply_table(replies, [(row.place, {"reply": row.reply}) for row in rows], named)
    return ReplyTable(rows)


def _is_structure(cell: Any) -> bool:
    return isinstance(cell, str) and not isinstance(literal(cell), str)


def _reply_table(path: Path, records: Sequence[Record], named: Columns) -> ReplyTable:
    if not records:
        return ReplyTable([])
    if named.reply:
        column = choose.named_column(path, records, named.reply)
    else:
        column = choose.reply_column(path, records)
    unexplained = choose.unexplained_columns(records, column)
    rivals = [] if named.reply else unexplained
    references = [name for name in _own_references(path, records, named) if name != column]
    context = named.context and choose.named_column(path, records, named.context)
    has_others = bool(named.reply and set(unexplained) - {*references, context})
    # A reply may look like a list by chance, but not every reply.
    is_spelt = all(_is_structure(fields.get(column)) for _, fields in records)
    rows = []
    for place, fields in records:
        try:
            reply = reply_text(literal(fields[column]) if is_spelt else fields.get(column))
        except ValueError as error:
            raise EmpathyError(
                f'{path}, {place}: "{column}" is {error}; an empty reply is ""'
            ) from error
        others = {name: cell for name, cell in fields.items() if name != column}
        if "custom_id" in others and str(others.get("id")).startswith("batch_req"):
            del others["id"]  # OpenAI's own name for the request.
        rows.append(make_row(path, place, others, reply, references, context))
    id_column = choose.named_column(path, records, named.id) if named.id else None
    is_bare = all(fields.keys() == {"reply"} for _, fields in records)
    return ReplyTable(rows, None if is_bare else column, rivals, id_column, has_others)


def _own_references(path: Path, records: Sequence[Record], named: Columns) -> list[str]:
    if not named.references:
        return choose.reference_columns(path, records)
    return [name for name in map(column_name, named.references) if name in records[0][1]]


def reference_rows(
    path: Path, records: Sequence[Record], named: Columns
) -> tuple[list[Row], list[str]]:
    """The rows of a table of references, and the columns that held them."""
    if not records:
        return [], []
    columns = [
        choose.named_column(path, records, name) for name in named.references
    ] or choose.reference_columns(path, records)
    if not columns:
        raise choose.no_reference_error(path, records)
    context = column_name(named.context or "")
    context_column = context if context and context in records[0][1] else None
    rows = [make_row(path, *record, "", columns, context_column) for record in records]
    return rows, columns


def make_row(
    path: Path,
    place: str,
    fields: Mapping[str, Any],
    reply: str = "",
    reference_columns: Sequence[str] | None = None,
    context_column: str | None = None,
) -> Row:
    """Columns that are not given are told by their names."""
    where = f"{path}, {place}"

    def texts(names: Iterable[str]) -> tuple[str, ...]:
        gathered: list[str] = []
        for name in names:
            if (listed := listed_texts(fields.get(name))) is None:
                raise EmpathyError(f'{where}: "{name}" is not text or a list of texts')
            gathered += listed
        return tuple(gathered)

    if reference_columns is None:
        reference_columns = choose.reference_columns(path, [(place, fields)])
    context_columns = [name for name in choose.CONTEXT_COLUMNS if name in fields][:1]
    given = fields.get("turn", fields.get("utterance_idx"))
    written = "" if given is None else str(given).strip()
    if (turn := as_whole_number(written)) is None and written:
        raise EmpathyError(f"{where}: the turn {written[:20]!r} is not a whole number")
    return Row(
        place=place,
        reply=reply,
        id=identifier(fields.get("id"), where),
        conv_id=identifier(fields.get("conv_id"), where),
        turn=turn,
        context=texts([context_column] if context_column else context_columns),
        references=texts(reference_columns),
        emotion=keyword(str(fields.get("emotion") or ""), VALENCE),
        cells={
            name: _cell_text(name, cell, where)
            for name, cell in fields.items()
            if name not in reference_columns
        },
    )


def _cell_text(column: str, cell: Any, where: str) -> str:
    if isinstance(cell, str | int | float) and choose.names_an_example(column):
        return identifier(cell, where)
    if isinstance(cell, int | float):
        return str(cell).removesuffix(".0")
    return " ".join(listed_texts(cell) or ()).strip()
