"""The value of a cell, however a person, pandas or a spreadsheet spelt it."""

import re
import unicodedata
from collections.abc import Container
from decimal import Decimal

from parlai_empathy.errors import EmpathyError

# Three digits after the mark could be thousands, so 1.000 is not taken for 1.
_WHOLE = re.compile(r"\d{1,18}(?:[.,]0{1,2})?|\d(?:[.,]\d{1,17})?[eE]\+?\d{1,2}", re.ASCII)
_DRESSED_ID = re.compile(r"\d+\.0+|\d(?:[.,]\d+)?E\+\d\d", re.ASCII)
#: From here on Excel shows, and saves, six digits of a number.
_ROUNDED_FROM = 10**11


def as_whole_number(text: str) -> int | None:
    """2 for `2`, `2.0`, `2,00` and `2E+00`: pandas writes 2.0 once a column has had a gap."""
    text = unicodedata.normalize("NFKC", text).strip()
    if not _WHOLE.fullmatch(text):
        return None
    if text.isdecimal():  # Most cells, and several times faster.
        return int(text)
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) else None


def identifier(value: object, place: str) -> str:
    """An id as it was before a spreadsheet took it for a number. None is the empty id."""
    text = "" if value is None else str(value).strip()
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # JSON can hold half of a character.
        plain = unicodedata.normalize("NFKC", text)
        text = plain if plain.isdecimal() else unicodedata.normalize("NFC", text)
    if not _DRESSED_ID.fullmatch(text):
        return text
    if "E" not in text:
        return text.partition(".")[0]
    if (number := as_whole_number(text)) is None:
        return text
    if number >= _ROUNDED_FROM:
        raise EmpathyError(
            f"{place}: a spreadsheet has rounded the id {text}; import that column as text"
        )
    return str(number)


def folded(text: str) -> str:
    """Equal for words that differ only in case, width, outer spaces or a final full stop."""
    return unicodedata.normalize("NFKC", text).strip().casefold().rstrip(".")


def keyword(text: str, known: Container[str]) -> str:
    """The one of `known` that is meant, or else the text as it stands."""
    return word if (word := folded(text)) in known else text.strip()


def number_order(text: str) -> str:
    """Give a sorting key that puts `item 2` before `item 10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), text)
