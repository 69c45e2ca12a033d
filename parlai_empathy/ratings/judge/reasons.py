"""Tell a judge's reasons from the score or verdict that it was asked to end with."""

import re

from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.models.llm.parser import without_reasoning

#: A field that opens a line or a sentence, up to the end of its line. Its value may be on the next.
_CONCLUSION = re.compile(
    r"(?:^|(?<=[.!?] ))[*#> ]{0,8}(?:final )?(?:score|verdict)\**[ ]?:[\s*]{0,8}(?P<value>\S.*)",
    re.IGNORECASE | re.MULTILINE,
)
_HEADING = re.compile(r"\A[*# ]*reasons?\**:[* ]*", re.IGNORECASE)


def split_answer(answer: str) -> tuple[str, str]:
    """Give the reasons, and the text to read the verdict from. Without its field, both are all."""
    text = without_reasoning(answer)
    if not (matches := list(_CONCLUSION.finditer(text))):
        return _HEADING.sub("", one_line(text)), answer
    last = matches[-1]
    # A judge that puts the field first may go on to explain on the same line.
    around = one_line(f"{text[: last.start()]} {text[last.end() :]}")
    is_bare = len(last["value"].split()) <= 3
    reasons = around if around or is_bare else one_line(last["value"])
    return _HEADING.sub("", reasons), last["value"]
