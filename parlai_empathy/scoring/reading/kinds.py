"""Tell runs, world logs and logged chats from plain replies, before any of them is read."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.runs import Run, load_run
from parlai_empathy.corpora.files.tables import column_name, possible_headers
from parlai_empathy.corpora.user_data.message_rows import message_columns
from parlai_empathy.corpora.user_data.user_files import is_message
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256
from parlai_empathy.scoring.reading.columns import REPLY_COLUMNS
from parlai_empathy.scoring.reading.records import first_object, head

_CHAT_KEYS = ("messages", "conversations", "conversation", "dialog")


def run_behind(path: Path) -> Run | None:
    """The run that `path` is, or whose logs it is. Scoring either reads both."""
    first = first_object(path)
    return load_run(path) if is_run(first) else run_beside(path) if "dialog" in first else None


def is_run(first: Mapping[str, Any]) -> bool:
    """Whether a file that starts with this object is a run.

    ParlAI's own report counts, so that it is refused for the signature that it lacks.
    """
    return isinstance(first.get("report"), dict) or {"signature", "report"} <= first.keys()


def run_beside(logs: Path) -> Run | None:
    """Find the run that was saved with these logs, if they have not changed since."""
    with suppress(EmpathyError):
        run = load_run(logs.with_name(logs.stem.removesuffix(".replies") + ".json"))
        if run.logs == logs.resolve() and run.logs_sha256 == file_sha256(logs):
            return run
    return None


def logs_task() -> Any:
    """The class of the task that takes a file of conversations as its own answers."""
    return registry.TASKS.find(registry.TASKS.find(registry.FILE_TASK).as_logs)


def holds_gold_replies(first: Mapping[str, Any]) -> bool:
    """Whether a file that starts with this object is an evaluation's world logs."""
    pairs = first.get("dialog")
    pair = pairs[0] if isinstance(pairs, list) and pairs else None
    asked = pair[0] if isinstance(pair, list) and pair else None
    return isinstance(asked, dict) and "eval_labels" in asked


def holds_chats(path: Path) -> bool:
    """Whether the file has whole chats, and no column of replies to score."""
    first = {column_name(key): value for key, value in first_object(path).items()}
    lists = [first[key] for key in _CHAT_KEYS if isinstance(first.get(key), list)]
    has_messages = any(items and isinstance(items[0], dict) for items in lists)
    names = list(first) or max(possible_headers(head(path)[:1]), key=len, default=[])
    is_chats = has_messages or bool(message_columns(names))
    return is_chats and set(names).isdisjoint(REPLY_COLUMNS)


def is_chat(item: Any) -> bool:
    """Whether it is a list of messages with roles, and more than the one that a reply may be."""
    is_listed = isinstance(item, list | tuple) and len(item) > 1
    return is_listed and all(isinstance(part, Mapping) and is_message(part) for part in item)


def lists_chats(replies: Any) -> bool:
    """Whether it is a list of whole chats: bare, or in objects that have no reply to score."""
    first = replies[0] if isinstance(replies, list | tuple) and replies else None
    if isinstance(first, Mapping) and first.keys().isdisjoint(REPLY_COLUMNS):
        return any(is_chat(first.get(key)) for key in _CHAT_KEYS)
    return is_chat(first)
