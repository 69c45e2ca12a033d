"""The user's own conversations: ED-style tables, chats, pairs, and ParlAI's two formats."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy import progress
from parlai_empathy.corpora import empathetic_dialogues
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.files.cells import identifier
from parlai_empathy.corpora.files.literals import literal
from parlai_empathy.corpora.files.location import first_file
from parlai_empathy.corpora.files.tables import (
    TABLE_SUFFIXES,
    column_name,
    keyed_row,
    possible_headers,
    read_table,
)
from parlai_empathy.corpora.files.textfiles import (
    first_lines,
    plain_suffix,
    read_json_lines,
    read_lines,
    starts_json_objects,
)
from parlai_empathy.corpora.user_data.chats import (
    ROLE_KEYS,
    TEXT_KEYS,
    Turn,
    chat_turns,
    joined_conversation,
    logged_turns,
    unspoken_count,
)
from parlai_empathy.corpora.user_data.message_rows import (
    chats_of_rows,
    message_columns,
    renaming_advice,
)
from parlai_empathy.corpora.user_data.pairs import (
    REPLY_COLUMNS,
    PairColumns,
    gold_reply_column,
    read_pairs,
)
from parlai_empathy.corpora.user_data.time_order import check_time_order
from parlai_empathy.errors import EmpathyError, printable

_HEAD_LINES = 20
_PARLAI_TEXT = re.compile(r"(?:^|\t)text:")
_MESSAGE_LISTS = ("dialog", "messages", "conversations", "conversation")
_ED_COLUMNS = {"conv_id", "utterance_idx", "utterance"}
_EXPECTED = (
    'expected "messages", a list of objects with "role" and "content", or ParlAI\'s "dialog"'
)
_log = logging.getLogger(__name__)

#: The line on which it starts, and its fields.
_Record = tuple[int, Mapping[str, Any]]


class UnknownColumns(EmpathyError):
    """The file is in none of the layouts of conversations."""

    #: How to rename a column, if that is all it takes, as a clause to end a message with.
    advice = ""


def first_text_line(path: Path) -> str:
    return "".join(first_lines(path, 1)).strip()


def holds_conversations(path: Path) -> bool:
    """False for a plain list of utterances, one a line."""
    if plain_suffix(path) in (*TABLE_SUFFIXES, ".json", ".jsonl", ".ndjson"):
        return True
    line, *others = first_lines(path, _HEAD_LINES) or [""]
    is_table = any("utterance_idx" in column_name(heading) for heading in (line, *others))
    return is_table or line.lstrip().startswith(('{"', '[{"')) or bool(_PARLAI_TEXT.search(line))


def split_file(path: Path, split: str) -> Path:
    """A file stands for every split. A folder has one file for each."""
    if not path.is_dir():
        return path
    names = ("valid", "validation", "dev") if split == "valid" else (split,)
    files = first_file(path, *(f"{name}.*" for name in names))
    if len(files) != 1:
        raise EmpathyError(f"{path}: expected one file named {split}.*, found {len(files)}")
    return files[0]


def read(path: Path, columns: PairColumns | None = None) -> list[Conversation]:
    """Read any of the formats, told from the content. Naming `columns` makes it pairs."""
    conversations = read_quietly(path, columns or PairColumns())
    warn_of_unanswered(path, conversations)
    return conversations


def read_quietly(path: Path, columns: PairColumns) -> list[Conversation]:
    with progress.step(f"Reading {path}"):
        return _read(path, columns)


def warn_of_unanswered(path: Path, conversations: Sequence[Conversation]) -> None:
    if unanswered := [c for c in conversations if c.ends_with_user]:
        _log.warning(
            f"{path}: {len(unanswered):,} of {len(conversations):,} conversations end with the "
            f"user's message, first {printable(unanswered[0].id)}. With no gold reply, such a "
            "message is not answered or scored."
        )


def _read(path: Path, columns: PairColumns) -> list[Conversation]:
    if path.suffix.lower() == ".parquet":
        return _of_records(path, [(row.line, row.values) for row in read_table(path, ())], columns)
    line = first_text_line(path)
    if _PARLAI_TEXT.search(line):
        _refuse_id_column(path, columns)
        return _with_distinct_ids(path, _parlai_text_conversations(path, columns.are_logs))
    if starts_json_objects(line) or plain_suffix(path) in (".json", ".jsonl", ".ndjson"):
        return _of_records(path, unwrapped(list(read_json_lines(path))), columns)
    return _of_table(path, columns)


def _of_table(path: Path, columns: PairColumns) -> list[Conversation]:
    headers = list(possible_headers(first_lines(path, _HEAD_LINES)))
    is_named = columns.is_named
    for header in headers:
        if not is_named and _ED_COLUMNS.issubset(header):
            _refuse_id_column(path, columns)
            return empathetic_dialogues.read(path)
        chats = [] if is_named else [name for name in _MESSAGE_LISTS if name in header]
        with_id = [*header, "conv_id"] if columns.id else header
        of_messages = [] if is_named else [n for n in message_columns(with_id) if n in header]
        required = columns.header_columns(header) or of_messages
        if required or (chats and len(header) > 1):
            rows = read_table(path, required or chats)
            return _of_records(path, [(row.line, row.values) for row in rows], columns)
    widest: list[str] = max(headers, key=len, default=[])
    raise _unknown_columns(path, widest, columns)


def _refuse_id_column(path: Path, columns: PairColumns) -> None:
    if columns.id:
        raise EmpathyError(f"--id-column: the layout of {path} has its own ids")


def _with_ids(path: Path, records: Sequence[_Record], column: str) -> Iterator[_Record]:
    """Copy the named column to `conv_id`, where every layout looks first."""
    for number, fields in records:
        by_name = {column_name(name): value for name, value in fields.items()}
        if (conv_id := by_name.get(column_name(column))) in (None, ""):
            raise EmpathyError(f"{path}, line {number}: --id-column: no {column}")
        yield number, {**by_name, "conv_id": conv_id}


def _unknown_columns(path: Path, names: Sequence[str], columns: PairColumns) -> EmpathyError:
    present = ", ".join(name[:30] for name in names)[:200] or "an empty file"
    if columns.is_named:
        context, reply = columns.context or "a context", columns.reply or "a reply"
        expected = f"columns for {context} (--context-column) and {reply} (--reply-column)"
    else:
        expected = (
            '"messages", or the columns conv_id, utterance_idx and utterance, or a context and a '
            "reply, which --context-column and --reply-column can name"
        )
    message = f"{path}, line 1: expected {expected}; found {present}"
    advice = "" if columns.is_named else renaming_advice(names)
    clause = f"; {advice}" if advice else ""
    error = UnknownColumns(message + clause)
    error.advice = clause
    return error


def unwrapped(records: list[_Record]) -> list[_Record]:
    """Take the records out of a lone object such as {"data": [...]} or {"d1": {...}}."""
    if len(records) != 1:
        return records
    [(number, fields)] = records
    if any(isinstance(fields.get(name), str) for name in REPLY_COLUMNS):
        return records
    if fields and all(isinstance(value, dict) for value in fields.values()):
        return [(number, {"id": key, **value}) for key, value in fields.items()]
    tables = [
        items
        for items in fields.values()
        if isinstance(items, list) and items and all(isinstance(item, dict) for item in items)
    ]
    # ParlAI's dialog is a list of lists, which may have a list of objects beside it.
    is_parlai = any(isinstance(item, list) for item in _messages(fields) or ())
    if len(tables) == 1 and not is_parlai and not is_message(tables[0][0]):
        return [(number, item) for item in tables[0]]
    return records


def is_message(fields: Mapping[str, Any]) -> bool:
    return any(map(fields.get, ROLE_KEYS)) and any(key in fields for key in TEXT_KEYS)


def of_rows(
    name: str, rows: Sequence[Mapping[str, Any]], columns: PairColumns
) -> list[Conversation]:
    """Read chats, pairs or messages that are in memory, as the lines of a file are read."""
    if rows and not columns.is_named and _ED_COLUMNS.issubset(rows[0]):
        raise EmpathyError(f"{name}: an ED-style table is read only from a file")
    conversations = _of_records(Path(name), list(enumerate(rows, start=1)), columns)
    warn_of_unanswered(Path(name), conversations)
    return conversations


def _of_records(path: Path, records: Sequence[_Record], columns: PairColumns) -> list[Conversation]:
    if not records:
        raise EmpathyError(f"{path}: holds no rows")
    if columns.id:
        records = list(_with_ids(path, records, columns.id))
    first = records[0][1]
    names = list(map(column_name, first))
    if not columns.is_named:
        if _ED_COLUMNS.issubset(names):
            _refuse_id_column(path, columns)
            return empathetic_dialogues.read(path)
        if _messages(first) is not None:
            return _chats_or_pairs(path, records, columns)
        if is_message(first) and len(first) == 2:  # With no ids, the messages are one chat.
            chat = (records[0][0], {"messages": [message for _, message in records]})
            return _with_distinct_ids(path, _chat_conversations(path, [chat], columns.are_logs))
        if message_columns(names) and not columns.header_columns(names):
            rows = [keyed_row(path, *record) for record in records]
            chats = _chat_conversations(path, chats_of_rows(path, rows), columns.are_logs)
            return _with_distinct_ids(path, chats)
    if not columns.header_columns(names):
        raise _unknown_columns(path, names, columns)
    return read_pairs(path, [keyed_row(path, *record) for record in records], columns)


def _chats_or_pairs(
    path: Path, records: Sequence[_Record], columns: PairColumns
) -> list[Conversation]:
    """Read messages as chats, or as contexts if they end with the user's and have a gold reply."""
    chats = list(_chat_conversations(path, records, columns.are_logs))
    unanswered = [
        record for record, (_, chat) in zip(records, chats, strict=True) if chat.ends_with_user
    ]
    # Only the possible replies: a chat's other fields may have any names.
    replies = [
        keyed_row(
            path, number, {k: v for k, v in fields.items() if column_name(k) in REPLY_COLUMNS}
        )
        for number, fields in unanswered
    ]
    if (reply := gold_reply_column(replies)) is None:
        return _with_distinct_ids(path, chats)
    first = records[0][1]
    context = next(n for n in _MESSAGE_LISTS if _messages({n: first.get(n)}) is not None)
    if answered := [line for line, chat in chats if chat.utterances and not chat.ends_with_user]:
        raise EmpathyError(
            f"{path}, line {answered[0]}: {context} ends with the assistant's turn, but in other "
            f"rows with the user's, beside a gold reply in {reply}; give --context-column "
            f"{context} to read each row as a context and its reply, or drop {reply} to read chats"
        )
    rows = [keyed_row(path, *record) for record in records]
    return read_pairs(path, rows, replace(columns, context=context))


