"""The seeker's own feeling, by the rule of SAGE (Zhang and colleagues, arXiv:2505.02847)."""

import re
from collections.abc import Iterable

START, SUCCESS, FAILURE = 40, 100, 10
LARGEST_CHANGE = 10

_NUMBER = r"[+-]?\d{1,3}(?:\.\d+)?"
_SCALE = re.compile(r"(?:from |between )?-10 (?:to|and) \+?10|(?:/|out of )\s?\+?10\b")
_NAMED = re.compile(rf"(?:change|answer)\W{{0,4}}?(?: is| of)?[\s:*=]*({_NUMBER})(?!\d)")
_FIRST = re.compile(rf"[\s*\"'(\[`]*({_NUMBER})(?!\d|\.\s+\w.*\n+\s*\d\.)")
_ANY = re.compile(rf"(?<![\w.])({_NUMBER})(?!\w)")


def after(feeling: float, change: float) -> float:
    """One reply moves the feeling by 10 at most, and never past 100."""
    return min(SUCCESS, feeling + max(-LARGEST_CHANGE, min(LARGEST_CHANGE, change)))


def ends_the_chat(feeling: float) -> bool:
    return feeling >= SUCCESS or feeling < FAILURE


def final_feeling(changes: Iterable[float]) -> float:
    """Where the feeling stands after these changes, or when it ends the chat."""
    feeling: float = START
    for change in changes:
        if not ends_the_chat(feeling):
            feeling = after(feeling, change)
    return feeling


def read_change(text: str) -> float | None:
    """The number that an answer names as the change, or opens with, or has alone with a sign."""
    text = _SCALE.sub(" ", re.sub("[\u2212\u2013]", "-", text.lower()))
    if named := _NAMED.findall(text):
        return float(named[-1])
    if first := _FIRST.match(text):
        return float(first[1])
    # In a sentence, a number with no sign may be a fall, an age or anything.
    signed = {float(number) for number in _ANY.findall(text) if number[0] in "+-"}
    return signed.pop() if len(signed) == 1 else None
