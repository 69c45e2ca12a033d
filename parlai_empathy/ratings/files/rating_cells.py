"""What a cell of a ratings table says: a score, yes or no, or why its row is left out."""

import re
import unicodedata
from collections.abc import Iterable

from parlai_empathy.corpora.files.cells import as_whole_number, folded
from parlai_empathy.errors import EmpathyError

_BLANKS = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-"))
#: How R, pandas, SQL and spreadsheets write a missing id. Case counts: "Nan" is a name.
MISSING_IDS = frozenset(
    ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "-")
)

# A spreadsheet saves TRUE and FALSE in its user's language.
_YES = frozenset(
    (
        *("y", "yes", "yep", "yeah", "t", "true", "x", "✓", "✔", "exclude", "excluded", "drop"),
        *("j", "ja", "wahr", "waar", "oui", "vrai", "si", "sí", "sì", "sim", "vero", "tak"),
        *("verdadero", "verdadeiro", "prawda", "да", "истина", "是", "はい"),
    )
)
_NO = frozenset(
    (
        *("n", "no", "nope", "nah", "not", "f", "false", "ok", "okay", "keep", "kept", "valid"),
        *("include", "included", "not excluded", "do not exclude", "don't exclude"),
        *("nein", "falsch", "nee", "onwaar", "non", "faux", "falso", "não", "nao", "nej", "nei"),
        *("nie", "fałsz", "нет", "ложь", "否", "いいえ"),
    )
)
#: Single words that are reasons even in a column that otherwise says yes or no.
_ONE_WORD_REASONS = frozenset(
    (
        *("bot", "spam", "spammer", "duplicate", "test", "pilot", "preview", "outlier"),
        *("speeder", "careless", "inattentive", "incomplete", "unfinished", "rejected"),
    )
)
#: Remarks that may not mean "leave it out". "No consent" is a reason; "no, it is fine" is not.
_DOUBT = re.compile(
    r"\?|^no\s*[,;:(-]|^(keep|kept|include|included|ok)\b"
    r"|\b(maybe|perhaps|possibly|unsure|not sure|unknown|unclear|undecided|pending|tbd)\b"
)
_WORD = re.compile(r"[^\W\d_]{3}|[^\W\x00-\u2e7f]{2}")  # Two characters make a word in Chinese.

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)
_MINUS_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")


def is_blank(cell: str) -> bool:
    return folded(cell) in _BLANKS


def yes_or_no(cell: str) -> bool | None:
    """None for a cell that is neither, or blank."""
    word = " ".join(folded(cell).split())
    if word in _YES or word in _NO:
        return word in _YES
    number = as_whole_number(word)
    return bool(number) if number in (0, 1) else None


def has_yes_or_no(cells: Iterable[str]) -> bool:
    return any(yes_or_no(cell) is not None for cell in set(cells))


def exclusion_reason(cell: str, in_yes_no_column: bool, place: str) -> str:
    """Why a cell of `excluded` leaves its row out, or "" where the row counts.

    Among cells that say yes or no, an unknown word may be a misspelling of either.
    """
    if is_blank(cell):
        return ""
    if (is_excluded := yes_or_no(cell)) is not None:
        return cell if is_excluded else ""
    text = folded(cell)
    is_stray_word = in_yes_no_column and text.isalpha() and text not in _ONE_WORD_REASONS
    is_unclear = is_stray_word or _DOUBT.search(text) or not _WORD.search(text)
    if is_unclear and not text.startswith("yes:"):
        raise EmpathyError(
            f"{place}: excluded is {cell!r}, which is neither yes nor no; write yes, no, or a "
            "reason as 'yes: REASON'"
        )
    return cell


def as_score(cell: str, scale: tuple[int, int]) -> float | None:
    """The number in a cell, on the scale or not. None if it is none, or could be two."""
    text = unicodedata.normalize("NFKC", cell).strip().translate(_MINUS_SIGNS)
    if not _NUMBER.fullmatch(text):
        return None
    if _THOUSANDS.fullmatch(text):
        # 3,667 is a mean with a decimal comma, unless the scale has room for 3667.
        thousands = int(text.replace(",", ""))
        if thousands % 1000 == 0 or scale[0] <= thousands <= scale[1]:
            return None
    return float(text.replace(",", "."))
