"""Tables with one message a row and its conversation's id, as databases export chats."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.cells import as_whole_number, identifier
from parlai_empathy.corpora.files.tables import Row
from parlai_empathy.corpora.user_data.chats import ROLE_KEYS, TEXT_KEYS
from parlai_empathy.corpora.user_data.pairs import CONVERSATION_ID_COLUMNS, TURN_COLUMNS
from parlai_empathy.corpora.user_data.time_order import TIME_COLUMNS, TIME_REMEDY, check_time_order
from parlai_empathy.errors import EmpathyError, listed

_KINDS = (
    (*CONVERSATION_ID_COLUMNS, "session_id", "chat_id", "thread_id"),
    (*ROLE_KEYS, "sender"),
    (*TEXT_KEYS, "message"),
)
#: For each of `_KINDS`, the name to advise and what the column holds.
_ADVISED = (
    ("conversation_id", "says which conversation a message is in"),
    ("role", "says who wrote it"),
    ("content", "holds its text"),
)


def message_columns(names: Collection[str]) -> list[str]:
    """Give the columns of the conversation, the role and the text, unless one is lacking."""
    columns = [next((name for name in kind if name in names), "") for kind in _KINDS]
    return columns if all(columns) else []


def renaming_advice(names: Collection[str]) -> str:
    """Say how to have a table read as one message a row, if it lacks just one of the columns."""
    lacking = [index for index, kind in enumerate(_KINDS) if not any(n in names for n in kind)]
    if len(lacking) != 1:
        return ""
    wanted, meaning = _ADVISED[lacking[0]]
    known = {*TIME_COLUMNS, *TURN_COLUMNS, *(name for kind in _KINDS for name in kind)}
    others = [name[:30] for name in names if name and name not in known]
    if not others:
        return f"to read one message a row, add a column {wanted} that {meaning}"
    which = listed(others[:6], "or") if len(others) <= 6 else "a column"
    return f"to read one message a row, rename {which} to {wanted}, the column that {meaning}"


def chats_of_rows(path: Path, rows: Sequence[Row]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Give each chat with its first line. Messages follow a column of turns, or else the file."""
    conversation, role, text = columns = message_columns(rows[0].cells)
    turn = next((name for name in TURN_COLUMNS if name in rows[0].cells), None)
    chats = defaultdict(list)
    for row in rows:
        place = f"{path}, line {row.line}"
        if missing := [name for name in columns if name not in row.cells]:
            raise EmpathyError(f"{place}: no {missing[0]}")
        if not (conv_id := identifier(row.cells[conversation], place)):
            raise EmpathyError(f"{place}: {conversation} is empty")
        if (number := as_whole_number(row.cells.get(turn, "")) if turn else 0) is None:
            raise EmpathyError(f"{place}: {turn} is not a whole number")
        chats[conv_id].append((number, row))
    if not turn:
        in_file_order = [[(row.line, row.cells) for _, row in chat] for chat in chats.values()]
        check_time_order(path, in_file_order, TIME_REMEDY)
    for conv_id, numbered in chats.items():
        ordered = [row for _, row in sorted(numbered, key=lambda pair: pair[0])]
        messages = [{"role": row.cells[role], "content": row.values[text]} for row in ordered]
        for message in messages:
            if isinstance(message["content"], int | float):
                message["content"] = str(message["content"])
        yield ordered[0].line, {"id": conv_id, "messages": messages}
