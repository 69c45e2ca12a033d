"""Tables with one message a row and its conversation's id, as databases export chats."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.cells import as_whole_number, identifier
from parlai_empathy.corpora.files.tables import Row
from parlai_empathy.corpora.user_data.chats import ROLE_KEYS, TEXT_KEYS
from parlai_empathy.corpora.user_data.pairs import CONVERSATION_ID_COLUMNS, TURN_COLUMNS
from parlai_empathy.errors import EmpathyError

_KINDS = (
    (*CONVERSATION_ID_COLUMNS, "session_id", "chat_id", "thread_id"),
    (*ROLE_KEYS, "sender"),
    (*TEXT_KEYS, "message"),
)


def message_columns(names: Collection[str]) -> list[str]:
    """Give the columns of the conversation, the role and the text, unless one is lacking."""
    columns = [next((name for name in kind if name in names), "") for kind in _KINDS]
    return columns if all(columns) else []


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
    for conv_id, numbered in chats.items():
        ordered = [row for _, row in sorted(numbered, key=lambda pair: pair[0])]
        messages = [{"role": row.cells[role], "content": row.values[text]} for row in ordered]
        for message in messages:
            if isinstance(message["content"], int | float):
                message["content"] = str(message["content"])
        yield ordered[0].line, {"id": conv_id, "messages": messages}
