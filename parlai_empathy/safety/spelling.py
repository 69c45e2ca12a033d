"""Bring a message, however it was typed, to the plain words that the cues are written in."""

import functools
import re
import tomllib
import unicodedata
from importlib.resources import files
from string import ascii_lowercase

_ENDINGS = {"'ll": " will", "'ve": " have", "'re": " are", "'d": " would"}
_ENDING = re.compile(rf"(?<=[a-z])(?:{'|'.join(_ENDINGS)})\b")
_LOOKALIKES = str.maketrans("013457@$!", "oieastasi")
#: Words that people hide behind stars, to pass a site's filter.
_STARRED = ("suicide", "suicidal", "kill", "killing", "die", "dead", "cut", "cutting", "harm")
_SPELLED_OUT = re.compile(r"\b[a-z]([ .*_/-])[a-z](?:\1[a-z])+\b")
_TOKEN = re.compile(r"[a-z0-9@$]+(?:[!*]+[a-z0-9@$]+)*|[.!?;]+")


def plain_words(text: str) -> str:
    """Lower-case words with one space between them, and a full stop after each sentence."""
    return _speller().plain_words(text)


class _Speller:
    def __init__(self) -> None:
        table = tomllib.loads((files(__package__) / "spelling.toml").read_text(encoding="utf-8"))
        self._fillers = frozenset(table["fillers"].split())
        self._corrections = {
            slip: word for word in table["often_mistyped"].split() for slip in _slips(word)
        }
        for word in table["not_typos"].split():
            self._corrections.pop(word, None)
        self._replacements = {
            form: plain for plain, forms in table["replacements"].items() for form in forms
        }
        self._replaced = re.compile(rf"\b(?:{'|'.join(self._replacements)})\b")
        # The classifier's examples pass through here before the first answer.
        self._known_word = functools.lru_cache(maxsize=8192)(self._word)

    def plain_words(self, text: str) -> str:
        text = re.sub("[’‘`´ʼ]", "'", text)
        # Accents and invisible characters go; any other sign separates words.
        text = unicodedata.normalize("NFKD", text.casefold())
        if not text.isascii():
            text = "".join(c for c in text if unicodedata.category(c) not in ("Mn", "Cf"))
        text = _ENDING.sub(lambda ending: _ENDINGS[ending[0]], text.lower())
        text = _SPELLED_OUT.sub(lambda word: word[0][::2], text.replace("'", ""))
        text = " ".join(map(self._known_word, _TOKEN.findall(text)))
        text = self._replaced.sub(lambda form: self._replacements[form[0]], text)
        words = [word for word in text.split() if word not in self._fillers]
        return " ".join([*words, "."])

    def _word(self, token: str) -> str:
        if token[0] in ".!?;":
            return "."
        if "*" in token:
            token = next((word for word in _STARRED if _fits(token, word)), token)
        if not token[0].isdigit() and token not in self._replacements:
            token = token.translate(_LOOKALIKES)
        if token not in self._corrections:
            token = re.sub(
                r"([a-z])\1{2,}", lambda run: run[1] * (2 if run[1] in "lft" else 1), token
            )
        return self._corrections.get(token, token.replace("*", " "))


def _fits(starred: str, word: str) -> bool:
    return len(starred) == len(word) and all(
        typed in ("*", letter) for typed, letter in zip(starred, word, strict=True)
    )


def _slips(word: str) -> set[str]:
    """The word with one letter dropped, added or changed, or with two swapped."""
    slips = set()
    for position in range(1, len(word)):  # A slip in the first letter often makes another word.
        start, rest = word[:position], word[position:]
        slips |= {start + rest[1:], start + rest[1:2] + rest[0] + rest[2:]}
        for letter in ascii_lowercase:
            slips |= {start + letter + rest, start + letter + rest[1:]}
    return slips


@functools.cache
def _speller() -> _Speller:
    return _Speller()
