"""The context, reply and reference of a row of ratings: plain text, or lists of chat messages."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from parlai_empathy.core.samples import ASSISTANT, USER
from parlai_empathy.corpora.files.literals import literal
from parlai_empathy.corpora.user_data.chats import (
    ROLE_KEYS,
    is_instruction,
    logged_turns,
    message_text,
    unspoken_count,
)
from parlai_empathy.ratings.rating_set import ContextCell, RatedText

_SHAPES = "is not a text, or a list of texts or of chat messages"


def plain_context(cell: str) -> RatedText:
    """Read one utterance a line."""
    lines = tuple(line for line in cell.split("\n") if line.strip())
    return RatedText(lines, cell=ContextCell(split_text=cell if len(lines) > 1 else ""))


def context_of(cell: str, value: Any) -> RatedText:
    """Read a context. `value` is the cell as JSON or Parquet typed it. Raises ValueError."""
    value = value if isinstance(value, list | dict) else literal(cell)
    if isinstance(value, str):
        return plain_context(cell)
    if _are_texts(value):
        return RatedText(tuple(text.strip() for text in value if text.strip()))
    if not (messages := _messages(value)):
        raise ValueError(_SHAPES)
    try:
        opening = list(takewhile(is_instruction, messages))
        instructions = "\n\n".join(message_text(message).strip() for message in opening)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(_SHAPES) from error
    turns = _spoken(messages)
    return RatedText(
        tuple(text for _, text in turns),
        speakers=tuple(role for role, _ in turns),
        cell=ContextCell(instructions, unspoken_count(messages[len(opening) :])),
    )


def reply_of(cell: str, value: Any) -> str:
    """Read a reply. A text that spells a list stays a text, unless that is of chat messages."""
    if not isinstance(value, list | dict):
        value = literal(cell)
        if not _messages(value):
            return cell
    if _are_texts(value) and len(value) <= 1:
        return "".join(value).strip()
    messages = _messages(value)
    if not messages or any(role == USER for role, _ in _spoken(messages)):
        raise ValueError("is not one reply: give a text, or the assistant's message alone")
    return "\n".join(text for _, text in _spoken(messages))


def references_of(cell: str, value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else literal(cell)
    texts = listed if _are_texts(listed) else [reply_of(cell, value)]
    return tuple(filter(None, map(str.strip, texts)))


def _are_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _messages(value: Any) -> list[Mapping[str, Any]]:
    """Give a message, or a list of them, as a list; and an empty one for anything else."""
    items = value if isinstance(value, list) else [value]
    have_roles = all(isinstance(item, dict) and any(map(item.get, ROLE_KEYS)) for item in items)
    return items if have_roles else []


def _spoken(messages: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    try:
        return [
            (ASSISTANT if is_listener else USER, text.strip())
            for is_listener, text, _ in logged_turns(messages)
            if text.strip()
        ]
    except ValueError as error:
        raise ValueError(f"has an {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(_SHAPES) from error
