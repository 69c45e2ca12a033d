"""Give each row its example, or refuse the file at the first row that has none."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tokens import text_key
from parlai_empathy.runs import LoggedReply
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.rows import Row

_OTHER_DATA = "for other data give --task, --datatype or --references"
#: The work grows with the square of it.
_MAX_MATCHED_UTTERANCES = 200
#: A number or one of ED's ids, then a separator.
_FIELD_FIRST = re.compile(r"(\d+|\S+_conv:\d+(#\d+)?)[\t,;]")


def align(rows: Sequence[Row], benchmark: Benchmark, path: Path) -> dict[int, Row]:
    """The rows by their example's place in the benchmark, in test order."""
    if not rows:
        raise EmpathyError(f"{path}: holds no replies")
    matcher = _Matcher(benchmark, path)
    first = rows[0]
    if first.id in matcher.by_id or (first.conv_id and first.turn is not None):
        find = matcher.with_id
    elif first.context and benchmark.examples[0].context:
        find = matcher.with_context
    elif first.conv_id:
        raise matcher.error(first, "conv_id needs a turn or a context beside it")
    elif first.id and not first.id.isdecimal():
        find = matcher.with_id
    else:
        return matcher.in_order(rows)
    for row in rows:
        index = find(row)
        if index in matcher.taken:
            earlier = matcher.taken[index].place
            raise matcher.error(row, f"repeats {earlier}: both answer {benchmark.ids[index]}")
        matcher.take(index, row)
    return dict(sorted(matcher.taken.items()))


class _Matcher:
    def __init__(self, benchmark: Benchmark, path: Path) -> None:
        self._benchmark, self._path = benchmark, path
        self.by_id = {name: index for index, name in enumerate(benchmark.ids)}
        self.taken: dict[int, Row] = {}
        self._last = -1

    def error(self, row: Row, cause: str) -> EmpathyError:
        return EmpathyError(f"{self._path}, {row.place}: {cause}")

    def take(self, index: int, row: Row) -> None:
        example, name = self._benchmark.examples[index], self._benchmark.ids[index]
        if not _context_fits(row, example):
            raise self.error(row, f"misaligned: its context is not that of {name}")
        if not _references_fit(row, example):
            raise self.error(row, f"misaligned: its reference is not that of {name}")
        self.taken[index], self._last = row, index

    def in_order(self, rows: Sequence[Row]) -> dict[int, Row]:
        wanted = len(self._benchmark.examples)
        blank = [row == Row(row.place, row.reply) and not row.reply.strip() for row in rows]
        # Blank lines after a full list end the file. Among empty replies they could be replies.
        if len(rows) > wanted and all(blank[wanted:]) and not any(blank[:wanted]):
            rows = rows[:wanted]
        if all(_FIELD_FIRST.match(row.reply) for row in rows):
            raise self.error(rows[0], "a table needs a header that names its columns: id, reply")
        start = int(rows[0].id != "0")
        for index, row in enumerate(rows[:wanted]):
            if (row.id or rows[0].id) and row.id != str(start + index):
                raise self.error(
                    row, f"the id is {row.id!r}, but numbered rows need {start + index} here"
                )
            self.take(index, row)
        counts = f"{len(rows):,} replies for the {wanted:,} examples of {self._benchmark.title}"
        if len(rows) > wanted:
            raise self.error(rows[wanted], f"one reply too many: {counts}")
        if len(rows) < wanted:
            raise EmpathyError(
                f"{self._path}, after {rows[-1].place}: reply {len(rows) + 1} is missing: {counts}"
                "; to score a part, give ids as --export-contexts writes them"
            )
        return self.taken

    @cached_property
    def _by_turn(self) -> dict[tuple[str, int | None], int]:
        return {(e.conv_id, e.turn): index for index, e in enumerate(self._benchmark.examples)}

    def with_id(self, row: Row) -> int:
        by_id, by_turn = self.by_id.get(row.id), self._by_turn.get((row.conv_id, row.turn))
        has_turn = bool(row.conv_id) and row.turn is not None
        if by_id is not None and has_turn and by_id != by_turn:
            raise self.error(row, f"misaligned: {row.id} is not turn {row.turn} of {row.conv_id}")
        if (index := by_turn if by_id is None else by_id) is not None:
            return index
        if not row.id and not has_turn:
            raise self.error(row, "no id, though earlier rows have one")
        name = f"turn {row.turn} of {row.conv_id}" if has_turn else f"the id {row.id[:60]!r}"
        raise self.error(
            row,
            f"{name} is not in {self._benchmark.title}, whose ids are like "
            f"{self._benchmark.ids[0]}; {_OTHER_DATA}",
        )

    @cached_property
    def _by_context(self) -> dict[str, list[int]]:
        """By every ending of each context, as systems keep only the last utterances."""
        index = defaultdict(list)
        for place, example in enumerate(self._benchmark.examples):
            for ending in dict.fromkeys(_endings(example.context)):
                index[ending].append(place)
        return index

    def with_context(self, row: Row) -> int:
        examples = self._benchmark.examples
        endings = (ending for ending in _endings(row.context) if ending in self._by_context)
        if (ending := next(endings, None)) is None:
            raise self.error(row, f"its context is not in {self._benchmark.title}; {_OTHER_DATA}")
        found = self._by_context[ending]
        found = [i for i in found if examples[i].conv_id == row.conv_id] or found
        found = [i for i in found if _references_fit(row, examples[i])] or found
        free = [i for i in found if i not in self.taken]
        # Some contexts recur. The file's order is then the only evidence.
        return next((i for i in free if i > self._last), (free or found)[0])


def _endings(context: Sequence[str]) -> list[str]:
    """Longest first."""
    keys = [text_key(utterance) for utterance in context[-_MAX_MATCHED_UTTERANCES:]]
    return ["".join(keys[start:]) for start in range(len(keys))]


def _context_fits(row: Row, example: LoggedReply) -> bool:
    # ED's own files call the emotion `context`.
    if not row.context or not example.context or row.context == (example.emotion,):
        return True
    given, true = text_key(" ".join(row.context)), text_key(" ".join(example.context))
    # A context may be cut at its start, or set inside a prompt.
    return true.endswith(given) or text_key(example.context[-1]) in given


def _references_fit(row: Row, example: LoggedReply) -> bool:
    given = set(map(text_key, row.references))
    return not given or not given.isdisjoint(map(text_key, example.references))
