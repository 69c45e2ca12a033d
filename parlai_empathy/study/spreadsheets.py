"""CSV in which people's text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from parlai_empathy.files import write_text

# Apostrophes that were there already are matched too, so that the escape can be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


def escape_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    stream = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits on ";" could start a cell mid-text.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([escape_cell(c) if isinstance(c, str) else c for c in row] for row in rows)
    return stream.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Without the byte order mark, Excel reads UTF-8 in the local code page.
    write_text(path, "\ufeff" + csv_text(columns, rows))
