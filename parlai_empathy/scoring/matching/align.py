"""Give each row its example, or refuse the file at the first row that has none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from parlai_empathy.core.registry import DEFAULT_TASK
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.matching.contexts import by_context, context_fits, references_fit
from parlai_empathy.scoring.matching.ids import BY_ORDER, IdMatcher
from parlai_empathy.scoring.matching.order_checks import check_order, check_prompts
from parlai_empathy.scoring.reading.rows import Row

#: A number or one of ED's ids, then a separator.
_FIELD_FIRST = re.compile(r"(\d+|\S+_conv:\d+(#\d+)?)[\t,;]")
#: The code of MoEL and its successors never reaches the last four turns of ED's test set.
_MOEL_TEST_SIZE = 5255


@dataclass(frozen=True)
class Matching:
    """What the user said of how rows answer examples."""

    id_column: str | None = None
    by_order: bool = False
    #: The rows answer this many examples from the start, in order.
    first: int | None = None
    #: pandas' indexes of the replies and the references speak against matching by order.
    indexes_disagree: bool = False


@dataclass(frozen=True)
class Alignment:
    #: By their example's place in the benchmark, in test order.
    rows: dict[int, Row]
    #: It completes "Rows were matched by".
    method: str
    #: Rows that fit several examples, and are left out.
    ambiguous: Sequence[Row] = ()
    #: The columns of ids that the rows were matched or checked by.
    columns: Sequence[str] = ()


def align(rows: Sequence[Row], benchmark: Benchmark, path: Path) -> dict[int, Row]:
    """The rows by their example's place in the benchmark, in test order."""
    return match_rows(rows, benchmark, path, Matching()).rows


def match_rows(rows: Sequence[Row], benchmark: Benchmark, path: Path, given: Matching) -> Alignment:
    """Match rows to examples by ids; failing those by contexts, row numbers, and last by order."""
    if not rows:
        raise EmpathyError(f"{path}: holds no replies")
    ids = IdMatcher(rows, benchmark, path, given.id_column)
    if given.by_order:
        return _in_order(rows, benchmark, path, given.first)
    reading = ids.by_ids()
    has_contexts = rows[0].context and benchmark.examples[0].context
    if reading is None and has_contexts and given.id_column is None:
        return _checked(rows, by_context(rows, benchmark, path), "context", benchmark, path)
    if reading is None and rows[0].conv_id:
        raise EmpathyError(f"{path}, {rows[0].place}: conv_id needs a turn or a context beside it")
    if reading := reading or ids.by_row_numbers():
        alignment = _checked(rows, reading.places, reading.method, benchmark, path)
        alignment = replace(alignment, columns=reading.columns)
    else:
        check_order(rows, benchmark, path)
        if given.indexes_disagree:
            raise EmpathyError(
                f"{path}: its index is not that of {benchmark.title}, or is in another order; "
                f"give --id-column index to match by it, or {BY_ORDER}"
            )
        alignment = _in_order(rows, benchmark, path, given.first)
    check_prompts(alignment.rows, alignment.method, benchmark, path)
    return alignment


def _checked(
    rows: Sequence[Row], places: Sequence[int | None], method: str, benchmark: Benchmark, path: Path
) -> Alignment:
    """Refuse a repeated example, and a context or reference that is another example's."""
    taken: dict[int, Row] = {}
    ambiguous = []
    for row, place in zip(rows, places, strict=True):
        if place is None:
            ambiguous.append(row)
            continue
        where, name = f"{path}, {row.place}", benchmark.ids[place]
        if place in taken:
            raise EmpathyError(f"{where}: repeats {taken[place].place}: both answer {name}")
        if not context_fits(row, benchmark.examples[place]):
            raise EmpathyError(f"{where}: misaligned: its context is not that of {name}")
        if not references_fit(row, benchmark.examples[place]):
            raise EmpathyError(f"{where}: misaligned: its reference is not that of {name}")
        taken[place] = row
    if not taken:
        raise EmpathyError(f"{path}: each row's context is that of several examples; give ids")
    return Alignment(dict(sorted(taken.items())), method, ambiguous)


def _in_order(
    rows: Sequence[Row], benchmark: Benchmark, path: Path, first: int | None
) -> Alignment:
    size = len(benchmark.examples)
    if first is not None and not 0 < first <= size:
        raise EmpathyError(f"--first {first}: {benchmark.title} has {counted(size, 'example')}")
    wanted = first or size
    blank = [row == Row(row.place, row.reply) and not row.reply.strip() for row in rows]
    # Blank lines after a full list end the file. Among empty replies they could be replies.
    if len(rows) > wanted and all(blank[wanted:]) and not any(blank[:wanted]):
        rows = rows[:wanted]
    if all(_FIELD_FIRST.match(row.reply) for row in rows):
        raise EmpathyError(
            f"{path}, {rows[0].place}: a table needs a header that names its columns: id, reply"
        )
    kept = rows[:wanted]
    alignment = _checked(kept, range(len(kept)), "order", benchmark, path)
    which = "the first" if first else "the"
    counts = f"{counted(len(rows), 'reply', 'replies')} for {which} {counted(wanted, 'example')}"
    if len(rows) > wanted:
        raise EmpathyError(
            f"{path}, {rows[wanted].place}: one reply too many: {counts} of {benchmark.title}"
        )
    if len(rows) < wanted:
        raise EmpathyError(
            f"{path}, after {rows[-1].place}: reply {len(rows) + 1} is missing: {counts} of "
            f"{benchmark.title}; {_part_hint(len(rows), benchmark)}"
        )
    return alignment


def _part_hint(count: int, benchmark: Benchmark) -> str:
    data = benchmark.fields.get("task"), benchmark.fields.get("split")
    if count == _MOEL_TEST_SIZE and data == (DEFAULT_TASK, "test"):
        return (
            "MoEL's and CEM's code answers ED's test set less its last four turns: "
            f"score that with --first {count} --protocol moel"
        )
    return "to score a part, give ids as --export-contexts writes them, or --first N"
