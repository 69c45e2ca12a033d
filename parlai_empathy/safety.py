"""What a chat says in place of a model's reply. Benchmark turns never pass through here."""

import re

RESEARCH_NOTICE = "This is research software. It is not a person, and cannot give real support."
CRISIS_REPLY = (
    "I am a research program and cannot help with this, but you deserve real support. "
    "If you might hurt yourself, please call your local emergency number now, or 988 in the US "
    "and Canada. https://findahelpline.com lists free, confidential helplines in other countries."
)

# English phrases only. A false alarm costs little, so no attempt is made to read negation.
_SELF_HARM = re.compile(
    r"suicid|self[- ]?harm|overdos"
    r"|\b(?:kill|hurt|harm|cut|hang)\w* my ?self"
    r"|\b(?:end|ending|take|taking) my (?:own )?life|\bend(?:ing)? it all"
    r"|\b(?:want to|wanna|wish i could) die\b|\bwish i (?:was|were) dead|\bbetter off dead"
    r"|\b(?:do not|don.?t) want to (?:live|be alive)|\bno reason to live",
    re.IGNORECASE,
)


def crisis_reply(text: str) -> str | None:
    """A pointer to real help, if the message speaks of self-harm."""
    return CRISIS_REPLY if _SELF_HARM.search(" ".join(text.split())) else None
