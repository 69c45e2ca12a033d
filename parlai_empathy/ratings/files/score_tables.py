"""Read a table of a model's scores, which may be on any scale and have blanks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from parlai_empathy.corpora.files.cells import identifier
from parlai_empathy.corpora.files.spreadsheets import unescape_cell
from parlai_empathy.corpora.files.tables import (
    KEYED_SUFFIXES,
    Row,
    column_name,
    possible_headers,
    read_table,
)
from parlai_empathy.corpora.files.textfiles import first_lines, plain_suffix
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.rating_cells import as_score, is_blank
from parlai_empathy.ratings.rating_set import Preference, RatedText, Rating, RatingSet, Unit

#: The aspect of scores that name none, and so stand for every aspect.
ANY_ASPECT = "overall"
#: By (aspect, system or "A v B"), then by item. None where the model gave no score.
Scores = dict[tuple[str, str], dict[str, float | None]]

_HEADER_LINES = 20
_ANY_SCALE = (-(10**15), 10**15)
#: A number whose comma cannot part thousands, and so shows what the others' commas are.
_DECIMAL_COMMA = re.compile(r"\s*[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))\s*")

#: (aspect, system, item, cell, place)
_Cell = tuple[str, str, str, str, str]


def read_score_table(path: Path, rated: RatingSet) -> tuple[Scores, dict[Unit, RatedText]]:
    """Give the scores, and the replies if the table has them.

    `rated` has the systems and aspects that a column may be named for.
    """
    rows, item_column = _rows(path)
    cells = list(_cells(path, rows, item_column, rated))
    has_decimal_commas = any(_DECIMAL_COMMA.fullmatch(cell) for *_, cell, _ in cells)
    scores: Scores = defaultdict(dict)
    for aspect, system, item, cell, place in cells:
        if not (item and system):
            raise EmpathyError(f"{place}: no {'system' if item else item_column}")
        if item in scores[aspect, system]:
            raise EmpathyError(f"{place}: a second score for {system} on {item}")
        score = as_score(cell.replace(",", ".") if has_decimal_commas else cell, _ANY_SCALE)
        if score is None and not is_blank(cell):
            raise EmpathyError(f"{place}: {cell.strip()[:30]!r} is not a plain number")
        scores[aspect, system][item] = score
    texts = {
        (_name(row, item_column), _name(row, "system")): RatedText((), _name(row, "reply"))
        for row in rows
        if row.cells.get("reply") and "system" in row.cells
    }
    return scores, texts


def _rows(path: Path) -> tuple[list[Row], str]:
    if plain_suffix(path) in KEYED_SUFFIXES:
        headers = [list(row.cells) for row in read_table(path, ())[:1]]
    else:
        headers = list(possible_headers(first_lines(path, _HEADER_LINES)))
    names = {name for header in headers for name in header}
    item_column = "id" if "id" in names and "item" not in names else "item"
    rows = read_table(path, [item_column])
    if not rows:
        raise EmpathyError(f"{path}: has a header but no rows")
    return rows, item_column


def _name(row: Row, column: str) -> str:
    return unescape_cell(row.cells.get(column, "")).strip()


def _cells(path: Path, rows: Sequence[Row], item_column: str, rated: RatingSet) -> Iterator[_Cell]:
    answers: list[Rating | Preference] = [*rated.ratings, *rated.preferences]
    aspects = dict.fromkeys(answer.aspect for answer in answers)
    sides = (name for p in rated.preferences for name in (p.system_a, p.system_b))
    systems = dict.fromkeys([*(rating.system for rating in rated.ratings), *sides])
    header = rows[0].cells
    has_systems = "system" in header
    named = [name for name in (aspects if has_systems else systems) if column_name(name) in header]
    if not named and not (has_systems and "score" in header):
        raise EmpathyError(
            f"{path}: expected the columns system and score, or a column for each of "
            f"{', '.join(aspects if has_systems else systems)}"
        )
    for row in rows:
        place = f"{path}, line {row.line}"
        item, system = identifier(_name(row, item_column), place), _name(row, "system")
        aspect = column_name(_name(row, "aspect")) or ANY_ASPECT
        if not named:
            yield aspect, system, item, _name(row, "score"), place
        for name in named:
            subject = (name, system) if has_systems else (aspect, name)
            yield *subject, item, _name(row, column_name(name)), place
