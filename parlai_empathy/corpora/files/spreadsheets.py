"""CSV in which people's text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from parlai_empathy.files import write_text

#: What starts a formula, in ASCII and in full width, as the inside of a character class.
FORMULA_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
#: A spreadsheet that expects one of these between cells, and not a comma, ignores the quote
#: marks of all but the first column. It starts a cell after each, and after each line break.
OTHER_SEPARATORS = ";\t|"

# Apostrophes that were there already are matched too, so that the escape can be undone.
_FORMULA = re.compile(rf"'*(\s*[{FORMULA_SIGNS}]|[\t\r])")
_CELL_START = rf"(?<=[{OTHER_SEPARATORS}\r\n])"
_FORMULA_AHEAD = rf"""(?=(?:['"]|[^\S\t\r\n])*+[{FORMULA_SIGNS}])"""
_INNER_FORMULA = re.compile(_CELL_START + _FORMULA_AHEAD)
_INNER_ESCAPE = re.compile(f"{_CELL_START}'{_FORMULA_AHEAD}")


def escape_cell(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could take a formula to start."""
    escaped = _INNER_FORMULA.sub("'", text)
    return f"'{escaped}" if _FORMULA.match(text) else escaped


def unescape_cell(text: str) -> str:
    if "'" not in text:
        return text
    text = _INNER_ESCAPE.sub("", text)
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    stream = io.StringIO()
    # Quoted throughout, for spreadsheets that split on commas and semicolons alike.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    for row in (columns, *rows):
        writer.writerow([escape_cell(cell) if isinstance(cell, str) else cell for cell in row])
    return stream.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Without the byte order mark, Excel reads UTF-8 in the local code page.
    write_text(path, "\ufeff" + csv_text(columns, rows))
