"""Read a judge's answer that ran out of tokens.

Such an answer may stop amid partial scores or examples, before its verdict. So a verdict counts
only where it opens the answer or is called final, and the rest of the text does not dispute it.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from parlai_empathy.models.llm.answers.scores import read_score
from parlai_empathy.models.llm.answers.text import answer_part
from parlai_empathy.models.llm.answers.verdicts import read_verdict

_Verdict = TypeVar("_Verdict")

_MARKUP = re.compile(r"""[*"#{\[\]]""")
_NAME = r"(?:answer|verdict|winner|score|rating|choice)(?: \([^()\n]{0,30}\))?"
_FIELD = rf"{_NAME}(?: ?[:=]\s{{0,2}}|\n| is )"
_FINAL = rf"\b(?:(?:final|overall) {_FIELD}|overall:\s?)"
_END = r"(?:$|\n|[.!](?!\w)|,? (?:because|since)\b)"
_PAUSE = r"(?:, | - | ?\()"

_SCORE = r"(?P<verdict>-?\d{1,6}(?:\.\d{1,6})?(?: ?(?:/|out of) ?\d{1,6})?)"
#: "1. It names the feeling" may be the first point of a list.
_OPENING_SCORE = re.compile(rf"\A(?!1[.)] )(?:{_FIELD})?{_SCORE}(?={_END}|{_PAUSE})")
_FINAL_SCORE = re.compile(rf"{_FINAL}(?:an? )?{_SCORE}(?={_END}|{_PAUSE})")

_SIDE = r"(?:the )?(?:first|second)(?: (?:reply|response|one))?"
_CHOICE = rf"(?P<verdict>{_SIDE}(?: is (?:better|worse))?|(?:a )?tie)"
#: Without a field, "First reply" and "First, " go on to discuss the replies.
_OPENING_CHOICE = re.compile(
    rf"\A(?P<verdict>first|second|tie|{_SIDE} is (?:better|worse)(?: overall)?)(?={_END})"
)
_ANNOUNCED_CHOICE = re.compile(rf"(?:\A{_FIELD}|{_FINAL}){_CHOICE}(?={_END}|{_PAUSE})")


def read_cut_off_score(text: str, scale: tuple[int, int]) -> float | None:
    def read(part: str) -> float | None:
        return read_score(part, scale)

    plain = _plain(text)
    matches = [
        match
        for pattern in (_OPENING_SCORE, _FINAL_SCORE)
        for match in pattern.finditer(plain)
        if not _may_lack_a_digit(match, scale)
    ]
    return _undisputed(text, matches, read)


def read_cut_off_verdict(text: str, question: str) -> str | None:
    def read(part: str) -> str | None:
        return read_verdict(part, question)

    plain = _plain(text)
    matches = [*_OPENING_CHOICE.finditer(plain), *_ANNOUNCED_CHOICE.finditer(plain)]
    return _undisputed(text, matches, read)


def _plain(text: str) -> str:
    return _MARKUP.sub("", answer_part(text)).strip()


def _may_lack_a_digit(match: re.Match[str], scale: tuple[int, int]) -> bool:
    """On a scale to 10, a 1 at the very end may be the start of a 10."""
    score = match["verdict"]
    return match.end() == len(match.string) and score.isdigit() and 0 < int(score) * 10 <= scale[1]


def _undisputed(
    text: str, matches: list[re.Match[str]], read: Callable[[str], _Verdict | None]
) -> _Verdict | None:
    """The last of the matched verdicts, if the whole text reads the same."""
    if not matches:
        return None
    verdict = read(matches[-1]["verdict"])
    return verdict if verdict == read(text) else None
