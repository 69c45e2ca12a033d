"""Rows of other people's figures: those that a task knows, and those that an author quotes."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import Column
from parlai_empathy.errors import EmpathyError
from parlai_empathy.report.paper.choices import Choices, check_key
from parlai_empathy.report.paper.table import Cell, Heading, Row
from parlai_empathy.report.tables import published_for

_SOURCE = "source"
_UNNAMED_SOURCE = "quoted by the authors of this table."
#: Every published figure is its authors' own, so it stands under a supplied column as well.
_SUPPLIED = re.compile(r" \(supplied\)|, supplied")
#: A quoted figure looks to be on another scale if it is `_FAR` times from every measured one,
#: and a factor of 100 brings it within `_NEAR` times of one.
_FAR, _NEAR = 20, 5


@dataclass(frozen=True)
class Published:
    row: Row
    #: Whose figures they are, with a full stop.
    source: str


def of_task(
    choices: Choices, signature: Mapping[str, Any], columns: Mapping[str, Column]
) -> list[Published]:
    """Give the rows that `--published` asks for."""
    if choices.published is None:
        return []
    if not (grid := published_for(signature)):
        raise EmpathyError(
            "--published: none are known for this task, split and language; --quote adds a row"
        )
    known = {}
    for name, *figures in grid.rows:
        by_heading = dict(zip(grid.columns[1:], figures, strict=True))
        chosen = [by_heading.get(_SUPPLIED.sub("", column.heading)) for column in columns.values()]
        cells = [Cell(figure.value) if isinstance(figure, Estimate) else None for figure in chosen]
        if any(cells):
            known[str(name).removesuffix(" (published)")] = cells
    if not known:
        raise EmpathyError(f"--published: has only the columns {'; '.join(grid.columns[1:])}")
    names = []
    for start in choices.published or [""]:
        if not (matching := [name for name in known if name.startswith(start)]):
            raise EmpathyError(f"--published {start}: no such row; choose from {'; '.join(known)}")
        names += matching
    return [Published(Row([name], known[name]), grid.note) for name in dict.fromkeys(names)]


def quoted(choices: Choices, keys: Sequence[str]) -> list[Published]:
    """Give the rows that `--quote` adds."""
    return [_quote(name, entries, keys) for name, *entries in choices.quoted]


def _quote(name: str, entries: Sequence[str], keys: Sequence[str]) -> Published:
    cells: dict[str, Cell] = {}
    sources = []
    for entry in entries:
        start, _, rest = entry.partition("=")
        is_figure = start in keys and math.isfinite(_number(rest))
        if start == _SOURCE and not is_figure:
            sources.append(rest.strip())
            continue
        key, _, text = entry.rpartition("=")
        place = f"--quote {name} {entry}"
        if not math.isfinite(figure := _number(text)):
            raise EmpathyError(
                f"{place}: write KEY=FIGURE, with a plain number such as 2.76; or {_SOURCE}=TEXT"
            )
        check_key(place, key, keys)
        if key in cells:
            raise EmpathyError(f"{place}: {key} is given twice")
        cells[key] = Cell(figure)
    if not cells:
        raise EmpathyError(f"--quote {name}: give the row's name, then KEY=FIGURE")
    if sources[1:] or not all(sources):
        raise EmpathyError(f"--quote {name}: give one {_SOURCE}=TEXT; a row has one source")
    source = f"{sources[0].removesuffix('.')}." if sources else _UNNAMED_SOURCE
    return Published(Row([name], [cells.get(key) for key in keys]), source)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def source_notes(rows: Sequence[Published]) -> Iterator[str]:
    """Credit each row to its own source."""
    names = defaultdict(list)
    for published in rows:
        names[published.source].append(published.row.labels[0])
    for source, of_source in names.items():
        # Names such as "MIME, beam" have commas of their own.
        whose = f" of {' and '.join(of_source)}" if len(names) > 1 else ""
        yield f"Published figures{whose}: {source}"


def scale_warnings(
    quotes: Sequence[Published],
    headings: Sequence[Heading],
    rows: Sequence[Row],
    shares: Collection[str] = (),
) -> Iterator[str]:
    """Point out a share among percentages, or the reverse. `shares` are printed times 100."""
    for place, heading in enumerate(headings):
        measured = [cell.value for row in rows if (cell := row.cells[place]) and cell.value > 0]
        for quote in quotes:
            if not (measured and (cell := quote.row.cells[place]) and cell.value > 0):
                continue
            if meant := _on_scale_of(measured, cell.value, heading.key in shares):
                yield (
                    f"--quote {quote.row.labels[0]} {heading.key}={cell.value:g} looks to be on "
                    f"another scale than its column, which has {measured[0]:.2f}; did you mean "
                    f"{meant:g}?"
                )


def _on_scale_of(measured: Sequence[float], figure: float, is_share: bool) -> float | None:
    def distance(value: float) -> float:
        return min(max(value / other, other / value) for other in measured)

    if is_share and figure <= 1 < min(measured):
        return figure * 100
    rescaled = min(figure * 100, figure / 100, key=distance)
    return rescaled if distance(figure) >= _FAR and distance(rescaled) <= _NEAR else None
