"""The tables of a benchmark, and copies of its runs that are fit to publish."""

from collections.abc import Sequence
from pathlib import Path

from parlai_empathy.benchmark.entries import public_options, row_entry
from parlai_empathy.benchmark.recipe import Row
from parlai_empathy.benchmark.runner import finished_steps, run_path
from parlai_empathy.benchmark.tables import entry_tables
from parlai_empathy.core.runs import Run, Table, load_run, save_run
from parlai_empathy.errors import EmpathyError


def result_tables(rows: Sequence[Row], out: Path) -> list[Table]:
    """One for each group, with the rows that are finished."""
    return entry_tables(row_entry(row, run, out) for row in rows if (run := finished_run(row, out)))


def finished_run(row: Row, out: Path) -> Run | None:
    try:
        return load_run(run_path(out, row)) if "eval" in finished_steps(row, out) else None
    except EmpathyError:  # Running the row says what is wrong with it.
        return None


def keep_run(run: Run, folder: Path) -> None:
    """Copy figures and signature, but not the replies, which are licensed text, nor any path."""
    save_run(
        folder / run.path.name,
        run.report,
        run.signature,
        public_options(run),
        tables=run.tables,
        intervals=run.intervals,
        seconds=run.seconds,
    )