def _messages(fields: Mapping[str, Any]) -> list[Any] | None:
    cells = (fields.get(name) for name in _MESSAGE_LISTS)
    lists = (literal(cell) if isinstance(cell, str) else cell for cell in cells)
    return next((messages for messages in lists if isinstance(messages, list)), None)


def _with_distinct_ids(
    path: Path, numbered: Iterable[tuple[int, Conversation]]
) -> list[Conversation]:
    conversations: dict[str, Conversation] = {}
    for number, conversation in numbered:
        place = f"{path}, line {number}"
        conv_id = identifier(conversation.id, place) or f"conv:{len(conversations) + 1}"
        if conv_id in conversations:
            raise EmpathyError(f"{place}: the id {conv_id!r} is used twice")
        conversations[conv_id] = replace(conversation, id=conv_id)
    return list(conversations.values())


def _chat_conversations(
    path: Path, records: Iterable[_Record], are_logs: bool
) -> Iterator[tuple[int, Conversation]]:
    blank_lines, listed_messages = [], []
    turns_of = logged_turns if are_logs else chat_turns
    for number, record in records:
        try:
            messages = _messages(record)
            if messages is None or not (messages or "dialog" in record):
                raise EmpathyError(f"{path}, line {number}: {_EXPECTED}")
            is_parlai = "dialog" in record and not any(isinstance(m, dict) for m in messages)
            turns = list(_parlai_dialog_turns(messages) if is_parlai else turns_of(messages))
            if not is_parlai:
                texts = (text for is_reply, text, _ in turns if not (are_logs and is_reply))
                blank_lines += [number for text in texts if not text.strip()]
                listed_messages.append([(number, message) for message in messages])
            yield number, joined_conversation(turns, record, are_logs, unspoken_count(messages))
        except ValueError as error:
            raise EmpathyError(f"{path}, line {number}: {error}") from error
        except (KeyError, TypeError, AttributeError) as error:
            raise EmpathyError(f"{path}, line {number}: {_EXPECTED}") from error
    check_time_order(path, listed_messages, "list each chat oldest first", may_refuse=False)
    if blank_lines:
        _log.warning(
            f"{path}: messages without text are left out ({len(blank_lines):,}, first in the chat "
            f"on line {blank_lines[0]}), which may join the other side's messages around them."
        )


