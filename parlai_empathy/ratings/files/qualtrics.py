"""Qualtrics' exports: the rows under the header that are no responses, and responses to skip.

The header is followed by a row of labels, and then usually by a row of import ids. In the
legacy layout the first columns are headed V1 to V10, and only their labels name them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from parlai_empathy.corpora.files.cells import as_whole_number, folded
from parlai_empathy.corpora.files.tables import Row, column_name
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.rating_cells import is_blank, yes_or_no

#: The columns that say whether a response counts.
SCREENING_COLUMNS = ("status", "distributionchannel", "finished")

_LABELS = {
    "responseid": "response_id",
    "startdate": "start_date",
    "enddate": "end_date",
    "recordeddate": "recorded_date",
    "status": "response_type",
    "distributionchannel": "distribution_channel",
    "v1": "responseid",
}
_IMPORT_ID = re.compile(r"""\s*\{\s*["']ImportId["']""")
_LEGACY_HEADING = re.compile(r"v([1-9]|10)")
#: `Status` in an export of numeric values. An export of choice text has words such as these.
_STATUS_CODES = {1: "preview", 17: "preview", 9: "preview", 2: "test", 8: "spam", 12: "spam"}
_STATUS_WORD = re.compile(r"\b(preview|test|spam)\b")


def is_export(rows: Sequence[Row]) -> bool:
    """Whether Qualtrics wrote the table, even if its user has deleted the extra header rows."""
    if rows[0].cells.get("responseid", "").startswith("R_"):
        return True
    return any(_is_labels(row) or _is_import_ids(row) for row in rows[:2])


def responses(rows: Sequence[Row]) -> list[Row]:
    """The rows without those of the header, which exports that were joined have several times."""
    names = {}
    if _is_labels(rows[0]):
        legacy = filter(_LEGACY_HEADING.fullmatch, rows[0].cells) if "v1" in rows[0].cells else ()
        names = {heading: column_name(rows[0].cells[heading]) for heading in legacy}
    # An export may leave out every column by whose label the row of labels is known.
    start = 1 if len(rows) > 1 and _is_import_ids(rows[1]) else 0
    return [
        replace(row, cells={names.get(name, name): cell for name, cell in row.cells.items()})
        for row in rows[start:]
        if not _is_labels(row) and not _is_import_ids(row)
    ]


def exclusion_reason(row: Row, place: str) -> str:
    """Why the response does not count, or "" where it does."""
    status, channel, finished = (row.cells.get(name, "") for name in SCREENING_COLUMNS)
    code = as_whole_number(status)
    words = status if code is None else _STATUS_CODES.get(code, "")
    if kind := _STATUS_WORD.search(folded(f"{words} {channel}")):
        return f"Qualtrics: {kind[0]} response"
    if is_blank(finished):
        return ""
    if (is_finished := yes_or_no(finished)) is None:
        raise EmpathyError(f"{place}: Finished is {finished!r}; write True or False")
    return "" if is_finished else "Qualtrics: unfinished response"


def _is_labels(row: Row) -> bool:
    return any(column_name(row.cells.get(name, "")) == label for name, label in _LABELS.items())


def _is_import_ids(row: Row) -> bool:
    return any(_IMPORT_ID.match(cell) for cell in row.cells.values())
