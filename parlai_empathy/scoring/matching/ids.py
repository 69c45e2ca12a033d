"""Match rows to examples by the column that holds their ids, whatever it is called."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.reading.columns import (
    INDEX_COLUMNS,
    is_id_like,
    is_input,
    names_an_example,
    shown,
)
from parlai_empathy.scoring.reading.records import FRAME_INDEX
from parlai_empathy.scoring.reading.rows import Row, columns_of

OTHER_DATA = "for other data give --task, --datatype or --references"

BY_ORDER = "give --by-order if the rows are in the examples' order"
#: pandas and lm-evaluation-harness fill these with places in a list, not with ids.
_POSITION_COLUMNS = (*INDEX_COLUMNS, "doc_id")
_TURN_ID = ("conv_id", "turn")
_TURN_COLUMN = re.compile(r"(?:turn|utterance|utt)_?(?:id|idx|index|no|num|number)?")
_MAX_DIGITS = 18
_ONE_NUMBER = re.compile(rf"(\D*)(\d{{1,{_MAX_DIGITS}}})(\D*)", re.ASCII)


@dataclass(frozen=True)
class Reading:
    #: For each row, its example's place in the benchmark.
    places: Sequence[int]
    #: It completes "Rows were matched by".
    method: str
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class _Join:
    """Columns of the replies, set against values that tell the examples apart."""

    columns: tuple[str, ...]
    values: Sequence[str]
    places: Mapping[str, int]

    @property
    def name(self) -> str:
        return " and ".join(map(shown, self.columns))

    @property
    def is_whole(self) -> bool:
        return all(value in self.places for value in self.values)


class IdMatcher:
    def __init__(
        self, rows: Sequence[Row], benchmark: Benchmark, path: Path, named: str | None = None
    ) -> None:
        self._rows, self._benchmark, self._path, self._named = rows, benchmark, path, named
        self._columns = columns_of(rows)
        if named is not None:
            self._columns = {named: self._columns.get(named, [""] * len(rows))}

    def by_ids(self) -> Reading | None:
        """Match by values that the benchmark has too, and refuse ids that disagree."""
        possible = list(self._joins())
        joins = sorted(filter(self._is_meant, possible), key=lambda join: not join.is_whole)
        joins = joins or [join for join in possible if join.columns == _TURN_ID]
        # An index may have been numbered afresh, so any other id goes before it.
        joins = [join for join in joins if join.columns[0] not in INDEX_COLUMNS] or joins
        if not joins:
            return None
        first, *others = joins
        places = self._places(first)
        for other in others:
            self._check_agreement(first, places, other)
        if self._named is None and self._may_be_other_places(first, places):
            raise EmpathyError(
                f"{self._path}: {first.name} may be ids or may only count the rows, and the two "
                f"readings differ; name it with --id-column {first.columns[0] or 'index'}, "
                f"or {BY_ORDER}"
            )
        return Reading(places, first.name, [name for join in joins for name in join.columns])

    def by_row_numbers(self) -> Reading | None:
        """Match by a column that numbers the examples from 0 or 1. None if order may decide."""
        columns = [name for name in self._columns if self._named is not None or self._is_id(name)]
        readings = [reading for name in columns if (reading := self._numbered(name))]
        reordering = [r for r in readings if list(r.places) != sorted(r.places)]
        if len({tuple(reading.places) for reading in reordering}) > 1:
            raise EmpathyError(
                f"{self._path}: {reordering[0].method} and {reordering[1].method} differ; "
                "name one with --id-column"
            )
        return next(iter(reordering or readings), None)

    def _may_be_other_places(self, join: _Join, places: Sequence[int]) -> bool:
        """Whether numbers that are ids could be places in a list, and so mean other examples."""
        column = join.columns[0]
        if column not in _POSITION_COLUMNS or not _are_numbers(join.values):
            return False
        numbers = list(map(int, join.values))
        if column in self._benchmark.columns and numbers != list(range(len(numbers))):
            return False
        return max(numbers) < len(self._benchmark.ids) and numbers != list(places)

    def _error(self, number: int, cause: str) -> EmpathyError:
        return EmpathyError(f"{self._path}, {self._rows[number].place}: {cause}")

    def _joins(self) -> Iterator[_Join]:
        """Those by names that both sides have come first."""
        benchmark, columns = self._benchmark, self._columns
        shared = [name for name in columns if name in benchmark.columns]
        for name in shared:
            if is_id_like(name) or is_input(name) or self._named is not None:
                yield _Join((name,), columns[name], _places_of(benchmark.columns[name]))
        parts = tuple(name for name in shared if is_id_like(name) and not names_an_example(name))
        if len(parts) > 1 and set(parts) != set(_TURN_ID):
            wanted = _joined([benchmark.columns[name] for name in parts])
            yield _Join(parts, _joined([columns[name] for name in parts]), _places_of(wanted))
        by_turn = _places_of([f"{e.conv_id}#{e.turn}" for e in benchmark.examples])
        conv_ids = {example.conv_id for example in benchmark.examples}
        for turn in filter(_TURN_COLUMN.fullmatch, columns):
            for name, values in columns.items():
                is_declared = (name, turn) == _TURN_ID
                if name != turn and (is_declared or (values[0] in conv_ids and turn not in shared)):
                    yield _Join((name, turn), _joined([values, columns[turn]]), by_turn)
        has_shared_ids = any(
            names_an_example(name) and name not in INDEX_COLUMNS for name in shared
        )
        by_id = _places_of(benchmark.ids)
        for name, values in columns.items():
            # Small numbers equal some ids by chance, so they need a name that says so.
            may_be_number = self._named is not None or (
                names_an_example(name) and not has_shared_ids
            )
            if name not in shared and (may_be_number or not _are_numbers(values)):
                yield _Join((name,), values, by_id)

    def _is_meant(self, join: _Join) -> bool:
        """Whether these are the ids, so that a value that is no example's is a fault."""
        hits = sum(value in join.places for value in join.values)
        name = join.columns[0]
        if _are_numbers(join.values):
            is_unique = len(set(join.values)) == len(join.values)
            return join.is_whole and (is_unique or self._is_id(name))
        if join.columns == _TURN_ID or names_an_example(name) or self._named is not None:
            return hits > 0
        return join.is_whole or (not is_input(name) and 2 * hits > len(join.values))

    def _is_id(self, column: str) -> bool:
        """A constant, such as the number of a sample, names no example."""
        values = self._columns[column]
        return (
            names_an_example(column) and any(values) and (len(set(values)) > 1 or len(values) == 1)
        )

    def _places(self, join: _Join) -> list[int]:
        for number, value in enumerate(join.values):
            if value not in join.places:
                raise self._unknown(number, join.columns, value)
        return [join.places[value] for value in join.values]

    def _unknown(
        self, number: int, columns: Sequence[str], value: str, hint: str = ""
    ) -> EmpathyError:
        if not value:
            return self._error(number, "no id, though other rows have one")
        conv_id, _, turn = value.rpartition("#")
        name = f"turn {turn} of {conv_id}" if len(columns) > 1 else f"the id {value[:60]!r}"
        return self._error(
            number,
            f"{name} is not in {self._benchmark.title}, whose ids are like "
            f"{self._benchmark.ids[0]}; {OTHER_DATA}{hint}",
        )

    def _check_agreement(self, first: _Join, places: Sequence[int], other: _Join) -> None:
        for number, (place, value) in enumerate(zip(places, other.values, strict=True)):
            if value and other.places.get(value) != place:
                raise self._error(
                    number,
                    f"misaligned: {first.name} and {other.name} name different examples; "
                    "name the right one with --id-column",
                )

    def _numbered(self, column: str) -> Reading | None:
        values, is_named = self._columns[column], self._named is not None
        numbers = _numbers_in(values)
        may_count_rows = is_named or (_are_numbers(values) and column != FRAME_INDEX)
        if not (numbers and may_count_rows and _is_numbering(numbers, len(self._benchmark.ids))):
            self._check_strange_ids(column, numbers)
            return None
        if not is_named:
            self._check_benchmark_order(column)
        start = min(numbers)
        places = [number - start for number in numbers]
        return Reading(places, f"the row numbers in {shown(column)}", [column])

    def _check_strange_ids(self, column: str, numbers: Sequence[int] | None) -> None:
        """Refuse ids that name no example, unless they leave no doubt of the rows' order."""
        benchmark, values = self._benchmark, self._columns[column]
        size = len(benchmark.ids)
        if self._named is not None:
            raise EmpathyError(
                f"{self._path}: {shown(column)} holds neither the ids of {benchmark.title}, "
                f"such as {benchmark.ids[0]}, nor each of its {size:,} row numbers once"
            )
        is_rising = numbers is not None and list(numbers) == sorted(set(numbers))
        if is_rising and _are_numbers(values) and (column in INDEX_COLUMNS or len(values) != size):
            counts_from_start = _is_numbering(numbers or (), len(values))
            if len(values) == size or counts_from_start:
                return  # Too few or too many rows are refused by their count.
        # A batch of requests comes back in any order.
        is_unordered = not is_rising and (numbers is not None or column == "custom_id")
        may_be_row_numbers = column == FRAME_INDEX or (column != "id" and not benchmark.id_column)
        if is_unordered and may_be_row_numbers:
            raise EmpathyError(
                f"{self._path}: {shown(column)} is out of order, and {benchmark.title} has no "
                f"such ids; give --id-column {_flag_value(column)} if it numbers all {size:,} "
                f"examples from 0 or 1, or {BY_ORDER}"
            )
        if column == "id" or benchmark.id_column or len(values) != size:
            known = set(benchmark.ids)
            number = next((n for n, value in enumerate(values) if value not in known), 0)
            raise self._unknown(number, [column], values[number], f", or {BY_ORDER}")

    def _check_benchmark_order(self, column: str) -> None:
        """Row numbers could also stand for the references' own numbers, less or plus one."""
        ids = self._benchmark.ids
        numbers = _numbers_in(ids) if self._benchmark.id_column else None
        if numbers and _is_numbering(numbers, len(ids)) and numbers != sorted(numbers):
            raise EmpathyError(
                f"{self._path}: the numbers in {shown(column)} are not the ids of "
                f"{self._benchmark.title}, which are out of order; name the column with "
                f"--id-column {_flag_value(column)} if it counts that file's rows"
            )


def _flag_value(column: str) -> str:
    return "index" if column in ("", FRAME_INDEX) else column


def _places_of(values: Sequence[str]) -> dict[str, int]:
    """Empty unless the values tell all examples apart."""
    places = {value: place for place, value in enumerate(values) if value}
    return places if len(places) == len(values) else {}


def _joined(columns: Sequence[Sequence[str]]) -> list[str]:
    return ["#".join(parts) if all(parts) else "" for parts in zip(*columns, strict=True)]


def _are_numbers(values: Sequence[str]) -> bool:
    return all(value.isdecimal() and len(value) <= _MAX_DIGITS for value in values)


def _numbers_in(values: Sequence[str]) -> list[int] | None:
    """3 for `3` or `request-3`, if all the values differ in one number alone."""
    matches = [_ONE_NUMBER.fullmatch(value) for value in values]
    parts = [match.groups() for match in matches if match]
    if len(parts) < len(values) or len({(before, after) for before, _, after in parts}) > 1:
        return None
    return [int(number) for _, number, _ in parts]


def _is_numbering(numbers: Sequence[int], size: int) -> bool:
    return any(sorted(numbers) == list(range(start, start + size)) for start in (0, 1))