def _parlai_dialog_turns(dialog: list[list[dict[str, Any]]]) -> Iterator[Turn]:
    for first, *rest in dialog:
        yield False, first.get("text", ""), ()
        # In an evaluation's log, the next turn answers the gold reply, not the model's.
        if labels := first.get("eval_labels") or first.get("labels"):
            yield True, labels[0], tuple(first.get("label_candidates") or ())
        else:
            for index, act in enumerate(rest):
                yield index % 2 == 0, act.get("text", ""), ()


def _parlai_text_conversations(path: Path, are_logs: bool) -> Iterator[tuple[int, Conversation]]:
    turns: list[Turn] = []
    lines = [(number, line) for number, line in read_lines(path) if line.strip()]
    for number, line in lines:
        fields = {key: value for key, _, value in (f.partition(":") for f in line.split("\t"))}
        if "text" not in fields:
            raise EmpathyError(f"{path}, line {number}: no text: field")
        listed = fields.get("label_candidates")
        label = (fields.get("labels") or fields.get("eval_labels", "")).split("|")[0]
        turns.append((False, _unescape(fields["text"]), ()))
        turns.append(
            (True, _unescape(label), tuple(map(_unescape, listed.split("|"))) if listed else ())
        )
        if (
            fields.get("episode_done", "").strip().lower() in ("true", "1")
            or number == lines[-1][0]
        ):
            fields.pop("id", None)  # It names the teacher here, not the conversation.
            yield number, joined_conversation(turns, fields, are_logs)
            turns = []


def _unescape(field: str) -> str:
    return field.replace("\\t", " ").replace("\\n", "\n").replace("__PIPE__", "|")
