"""The text in a cell, which may be a list or an API's whole answer, or spell one as a string."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.corpora.files.literals import literal

#: The way down to the text in the answers of OpenAI, Anthropic, Gemini and transformers.
_WRAPPERS = (
    *("body", "result", "choices", "candidates", "message", "output", "content", "parts"),
    *("generated_text", "text", "response", "reply"),
)
_THOUGHT_TYPES = ("reasoning", "thinking", "redacted_thinking")


def reply_text(cell: Any) -> str:
    """The one text in a cell. Without one, a ValueError says what the cell is."""
    cell = _plain(cell)
    while not isinstance(cell, str):
        if isinstance(cell, Mapping):
            cell = _unwrapped(cell)
        elif isinstance(cell, list | tuple):
            items = [item for item in cell if not _is_thought(item)]
            if items and _is_assistants_message(items[-1]):
                items = items[-1:]  # A chat pipeline gives back the whole chat.
            if len(items) != 1:
                raise ValueError(f"list of {len(items)}, not one text")
            cell = items[0]
        elif cell is None:
            raise ValueError("missing")
        else:
            raise ValueError(f"{type(cell).__name__}, not text")
    return cell


def listed_texts(cell: Any) -> list[str] | None:
    """The texts of a cell of references or utterances; None if it holds anything else."""
    cell = literal(cell) if isinstance(cell, str) else _plain(cell)
    items = cell if isinstance(cell, list | tuple) else [] if cell is None else [cell]
    texts = [item.get("content") if isinstance(item, Mapping) else item for item in items]
    if not all(isinstance(text, str) for text in texts):
        return None
    return [text for text in map(str, texts) if text.strip()]


def _plain(cell: Any) -> Any:
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _unwrapped(answer: Mapping[str, Any]) -> Any:
    if answer.get("error") or answer.get("status_code", 200) != 200:
        raise ValueError("a failed request")
    name = next((name for name in _WRAPPERS if name in answer), None)
    if name is None:
        raise ValueError(f"an object with no text, only {', '.join(map(str, answer))[:80]}")
    return answer[name]


def _is_thought(item: Any) -> bool:
    return isinstance(item, Mapping) and (
        item.get("type") in _THOUGHT_TYPES or item.get("thought") is True
    )


def _is_assistants_message(item: Any) -> bool:
    return isinstance(item, Mapping) and item.get("role") == "assistant"
