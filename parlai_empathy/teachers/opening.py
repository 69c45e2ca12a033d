"""A system prompt for ParlAI's own agents: the first lines of an episode, where personas go."""

from parlai.core.message import Message

#: The option that holds the text, where a teacher is to send it.
OPENING = "empathy_opening"
_PLAIN_TEXT = "empathy_plain_text"


def put_before(message: Message, system_prompt: str) -> None:
    text = message.get("text") or ""
    message[_PLAIN_TEXT] = text
    message.force_set("text", f"{system_prompt}\n{text}" if text else system_prompt)


def take_off(message: Message) -> None:
    """Undo `put_before` in place, so that no log has the prompt as the user's words."""
    if _PLAIN_TEXT in message:
        message.force_set("text", message.pop(_PLAIN_TEXT))
