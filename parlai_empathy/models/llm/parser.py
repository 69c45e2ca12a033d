"""Read a label, a score, a verdict or a reply out of what a model wrote.

An unclear answer gives None. docs/answers.md has the rules, and the package `answers` the code.
"""

from collections.abc import Sequence

from parlai_empathy.models.llm.answers.cut_off import read_cut_off_score, read_cut_off_verdict
from parlai_empathy.models.llm.answers.labels import read_label
from parlai_empathy.models.llm.answers.replies import read_reply
from parlai_empathy.models.llm.answers.scores import read_score
from parlai_empathy.models.llm.answers.text import without_reasoning
from parlai_empathy.models.llm.answers.verdicts import VERDICTS, read_verdict

__all__ = [
    "PARSER_VERSION",
    "parse_label",
    "parse_reply",
    "parse_score",
    "parse_verdict",
    "without_reasoning",
]

#: Signed as `parser`. Raise it with any change to what is read out of an answer.
PARSER_VERSION = 2


def parse_label(text: str, labels: Sequence[str]) -> str | None:
    """The one label that the answer gives. No synonym counts: `angry` is not `anger`."""
    if set(labels) in ({*VERDICTS}, {"first", "second"}):
        verdict = read_verdict(text)
        return verdict if verdict in labels else None
    return read_label(text, labels)


def parse_score(text: str, scale: tuple[int, int], *, cut_off: bool = False) -> float | None:
    """The one score that the answer gives, if it lies on the scale.

    In an answer that was `cut_off`, the score must open it or be called final.
    """
    return read_cut_off_score(text, scale) if cut_off else read_score(text, scale)


def parse_verdict(text: str, question: str = "", *, cut_off: bool = False) -> str | None:
    """`first`, `second` or `tie`: what a judge answers to a `question` about two replies.

    In an answer that was `cut_off`, the verdict must open it or be called final.
    """
    return read_cut_off_verdict(text, question) if cut_off else read_verdict(text, question)


def parse_reply(text: str, own_name: str, other_name: str) -> str:
    """Without a preamble, the speaker's name, enclosing quotes, or turns that the model invents."""
    return read_reply(text, own_name, other_name)
