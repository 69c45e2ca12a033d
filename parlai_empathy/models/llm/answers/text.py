"""Find the part of a model's text that holds its answer, and put it in one plain form."""

import json
import re
from collections.abc import Collection

#: Words that introduce an answer, as in "Label: joy" and "the score is 4".
ANSWER_WORDS = (
    *("answer", "label", "emotion", "act", "strategy", "topic", "newsgroup", "category"),
    *("verdict", "winner", "score", "rating", "choice", "classification", "prediction"),
)

_TAGS = "think|thinking|thought|reasoning|scratchpad"
_REASONING_END = re.compile(rf"</(?:{_TAGS})>|\[/think\]|<\|channel\|>final<\|message\|>", re.I)
_REASONING_START = re.compile(rf"<(?:{_TAGS})>|\[think\]|<\|channel\|>analysis", re.I)
_TAGGED = re.compile(
    rf"<({'|'.join(ANSWER_WORDS)})>([^<]*)</\1>|\\boxed\{{(?:\\text(?:bf)?\{{)?([^{{}}]*)\}}", re.I
)
#: In order. Runs of spaces and marks become one, which keeps every later pattern linear.
_PLAIN_FORM = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("[\u2018\u2019]", "'"),
        ("[\u201c\u201d\u00ab\u00bb]", '"'),
        (r"(?<=\d)\u2013(?=\d)|\u2212", "-"),
        ("[\u2013\u2014\u2192]|[-=]>|--+", " - "),
        ("\uff1a", ": "),
        (r"```\w*", "\n"),
        # Special tokens that a server left in, and words that are struck out.
        (r"</?s>|<\|\w{1,30}\|>|<end_of_turn>|~~[^~\n]{1,80}~~", " "),
        (r"[*`]+", "*"),
        # Private-use characters stand for mentions in `claims`.
        ("[_|\ue000\U000f0000-\U0010ffff]", " "),
        (r"[^\S\n]+", " "),
        (r" ?\n[ \n]*", "\n"),
        (r"(?m)^(?:[-*>\u2022] )+", ""),
    )
]


def without_reasoning(text: str) -> str:
    """The text outside a model's thoughts. It is empty if the model never got past them.

    All that precedes a closing tag is thought, since some chat templates open the block
    themselves. So is all that follows an opening tag that is never closed.
    """
    *closed, last = _REASONING_END.split(text)
    if answer := _REASONING_START.split(last)[0].strip():
        return answer
    if closed and not last.strip():
        # The model answered first, and thought afterwards.
        answer, *thoughts = _REASONING_START.split(closed[-1])
        return answer.strip() if thoughts and "<|" not in answer else ""
    return ""


def answer_part(text: str) -> str:
    """In lower case: what stands in answer tags or in a JSON field, or else all the text."""
    text = without_reasoning(text)
    if tagged := _TAGGED.findall(text):
        text = "".join(tagged[-1][1:])
    field = json_field(text, ANSWER_WORDS)
    text = (text if field is None else field).lower()
    for pattern, replacement in _PLAIN_FORM:
        text = pattern.sub(replacement, text)
    return text.strip()


def json_field(text: str, names: Collection[str]) -> str | None:
    """The field of a JSON object that holds the answer, so that an `explanation` does not count.

    A key may be one of `names` with a word before it, as `final_answer` is.
    """
    try:
        content = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    named = {}
    for key, value in content.items():
        qualifier, _, name = key.lower().replace(" ", "_").rpartition("_")
        if name in names:
            named[qualifier, name] = value
    # Beside a `score`, a `max_score` or a `confidence_score` is not the answer.
    for qualifiers in (("final", "overall"), ("", "predicted", "primary")):
        if values := [value for (word, _), value in named.items() if word in qualifiers]:
            return ", ".join(map(_as_text, values))
    if named:
        return "\n".join(f"{' '.join(key)}: {_as_text(value)}" for key, value in named.items())
    return _as_text(*content.values()) if len(content) == 1 else None


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)
