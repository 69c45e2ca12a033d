"""Read a label, a score or a reply out of what a model wrote. An unclear answer gives None."""

import functools
import json
import re
from collections.abc import Sequence

from parlai_empathy.corpora.conversation import one_line

#: Signed as `parser`. Raise it with any change to what is read out of an answer.
PARSER_VERSION = 2

_TAGS = "think|thinking|thought|reasoning"
_REASONING_END = re.compile(rf"</(?:{_TAGS})>|\[/think\]|<\|channel\|>final<\|message\|>", re.I)
_REASONING_START = re.compile(rf"<(?:{_TAGS})>|\[think\]|<\|channel\|>analysis", re.I)
_ANSWER_WORDS = (
    *("answer", "label", "emotion", "act", "strategy", "topic", "newsgroup", "category"),
    *("verdict", "winner", "score", "rating"),
)
# "Answer: ", "**Final answer:** ", "the emotion here is ".
_ANNOUNCEMENT = re.compile(
    rf"\b(?:{'|'.join(_ANSWER_WORDS)})\b[*_\"']*"
    r"(?:\s*[:=]|[^.,;:!?\n]{0,40}?\s(?:is|would be)\b:?)[\s*_\"'`\[(]*"
)
_CLAUSE_END = re.compile(r"[.!?](?!\w)|[\n,;:(]|\s[-\u2013\u2014]\s|\s(?:because|since|as)\s|$")
_NEGATION = re.compile(
    r"(?:(?:\b(?:not|never|neither|nor|than|without|cannot|instead of)|n't)"
    r"(?:\s+(?!but\b|just\b|only\b)\w+){0,3}|\bno|\bnon)[\s*_\"'`-]+$"
)
_ALTERNATIVE = re.compile(r"[\s*_\"'`,]*(?:or\b|and\b|/|)[\s*_\"'`-]*")
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,6}(?:\.\d{1,6})?(?!\w|\.\d)", re.ASCII)


def without_reasoning(text: str) -> str:
    """Some chat templates open the block themselves, and a cut-off one is never closed."""
    return _REASONING_START.split(_REASONING_END.split(text)[-1])[0].strip()


def parse_label(text: str, labels: Sequence[str]) -> str | None:
    """The one label that the answer gives. No synonym counts: `angry` is not `anger`."""
    text = _answer_part(text)
    for label in labels:
        if _letters(text).removesuffix("s") == _letters(label).removesuffix("s") and _letters(text):
            return label
    mentions = _mentions(text, tuple(labels))
    # An announced answer outweighs what is discussed around it, and a later one an earlier.
    starts = [found.end() for found in _ANNOUNCEMENT.finditer(text)]
    for start in (*reversed(starts), 0):
        end = _clause_end(text, start)
        inside = [m for m in mentions if start <= m[0] < end]
        if (
            start
            and not inside
            and len(text[start:end].split()) == 1
            and text[end : end + 1] != ":"
        ):
            return None  # It announces a word of its own.
        if inside and (start or _letters(text[:end]) == _letters(inside[0][2])):
            # "joy, anger" and "joy, or anger" are lists.
            after = [m for m in mentions if m[0] >= end][:1]
            is_list = after and _ALTERNATIVE.fullmatch(text, inside[-1][1], after[0][0])
            return _only(inside + after if is_list else inside)
    stressed = [m for m in mentions if m[0] and text[m[0] - 1] in '*"`[']
    return _only(stressed) or _only(mentions)


def parse_score(text: str, scale: tuple[int, int]) -> float | None:
    text = _answer_part(text)
    low, high = scale
    text = re.sub(rf"(?<![\d.]){low}\s*(?:to|-|\u2013|and)\s*{high}(?!\d)", " ", text)
    text = re.sub(rf"(?:/|out of)\s*{high}(?!\d)|\b{high}-point", " ", text)
    starts = [found.end() for found in _ANNOUNCEMENT.finditer(text)]
    clauses = [text[start : _clause_end(text, start)] for start in reversed(starts)]
    opening = text[: _clause_end(text, 0)]
    # A bare number may open the answer, unless it only opens a numbered list.
    if _NUMBER.fullmatch(opening.strip(" *")) and not re.search(r"\n\s*\d+[.)]", text):
        clauses.append(opening)
    for clause in (*clauses, text):
        if numbers := {float(number) for number in _NUMBER.findall(clause)}:
            score = numbers.pop()
            return score if not numbers and low <= score <= high else None
    return None


def parse_reply(text: str, own_name: str, other_name: str) -> str:
    """Without the speaker's name, enclosing quotes, or turns that the model went on to invent."""
    text = without_reasoning(text)
    text = re.sub(rf"^\**{own_name}\**:\**\s*", "", text, flags=re.IGNORECASE)
    text = one_line(re.split(rf"(?:^|\s)\**(?:{own_name}|{other_name})\**:", text)[0])
    quoted = re.fullmatch(r'["\u201c]([^"\u201c\u201d]*)["\u201d]', text)
    return quoted[1].strip() if quoted else text


def _answer_part(text: str) -> str:
    text = without_reasoning(text)
    if tagged := re.findall(r"<answer>([^<]*)</answer>|\\boxed\{(?:\\text\{)?([^{}]*)\}", text):
        text = "".join(tagged[-1])
    return (_json_answer(text) or text).lower().replace("\u2019", "'").strip()


def _json_answer(text: str) -> str | None:
    """The field that holds the answer, so that words in an `explanation` do not count."""
    try:
        content = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    named = [v for k, v in content.items() if k.lower().split("_")[-1] in _ANSWER_WORDS]
    values = named or (list(content.values()) if len(content) == 1 else [])
    words = [("yes" if v else "no") if isinstance(v, bool) else str(v) for v in values]
    return ", ".join(words) or None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _clause_end(text: str, start: int) -> int:
    found = _CLAUSE_END.search(text, start)
    return found.start() if found else len(text)


@functools.lru_cache(maxsize=64)
def _label_pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    groups = []
    for index, label in sorted(enumerate(labels), key=lambda entry: -len(entry[1])):
        words = r"[\W_]+".join(re.findall(r"[^\W_]+", label.lower()))
        # In "no doubt" and "no cause", the word is no answer.
        groups.append(f"(?P<label{index}>{words})" + (r"(?! +\w)" if words == "no" else ""))
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(groups)})(?![^\W_])")


def _mentions(text: str, labels: tuple[str, ...]) -> list[tuple[int, int, str]]:
    """The start, end and label of each mention that is not negated."""
    return [
        (found.start(), found.end(), labels[int(str(found.lastgroup).removeprefix("label"))])
        for found in _label_pattern(labels).finditer(text)
        if not _NEGATION.search(text, max(0, found.start() - 60), found.start())
    ]


def _only(mentions: Sequence[tuple[int, int, str]]) -> str | None:
    labels = {label for _, _, label in mentions}
    return labels.pop() if len(labels) == 1 else None
