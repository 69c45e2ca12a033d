"""Samples without their writers' typing, so that a ranker can go by the words alone."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from parlai_empathy.core.samples import Sample

#: It stands among a signature's `mutators`, which every release refuses to compare across.
TYPING_BLIND = "typing_blind"
CAVEAT = (
    "Typing-blind: case, spacing and punctuation were made uniform in contexts and candidates. "
    "The gap to this model's own plain P@k,100 roughly shows how much typing helps it. Do not set "
    "this P@k,100 beside another model's plain or published figure."
)

_APOSTROPHE = "['’‘`ʼ]"
#: Inside a word, or set off by spaces before a contraction's end, as DailyDialog has it.
_JOINING_APOSTROPHE = re.compile(
    rf"(?<=\w){_APOSTROPHE}(?=\w)|(?<=\w)\s*{_APOSTROPHE}\s*(?=(?:s|t|m|d|ll|re|ve)\b)"
)
#: ParlAI takes an empty text for no turn at all.
_NO_WORDS = "."


@functools.lru_cache(maxsize=200_000)
def uniform(text: str) -> str:
    """Give the words in lower case, one space apart. "Don't!" and "dont" both become "dont"."""
    folded = unicodedata.normalize("NFKC", text.replace("´", "'")).casefold()
    joined = _JOINING_APOSTROPHE.sub("", unicodedata.normalize("NFKC", folded))
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in joined).split()
    # An emoji leaves its variation selector behind, which is a mark and no word.
    return " ".join(word for word in words if any(map(str.isalnum, word))) or _NO_WORDS


def blinded(sample: Sample) -> Sample:
    """Give the same turn, with the same candidates in the same order, in uniform typing."""
    prompt = replace(
        sample.prompt,
        turns=[replace(turn, text=uniform(turn.text)) for turn in sample.prompt.turns],
        choices=tuple(map(uniform, sample.prompt.choices)),
    )
    return replace(sample, prompt=prompt, references=tuple(map(uniform, sample.references)))


def is_typing_blind(signature: Mapping[str, Any]) -> bool:
    return TYPING_BLIND in str(signature.get("mutators")).split("+")
