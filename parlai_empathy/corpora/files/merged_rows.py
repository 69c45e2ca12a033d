"""Mend a copy of ED that went through a default CSV reader, as the Hugging Face export did.

ED's files are unquoted. Such a reader takes a field's opening `"` for quoting, and swallows all
up to the next one: further fields, candidates and whole rows. The raw text is still in the cell.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.tables import Row
from parlai_empathy.errors import EmpathyError

_COLUMNS = (
    *("conv_id", "utterance_idx", "context", "prompt"),
    *("speaker_idx", "utterance", "selfeval", "tags"),
)
_THROUGH_UTTERANCE = _COLUMNS.index("utterance") + 1
#: The start of another row, or the `selfeval` field.
_SWALLOWED = re.compile(r"\nhit:\d+_conv:\d+,\d+,|,\d\|\d\|\d_\d\|\d\|\d,")

_log = logging.getLogger(__name__)


def mended(path: Path, rows: list[Row]) -> list[Row]:
    first = next((row for row in rows if _SWALLOWED.search("\0".join(row.cells.values()))), None)
    if first is None:
        return rows
    # Once `_comma_` has been replaced, a comma no longer shows where a field ended.
    is_raw = any("_comma_" in cell for row in rows for cell in row.cells.values())
    if not is_raw or not first.cells.keys() >= set(_COLUMNS):
        raise EmpathyError(
            f"{path}, line {first.line}: a CSV reader has merged several fields or rows into one "
            "cell; use the official files, or read them again with quoting=csv.QUOTE_NONE"
        )
    split = [part for row in rows for part in _split(row)]
    lost = set(_incomplete(split))
    _log.warning(
        f"{path}, line {first.line}: a CSV reader has merged rows, as in the Hugging Face export. "
        "They were split again, but it lost quote marks and candidates, so the hash is not the "
        f"official files' and figures differ a little. Conversations beyond repair: {len(lost)}."
    )
    return [row for row in split if row.cells["conv_id"] not in lost]


def _split(row: Row) -> Iterator[Row]:
    for line in ",".join(row.cells.get(name, "") for name in _COLUMNS).split("\n"):
        fields = line.split(",")[:_THROUGH_UTTERANCE]
        yield Row(row.line, dict(zip(_COLUMNS, fields, strict=False)))


def _incomplete(rows: list[Row]) -> Iterator[str]:
    """What the reader pushed past the last column is gone."""
    turns: dict[str, list[int]] = {}
    for row in rows:
        turn = as_whole_number(row.cells["utterance_idx"]) if "utterance" in row.cells else None
        turns.setdefault(row.cells["conv_id"], []).append(turn or 0)
    for conv_id, numbers in turns.items():
        if sorted(numbers) != list(range(1, len(numbers) + 1)):
            yield conv_id
