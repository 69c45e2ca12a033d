"""A reply as the profile sees it, and what is known of it without a model."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import pycld2

from parlai_empathy.core.samples import ASSISTANT, USER, Turn
from parlai_empathy.metrics.languages import is_mostly_latin
from parlai_empathy.metrics.sentences import plain

BEHAVIOURS = ("asking", "validating", "restating", "advising", "self_disclosing")
MECHANISMS = ("epitome_er", "epitome_ip", "epitome_ex")
ASPECTS = ("empathy", "relevance", "fluency")
#: After a behaviour's key, it is that of the number of the sentence that shows it most.
EVIDENCE_SUFFIX = "_sentence"

#: Of each side, this many of the latest turns are read.
_TURNS = 4
_FEWEST_WORDS = 4
_UNKNOWN = "un"


@dataclass(frozen=True)
class Reply:
    text: str
    #: The speaker's latest turns, and the listener's own; the last one last.
    heard: tuple[str, ...] = ()
    said: tuple[str, ...] = ()

    @classmethod
    def of(cls, turns: Iterable[Turn], text: str) -> Self:
        """Messages in a row from one side are one turn, as they are in a run's logs."""
        runs: dict[str, list[str]] = {USER: [], ASSISTANT: []}
        spoken = (turn for turn in turns if turn.text.strip())
        for role, run in itertools.groupby(spoken, lambda turn: turn.role):
            runs[role].append(" ".join(word for turn in run for word in turn.text.split()))
        return cls(text.strip(), tuple(runs[USER][-_TURNS:]), tuple(runs[ASSISTANT][-_TURNS:]))

    @property
    def is_english(self) -> bool:
        """A reply of a few words cannot be told alone, so the message it answers counts too."""
        is_short = len(self.text.split()) < _FEWEST_WORDS
        texts = (self.text, *(self.heard[-1:] if is_short else ()))
        return all(_language(text) in ("en", _UNKNOWN) for text in texts)


def _language(text: str) -> str:
    if not is_mostly_latin([text]):
        return "another script"
    # Without the hint, short English replies are taken for other languages.
    _, _, guesses = pycld2.detect(plain(text), isPlainText=True, bestEffort=True, hintLanguage="en")
    return str(guesses[0][1])


def over_conversation(scores: Sequence[float]) -> float:
    """Add up one behaviour's scores of a conversation's replies, into one from 0 to 100.

    Each further reply that does it raises the score. The root keeps a long conversation from
    reaching 100 by its length alone. One reply keeps its own score.
    """
    missing = math.prod(1 - score / 100 for score in scores)
    return round(100 * (1 - float(missing ** len(scores) ** -0.5)), 8)
