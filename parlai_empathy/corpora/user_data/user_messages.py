"""A test set of users' messages with no replies: lines of text, a table's column, or JSON."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.conversation import Conversation, one_line
from parlai_empathy.corpora.files.tables import Row, keyed_row, possible_headers, read_table
from parlai_empathy.corpora.files.textfiles import (
    first_lines,
    parse_json,
    plain_suffix,
    read_json_lines,
    read_lines,
    starts_json_objects,
)
from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.corpora.user_data.chats import ROLE_KEYS, chat_turns
from parlai_empathy.corpora.user_data.message_rows import renaming_advice
from parlai_empathy.corpora.user_data.pairs import (
    CONTEXT_COLUMNS,
    REPLY_COLUMNS,
    PairColumns,
    read_contexts,
)
from parlai_empathy.errors import EmpathyError

MESSAGE_COLUMNS = (
    *("message", "user_message", "user_input", "text", "content", "post"),
    *CONTEXT_COLUMNS,
)

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_STARTS_JSON_TEXTS = re.compile(r'\s*(?:\[\s*)?"')
_HEAD_LINES = 20
_log = logging.getLogger(__name__)


def read(path: Path, columns: PairColumns) -> list[Conversation]:
    """Read conversations with their replies; or else messages, each with a blank one."""
    if not columns.reply and (texts := _bare_texts(path, columns)) is not None:
        return [
            Conversation(f"conv:{number}", (text, ""))
            for number, text in enumerate(filter(None, map(one_line, texts)), start=1)
        ]
    try:
        conversations = user_files.read_quietly(path, columns)
    except user_files.UnknownColumns:
        if columns.reply or not (messages := _of_rows(path, columns)):
            raise
        return messages
    if any(conversation.listener_turns for conversation in conversations):
        user_files.warn_of_unanswered(path, conversations)
        return conversations
    if lone := _lone_messages(path, conversations):
        return lone
    return [_unanswered(c) for c in conversations if c.utterances and c.ends_with_user]


def _unanswered(conversation: Conversation) -> Conversation:
    utterances = (*conversation.utterances, "")
    return replace(conversation, utterances=utterances, marked_turns=(len(utterances),))


def _bare_texts(path: Path, columns: PairColumns) -> list[str] | None:
    """The texts of a file with one a line, or with JSON strings. None for any other."""
    if plain_suffix(path) in _JSON_SUFFIXES:
        if not _STARTS_JSON_TEXTS.match("".join(first_lines(path, 2))):
            return None
        lines = list(read_lines(path))
        whole = "\n".join(line for _, line in lines)
        if whole.lstrip().startswith("["):
            values = parse_json(whole, path, 1)
        else:
            values = [parse_json(line, path, number) for number, line in lines if line.strip()]
        if odd := [value for value in values if not isinstance(value, str)]:
            raise EmpathyError(f"{path}: expected messages as texts, and found {odd[0]!r:.40}")
        return list(values)
    if columns.context or user_files.holds_conversations(path):
        return None
    head = first_lines(path, _HEAD_LINES)
    if not head or starts_json_objects(head[0]) or any(map(_names_columns, possible_headers(head))):
        return None
    _log.warning(f"{path}: read each line as a user's message, with no gold reply.")
    return [line for _, line in read_lines(path)]


def _names_columns(header: Sequence[str]) -> bool:
    """Whether a line is a table's header. A message such as "well, question" is none."""
    known = {*MESSAGE_COLUMNS, *REPLY_COLUMNS, *ROLE_KEYS, "id", "conv_id", "conversations"}
    return sum(name in known for name in header) >= 2


def _of_rows(path: Path, columns: PairColumns) -> list[Conversation]:
    """Read a table or JSON objects with a column of messages; nothing if there is none."""
    wanted = columns.contexts or MESSAGE_COLUMNS
    rows = list(_rows(path, wanted))
    names = {name for row in rows for name in row.cells}
    if names.isdisjoint(wanted) or not names.isdisjoint(REPLY_COLUMNS):
        return []
    for row in rows:
        if role := next(
            filter(None, (row.cells.get(key) for key in ("role", "from", "sender"))), ""
        ):
            _refuse_other_role(path, row, role)
    return read_contexts(path, rows, columns, MESSAGE_COLUMNS)


def _refuse_other_role(path: Path, row: Row, role: str) -> None:
    try:
        is_users = [turn[0] for turn in chat_turns([{"role": role, "content": ""}])] == [False]
    except ValueError:
        is_users = True  # The column holds something else, such as a job or a place.
    if not is_users:
        advice = renaming_advice(row.cells) or (
            "to read one message a row as conversations, give each its conversation_id"
        )
        raise EmpathyError(
            f"{path}, line {row.line}: a message by {role:.20} among the users'; {advice}"
        )


def _rows(path: Path, wanted: Sequence[str]) -> Iterator[Row]:
    if path.suffix.lower() == ".parquet":
        yield from read_table(path, ())
    elif plain_suffix(path) in _JSON_SUFFIXES or starts_json_objects(
        user_files.first_text_line(path)
    ):
        for record in user_files.unwrapped(list(read_json_lines(path))):
            yield keyed_row(path, *record)
    elif required := _header_columns(path, wanted):
        yield from read_table(path, required)


def _header_columns(path: Path, wanted: Sequence[str]) -> list[str]:
    for line in first_lines(path, _HEAD_LINES):
        header = max(possible_headers([line]), key=len)
        if required := [name for name in wanted if name in header]:
            return required
        if sum(map(bool, header)) > 1:
            break  # No title but a header. Further down, a cell such as "user" would pass for one.
    return []


def _lone_messages(path: Path, conversations: Sequence[Conversation]) -> list[Conversation]:
    """Give each of the user's messages alone, where one a line had been joined as one chat."""
    if len(conversations) > 1 or not starts_json_objects(user_files.first_text_line(path)):
        return []
    records: list[Any] = [record for _, record in read_json_lines(path)]
    if not all(map(user_files.is_message, records)):
        return []
    texts = [one_line(text) for is_listener, text, _ in chat_turns(records) if not is_listener]
    return [Conversation(f"conv:{n}", (text, "")) for n, text in enumerate(filter(None, texts), 1)]
