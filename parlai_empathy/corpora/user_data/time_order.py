"""Tell from a log's own times that its messages are not in the order in which they were sent."""

import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.errors import EmpathyError, printable

TIME_COLUMNS = (
    *("timestamp", "time_stamp", "ts", "created_at", "createdat", "created", "create_time"),
    *("sent_at", "sentat", "datetime", "date_time", "time", "date"),
)
TIME_REMEDY = "sort the rows oldest first, or number them in a column turn"

_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
#: As spreadsheets write them. A column may fit several, as 01/02/2026 does.
_DAYS = ("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d")
_LAYOUTS = (*(f"{day} {clock}" for day in (*_DAYS, "%Y-%m-%d") for clock in _CLOCKS), *_DAYS)
_HALF_A_DAY = 12 * 3600
#: In a column called `time`, a smaller number is more likely a duration than a moment.
_LEAST_EPOCH = 1e8
_log = logging.getLogger(__name__)

#: A message's line in the file, and its fields.
Stamped = tuple[int, Mapping[str, Any]]


def check_time_order(
    path: Path, conversations: Sequence[Sequence[Stamped]], remedy: str, may_refuse: bool = True
) -> None:
    """Refuse a log that is mostly out of order. A few such messages, as clocks cause, only warn."""
    first = next((fields for messages in conversations for _, fields in messages), {})
    if not (keys := _time_keys(first)):
        return
    stamps = [
        [(line, stamp) for line, fields in messages if (stamp := _stamp(fields, keys))]
        for messages in conversations
    ]
    stamps = [timed for timed in stamps if len({stamp for _, stamp in timed}) > 1]
    if not (lines := _lines_out_of_order(stamps, column_name(keys[0]))):
        return
    message = (
        f"{path}, line {min(lines)}: {' and '.join(keys)} runs backwards in {len(lines):,} of "
        f"{len(stamps):,} conversations"
    )
    if may_refuse and 2 * len(lines) >= len(stamps):
        raise EmpathyError(f"{message}; {remedy}")
    _log.warning(printable(f"{message}. They are read in the order given; to change it, {remedy}."))


def _time_keys(fields: Mapping[str, Any]) -> list[str]:
    keys = {column_name(key): key for key in fields}
    name = next((name for name in TIME_COLUMNS if name in keys), None)
    if name == "time" and "date" in keys:
        return [keys["date"], keys["time"]]
    return [keys[name]] if name else []


def _stamp(fields: Mapping[str, Any], keys: Sequence[str]) -> str:
    parts = [fields.get(key) for key in keys]
    if any(part is None or part != part for part in parts):  # pandas has NaN for an empty cell.
        return ""
    return " ".join(" ".join(map(str, parts)).replace(", ", " ").split())


def _lines_out_of_order(stamps: Sequence[Sequence[tuple[int, str]]], column: str) -> list[int]:
    """Read the times in each way that fits them all, and give the fewest faults."""

    def number(stamp: str) -> float:
        if column == "time" and float(stamp) < _LEAST_EPOCH:
            raise ValueError(stamp)
        return float(stamp)

    readings: list[tuple[Callable[[str], float], bool]] = [(number, False), (_iso_seconds, False)]
    readings += [(_reader(layout), layout in _CLOCKS) for layout in (*_LAYOUTS, *_CLOCKS)]
    faults = []
    for seconds, is_clock in readings:
        try:
            lines = [_first_fault(timed, seconds, is_clock) for timed in stamps]
        except ValueError:
            continue
        faults.append([line for line in lines if line is not None])
        if not faults[-1]:
            break
    return min(faults, key=len, default=[])


def _first_fault(
    timed: Sequence[tuple[int, str]], seconds: Callable[[str], float], is_clock: bool
) -> int | None:
    """Give the line of the first message that is older than the one before it."""
    for (_, before), (line, after) in pairwise([(line, seconds(stamp)) for line, stamp in timed]):
        # With no date, 00:01 after 23:59 is the next day.
        if after < before and not (is_clock and before - after > _HALF_A_DAY):
            return line
    return None


def _iso_seconds(stamp: str) -> float:
    moment = datetime.fromisoformat(stamp.removesuffix(" UTC"))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _reader(layout: str) -> Callable[[str], float]:
    return lambda stamp: datetime.strptime(stamp, layout).replace(tzinfo=UTC).timestamp()
