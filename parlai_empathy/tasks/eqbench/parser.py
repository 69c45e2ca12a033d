"""Read the ratings of four emotions out of an answer."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from parlai_empathy.models.llm.answers.text import without_reasoning

Ratings = Mapping[str, float]

_MARKUP = re.compile(r"""[*_`#$"'\u201c\u201d]|~~[^~\n]{1,80}~~""")
_FIRST_HEADING = re.compile(r"first[ -]?pass(?: ?scores)? ?[:\n]")
_REVISED_HEADING = re.compile(r"revised ?scores ?[:\n]|^revised ?:", re.MULTILINE)
#: A rating, with whatever makes it no one number from 0 to 10: "6-7", "3/5", "70%", "6,5".
_RATING = (
    r"[<\[(]?(?P<number>-?\d{1,3}(?:\.\d{1,6})?)(?!\d)(?: ?(?:/|out of) ?10(?!\d))?"
    r"(?P<vague> ?(?:-|\u2013|to|or|->|\u2192|/|out of|\|) ?\d|,\d|\+| ?%)?"
)
_NAME = r"(?:score|rating|intensity)"


@dataclass(frozen=True)
class Passes:
    """The ratings before and after a critique. None is for a pass that is unclear or absent."""

    first: Ratings | None
    revised: Ratings | None = None


def parse_passes(reply: str, emotions: Sequence[str]) -> Passes:
    """An answer without the heading of a first pass has only one, whatever else it says."""
    text = _plain(reply)
    if not (heading := _FIRST_HEADING.search(text)):
        return Passes(_ratings(text, emotions))
    first, *revised = _REVISED_HEADING.split(text[heading.end() :], maxsplit=1)
    return Passes(_ratings(first, emotions), _ratings("".join(revised), emotions))


def has_two_passes(reply: str) -> bool:
    return bool(_FIRST_HEADING.search(_plain(reply)))


def written(ratings: Ratings) -> str:
    """Give the ratings as the prompt asks for them."""
    return "\n".join(f"{emotion}: {rating:g}" for emotion, rating in ratings.items())


def _plain(reply: str) -> str:
    text = _MARKUP.sub("", unicodedata.normalize("NFKC", without_reasoning(reply))).lower()
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def _ratings(text: str, emotions: Sequence[str]) -> Ratings | None:
    ratings = {}
    for emotion in emotions:
        if (rating := _rating(text, re.escape(emotion.lower()))) is None:
            return None
        ratings[emotion] = rating
    return ratings


def _rating(text: str, emotion: str) -> float | None:
    """Take the last rating, as the benchmark does: in its own form if there is one."""
    # A number on the next line must stand alone, or it could be that of a list's next point.
    next_line = r"\n(?=\d{1,3}(?:\.\d{1,6})?$)"
    forms = (
        rf"(?<!not )\b{emotion} ?:(?: ?(?:{_NAME}:? )?|{next_line}|\n(?:- )?{_NAME}: ?){_RATING}",
        rf"^(?:[-+|\u2022] ?|\d[.)] )?{emotion}(?: ?[=|\u2013\u2014] ?| - | (?=\()){_RATING}",
        rf"\bemotion: ?{emotion},?\s?{_NAME}: ?{_RATING}",
    )
    for form in forms:
        if matches := list(re.finditer(form, text, re.MULTILINE)):
            last = matches[-1]
            return None if last["vague"] or last["number"][0] == "-" else float(last["number"])
    return None
