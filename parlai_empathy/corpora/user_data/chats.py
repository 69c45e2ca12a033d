"""Chat messages with roles, as APIs, ShareGPT and ESConv write them, made into conversations."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import dropwhile, groupby
from typing import Any

from parlai_empathy.corpora.conversation import Conversation, multiline_texts, one_line
from parlai_empathy.corpora.empathetic_dialogues import EMOTIONS
from parlai_empathy.corpora.files.cells import folded, keyword

ROLE_KEYS = ("role", "from", "speaker")
TEXT_KEYS = ("content", "value", "text")

_IS_LISTENER = {
    **dict.fromkeys(("assistant", "listener", "gpt", "model", "bot", "supporter", "sys"), True),
    **dict.fromkeys(("user", "speaker", "human", "seeker", "usr"), False),
    "agent": True,
    "customer": False,
}
_INSTRUCTING_ROLES = ("system", "developer")
_UNSPOKEN_ROLES = (*_INSTRUCTING_ROLES, "tool")

#: (said by the listener, text, candidates)
Turn = tuple[bool, str, tuple[str, ...]]


def chat_turns(messages: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
    """Give the spoken messages. A ValueError names an unknown role, a KeyError a missing key."""
    for message in messages:
        if (role := _role(message)) in _UNSPOKEN_ROLES:
            continue
        if role not in _IS_LISTENER:
            raise ValueError(
                f"unknown role {role!r}; rename it to assistant if it is the listener, to user if "
                "it is the other side, or to system to leave its messages out"
            )
        yield _IS_LISTENER[role], message_text(message), ()


def _role(message: Mapping[str, Any]) -> str:
    return folded(next((message[key] for key in ROLE_KEYS if message.get(key)), ""))


def message_text(message: Mapping[str, Any]) -> str:
    content = message[next((key for key in TEXT_KEYS if key in message), "content")]
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part.get("type") == "text")
    return content if content and content == content else ""  # pandas has NaN for an empty cell.


def is_instruction(message: Mapping[str, Any]) -> bool:
    return _role(message) in _INSTRUCTING_ROLES


def unspoken_count(messages: Iterable[Any]) -> int:
    """Count the system's and the tools' messages, which `chat_turns` leaves out."""
    return sum(isinstance(m, Mapping) and _role(m) in _UNSPOKEN_ROLES for m in messages)


def logged_turns(messages: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
    """The same, less calls of tools that have no text: those are no empty replies."""
    for message in messages:
        content = message.get("content")
        parts = content if isinstance(content, list) else ()
        is_call = message.get("tool_calls") or message.get("function_call")
        is_call = is_call or any(part.get("type") != "text" for part in parts)
        yield from (turn for turn in chat_turns([message]) if not is_call or turn[1].strip())


def joined_conversation(
    turns: Iterable[Turn], fields: Mapping[str, Any], is_log: bool = False, unspoken: int = 0
) -> Conversation:
    """Make one utterance of each run of messages from one side. `fields` has the id and so on.

    In a log, the listener's replies are also kept as typed, and a blank one is a reply.
    """
    written, listener_turns, candidates, typed = [], [], {}, {}
    kept = (turn for turn in turns if turn[1].strip() or (is_log and turn[0]))
    spoken = dropwhile(lambda turn: not turn[1].strip(), kept)
    for number, (is_listener, run) in enumerate(groupby(spoken, lambda turn: turn[0]), start=1):
        messages = list(run)
        written.append("\n".join(text for _, text, _ in messages))
        if is_listener and number > 1:
            listener_turns.append(number)
            if is_log:
                typed[number] = written[-1].strip()
            if listed := tuple(map(one_line, messages[-1][2])):
                candidates[number] = listed
    conv_id = fields.get("conv_id", fields.get("id"))
    return Conversation(
        id="" if conv_id is None else str(conv_id),
        utterances=tuple(map(one_line, written)),
        emotion=keyword(str(fields.get("emotion") or fields.get("emotion_type") or ""), EMOTIONS),
        situation=str(fields.get("situation") or ""),
        candidates=candidates,
        marked_turns=tuple(listener_turns),
        typed=typed,
        multiline=multiline_texts(written),
        unspoken=unspoken,
    )
