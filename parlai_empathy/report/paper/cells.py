"""From each member's figures to a table's cells: means over seeds, the best, and the marks."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from parlai_empathy.core.display import NO_WIDTH_NOTE
from parlai_empathy.core.intervals import ALPHA, Estimate, holm
from parlai_empathy.errors import EmpathyError, listed
from parlai_empathy.report.paper.choices import Choices, Members
from parlai_empathy.report.paper.table import HIGHER, LOWER, Cell, Heading, Row, Test


@dataclass(frozen=True)
class Measured:
    #: By member, then by key, as they are to be printed.
    figures: Mapping[str, Mapping[str, Estimate]]
    #: By (key, member, other member), in either order of the two. No p is corrected yet.
    tests: Mapping[tuple[str, str, str], Test] = field(default_factory=dict)

    def test(self, key: str, member: str, other: str) -> Test | None:
        if backwards := self.tests.get((key, other, member)):
            return Test(-backwards.gap, backwards.p)
        return self.tests.get((key, member, other))


def system_rows(
    members: Members,
    headings: Sequence[Heading],
    measured: Measured,
    baseline: str | None,
    choices: Choices,
) -> list[Row]:
    """Give a row for each system, with the best of each column and the corrected tests."""
    if baseline and len(members) < 2:
        raise EmpathyError(f"--baseline {baseline}: there is no other row to test against it")
    columns = []
    for heading in headings:
        cells = []
        for name, of_row in members.items():
            cell = _mean(name, of_row, heading.key, measured, choices.has_intervals)
            if cell and baseline and name != baseline:
                pairs = [(member, other) for member in of_row for other in members[baseline]]
                tests = [measured.test(heading.key, *pair) for pair in pairs]
                cell = replace(cell, test=_weakest(tests))
            cells.append(cell)
        columns.append(with_best(cells, heading.direction, choices.decimals))
    return corrected([Row([name], cells) for name, *cells in zip(members, *columns, strict=True)])


def _mean(
    name: str, members: Sequence[str], key: str, measured: Measured, has_intervals: bool
) -> Cell | None:
    lacking = [member for member in members if key not in measured.figures[member]]
    if len(lacking) == len(members):
        return None
    if lacking:
        raise EmpathyError(f"{lacking[0]}: has no {key}, and the rest of the row {name} have")
    first, *others = (measured.figures[member][key] for member in members)
    if others:
        values = [figure.value for figure in (first, *others)]
        return Cell(statistics.fmean(values), statistics.stdev(values))
    if has_intervals and first.low is not None and first.high is not None:
        return Cell(first.value, interval=(first.low, first.high))
    return Cell(first.value)


def _weakest(tests: Sequence[Test | None]) -> Test | None:
    """Claim a difference only if every pair of seeds shows it: an intersection-union test.

    Its p is the largest of the pairs', and needs no correction for their number.
    """
    made = [test for test in tests if test]
    if len(made) < len(tests):
        return None
    is_one_way = all(test.gap > 0 for test in made) or all(test.gap < 0 for test in made)
    gap = statistics.fmean(test.gap for test in made)
    return Test(gap, max(test.p for test in made) if is_one_way else 1.0)


def with_best(cells: Sequence[Cell | None], direction: int, decimals: int) -> list[Cell | None]:
    """Mark the best. Figures that print alike are tied, and if all are, none is the best."""
    printed = [direction * round(cell.value, decimals) if cell else None for cell in cells]
    distinct = {value for value in printed if value is not None}
    if len(distinct) < 2:
        return list(cells)
    return [
        cell and replace(cell, is_best=value == max(distinct))
        for cell, value in zip(cells, printed, strict=True)
    ]


def corrected(rows: Sequence[Row]) -> list[Row]:
    """Apply Holm's correction over the tests that the table shows, and no others."""
    p_values = iter(holm([test.p for test in tests_in(rows)]))

    def with_p(cell: Cell | None) -> Cell | None:
        return replace(cell, p_corrected=next(p_values)) if cell and cell.test else cell

    return [Row(row.labels, list(map(with_p, row.cells))) for row in rows]


def tests_in(rows: Sequence[Row]) -> list[Test]:
    return [cell.test for row in rows for cell in row.cells if cell and cell.test]


def level(rows: Sequence[Row]) -> str:
    count = len(tests_in(rows))
    holm_note = f", after Holm's correction for {count} tests" if count > 1 else ""
    return f"at the {ALPHA:.0%} level{holm_note}"


def legend(
    members: Members, headings: Sequence[Heading], rows: Sequence[Row], baseline: str | None
) -> Iterator[str]:
    """Explain each sign that `system_rows` used."""
    cells = [cell for row in rows for cell in row.cells if cell]
    if any(cell.is_best for cell in cells):
        yield "Bold: the best in its column."
    if any(cell.interval for cell in cells):
        yield "In brackets: 95% intervals."
    if any(cell.interval and cell.interval[0] == cell.interval[1] for cell in cells):
        yield NO_WIDTH_NOTE
    if seeded := [f"{len(runs)} runs of {name}" for name, runs in members.items() if runs[1:]]:
        yield f"±: the standard deviation around the mean of {listed(seeded)}."
    if not baseline:
        return
    if not tests_in(rows):
        raise EmpathyError(f"--baseline {baseline}: no column can be tested against it")
    every = " A mark holds for every pair of runs." if seeded else ""
    marks = f"higher ({HIGHER}) or lower ({LOWER})"
    yield f"Significantly {marks} than {baseline}, {level(rows)}.{every}"
    if left_out := untested(headings, rows, baseline):
        yield f"Not tested: {left_out}."


def untested(headings: Sequence[Heading], rows: Sequence[Row], baseline: str) -> str:
    """Name the figures that have no test, as their lack of a mark says nothing."""
    others = [row for row in rows if row.labels[0] != baseline]
    [base] = (row for row in rows if row.labels[0] == baseline)
    parts = []
    for place, heading in enumerate(headings):
        shown = {row.labels[0]: cell for row in others if (cell := row.cells[place])}
        names = [name for name, cell in shown.items() if not cell.test]
        if shown and not base.cells[place]:
            parts.append(f"{heading.text}, which {baseline} lacks")
        elif len(names) == len(shown):
            parts.append(heading.text)
        elif names:
            parts.append(f"{heading.text} of {listed(names)}")
    return "; ".join(parts)
