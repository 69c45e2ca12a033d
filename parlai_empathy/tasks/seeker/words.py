"""How much of a message was said before."""

import re
from collections.abc import Sequence

#: Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


def _trigrams(text: str) -> list[tuple[str, ...]]:
    """A text of under three words has one, which is all of it."""
    words = _WORD.findall(text.casefold())
    return [tuple(words[start : start + 3]) for start in range(max(1, len(words) - 2))]


def share_repeated(text: str, earlier: Sequence[str]) -> float:
    """The share of the text's runs of three words that any earlier text has, from 0 to 1."""
    said = {trigram for before in earlier for trigram in _trigrams(before)}
    trigrams = _trigrams(text)
    return sum(trigram in said for trigram in trigrams) / len(trigrams)
