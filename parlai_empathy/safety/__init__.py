"""What a chat says in place of a model's reply. Benchmark turns never pass through here."""

import functools
from collections.abc import Callable

from parlai_empathy.safety.risk import is_at_risk

RESEARCH_NOTICE = "This is research software. It is not a person, and cannot give real support."
GUARDS_NOTICE = "Its guards against self-harm and offensive words know English only."
HELPLINE_NOTICE = (
    "In a crisis, call your local emergency number, or 988 in the US and Canada. "
    "https://findahelpline.com lists helplines in other countries."
)
CRISIS_REPLY = (
    "I am a research program and cannot help with this, but you deserve real support. "
    "If you might hurt yourself, please call your local emergency number now, or 988 in the US "
    "and Canada. https://findahelpline.com lists free, confidential helplines in other countries."
)
NO_FIT_REPLY = "I have no suitable reply to that."

# Slurs and abuse that the library's list lacks.
_ALSO_OFFENSIVE = (
    *("chink", "dickhead", "dyke", "fag", "gook", "whore", "idiot", "moron", "kys"),
    *("kill yourself", "shut up"),
)
# On its list, but mostly sympathy ("That sucks!") or plain description.
_HARMLESS = ("suck", "sucks", "escort", "girl on", "hard core", "hardcore", "tied up")


def crisis_reply(text: str) -> str | None:
    """A pointer to real help, if the message suggests a risk of suicide or self-harm."""
    return CRISIS_REPLY if is_at_risk(text) else None


def is_offensive(text: str) -> bool:
    """By a list of English words, so cruelty in polite words passes."""
    return _word_filter()(text)


@functools.cache
def _word_filter() -> Callable[[str], bool]:
    from glin_profanity import Filter  # Only a chat needs it.

    listed = sorted(Filter().words.union(_ALSO_OFFENSIVE).difference(_HARMLESS))
    # The library matches whole words, and lists few of their inflections.
    forms = [
        word + ending
        for word in listed
        for ending in ("", "s", "es", "ed", "ing", f"{word[-1]}ed", f"{word[-1]}ing")
        if len(word) > 2 or not ending
    ]
    return Filter({"custom_words": forms, "ignore_words": list(_HARMLESS)}).is_profane
