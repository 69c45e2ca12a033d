"""The user's own conversations: ED-style tables, chat JSONL, and ParlAI's two formats."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from parlai_empathy.corpora import empathetic_dialogues
from parlai_empathy.corpora.cells import folded, identifier, keyword
from parlai_empathy.corpora.conversation import Conversation, one_line
from parlai_empathy.corpora.location import first_file
from parlai_empathy.corpora.tables import column_name
from parlai_empathy.corpora.textfiles import (
    first_lines,
    plain_suffix,
    read_json_lines,
    read_lines,
    starts_json_objects,
)
from parlai_empathy.errors import EmpathyError

_IS_LISTENER = {
    **dict.fromkeys(("assistant", "listener", "gpt", "model"), True),
    **dict.fromkeys(("user", "speaker", "human"), False),
}
_UNSPOKEN_ROLES = ("system", "developer", "tool")
_HEAD_LINES = 20
_PARLAI_TEXT = re.compile(r"(?:^|\t)text:")

#: (said by the listener, text, candidates)
_Turn = tuple[bool, str, tuple[str, ...]]


def first_text_line(path: Path) -> str:
    return "".join(first_lines(path, 1)).strip()


def holds_conversations(path: Path) -> bool:
    """False for a plain list of utterances, one a line."""
    if plain_suffix(path) in (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson"):
        return True
    line, *others = first_lines(path, _HEAD_LINES) or [""]
    is_table = any("utterance_idx" in column_name(heading) for heading in (line, *others))
    return is_table or line.lstrip().startswith(('{"', '[{"')) or bool(_PARLAI_TEXT.search(line))


def split_file(path: Path, split: str) -> Path:
    """A file stands for every split. A folder has one file for each."""
    if not path.is_dir():
        return path
    names = ("valid", "validation", "dev") if split == "valid" else (split,)
    found = first_file(path, *(f"{name}.*" for name in names))
    if len(found) != 1:
        raise EmpathyError(f"{path}: expected one file named {split}.*, found {len(found)}")
    return found[0]


def read(path: Path) -> list[Conversation]:
    """Tell the format from the content."""
    line = "" if path.suffix.lower() == ".parquet" else first_text_line(path)
    if starts_json_objects(line):
        _, first = next(read_json_lines(path), (0, {}))
        if "utterance_idx" not in map(column_name, first):
            return _with_distinct_ids(path, _json_conversations(path))
    if _PARLAI_TEXT.search(line):
        return _with_distinct_ids(path, _parlai_text_conversations(path))
    return empathetic_dialogues.read(path)


def _with_distinct_ids(path: Path, found: Iterable[tuple[int, Conversation]]) -> list[Conversation]:
    conversations: dict[str, Conversation] = {}
    for number, conversation in found:
        place = f"{path}, line {number}"
        conv_id = identifier(conversation.id, place) or f"conv:{len(conversations) + 1}"
        if conv_id in conversations:
            raise EmpathyError(f"{place}: the id {conv_id!r} is used twice")
        conversations[conv_id] = replace(conversation, id=conv_id)
    return list(conversations.values())


def _conversation(turns: Iterable[_Turn], fields: dict[str, Any]) -> Conversation:
    """Messages in a row from one side become one utterance."""
    utterances, listener_turns, candidates = [], [], {}
    spoken = (turn for turn in turns if turn[1].strip())
    for number, (is_listener, run) in enumerate(groupby(spoken, lambda turn: turn[0]), start=1):
        messages = list(run)
        utterances.append(one_line(" ".join(text for _, text, _ in messages)))
        if is_listener and number > 1:
            listener_turns.append(number)
            if listed := tuple(map(one_line, messages[-1][2])):
                if utterances[-1] not in listed:
                    raise ValueError("the reply is not among its label_candidates")
                candidates[number] = listed
    conv_id = fields.get("conv_id", fields.get("id"))
    return Conversation(
        id="" if conv_id is None else str(conv_id),
        utterances=tuple(utterances),
        emotion=keyword(str(fields.get("emotion") or ""), empathetic_dialogues.EMOTIONS),
        situation=str(fields.get("situation") or ""),
        candidates=candidates,
        marked_turns=tuple(listener_turns),
    )


def _json_conversations(path: Path) -> Iterator[tuple[int, Conversation]]:
    for number, record in read_json_lines(path):
        try:
            if "dialog" in record:
                turns = _parlai_dialog_turns(record["dialog"])
            else:
                turns = _chat_turns(record.get("messages") or record["conversations"])
            yield number, _conversation(turns, record)
        except ValueError as error:
            raise EmpathyError(f"{path}, line {number}: {error}") from error
        except (KeyError, TypeError, AttributeError) as error:
            raise EmpathyError(
                f'{path}, line {number}: expected "messages", a list of objects with "role" and '
                '"content", or ParlAI\'s "dialog"'
            ) from error


def _chat_turns(messages: list[dict[str, Any]]) -> Iterator[_Turn]:
    for message in messages:
        role = folded(message.get("role") or message["from"])
        if role in _UNSPOKEN_ROLES:
            continue
        if role not in _IS_LISTENER:
            raise ValueError(f"unknown role {role!r}; use user and assistant")
        content = message["content"] if "content" in message else message["value"]
        if isinstance(content, list):
            content = " ".join(part["text"] for part in content if part.get("type") == "text")
        yield _IS_LISTENER[role], content or "", ()


def _parlai_dialog_turns(dialog: list[list[dict[str, Any]]]) -> Iterator[_Turn]:
    for first, *rest in dialog:
        yield False, first.get("text", ""), ()
        # In an evaluation's log, the next turn answers the gold reply, not the model's.
        if labels := first.get("eval_labels") or first.get("labels"):
            yield True, labels[0], tuple(first.get("label_candidates") or ())
        else:
            for index, act in enumerate(rest):
                yield index % 2 == 0, act.get("text", ""), ()


def _parlai_text_conversations(path: Path) -> Iterator[tuple[int, Conversation]]:
    turns: list[_Turn] = []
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
            try:
                yield number, _conversation(turns, fields)
            except ValueError as error:
                raise EmpathyError(f"{path}, line {number}: {error}") from error
            turns = []


def _unescape(field: str) -> str:
    return field.replace("\\t", " ").replace("\\n", " ").replace("__PIPE__", "|")
