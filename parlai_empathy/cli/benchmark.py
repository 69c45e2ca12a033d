"""`empathy benchmark`: run a recipe's table of experiments."""

import functools
import os
import shlex
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.parlai_functions import has_parlai, parlai_function, require_parlai
from parlai_empathy.cli.program import main
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import save_then_print

if TYPE_CHECKING:
    from parlai_empathy.benchmark.recipe import Row
    from parlai_empathy.benchmark.runner import CommandLine

DEFAULT_RECIPE = "projects/empathetic_dialogues/recipe.toml"


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Benchmark arguments")
    add_data_flag(group)
    group.add_argument("--recipe", default=DEFAULT_RECIPE, help="The table, as a TOML file.")
    group.add_argument(
        "--budget", default="cpu", help="One of the recipe's budgets: smoke, cpu or paper."
    )
    group.add_argument("--out", help="Where models and runs go; runs/benchmark-BUDGET if unset.")
    group.add_argument("--row", help="Only these rows, with commas between, and what they need.")
    group.add_argument(
        "--dry-run",
        **SWITCH,
        default=False,
        help="Print the commands and run nothing.",
    )
    group.add_argument(
        "--set",
        nargs="+",
        default=(),
        metavar="NAME=VALUE",
        help="Replace values of the recipe's budget or defaults.",
    )
    group.add_argument(
        "--keep",
        metavar="DIR",
        help="Also copy the tables and runs here, without replies or paths, for publishing.",
    )
    group.add_argument(
        "--merge-into",
        metavar="DIR",
        help="Add the finished rows to results.md and signatures.json here. Other rows stay.",
    )


def run(options: Options) -> None:
    from parlai_empathy.benchmark import recipe, runner
    from parlai_empathy.benchmark.folders import check_folders

    out = Path(options["out"] or f"runs/benchmark-{options['budget']}")
    rows = recipe.load_recipe(Path(options["recipe"]), options["budget"], options["set"])
    chosen = recipe.select(rows, options["row"].split(",")) if options["row"] else rows
    line_of = runner.parlai_line if has_parlai() else runner.line_without_parlai
    if options["dry_run"]:
        for row in chosen:
            print(f"# {row.name}")
            for command in runner.commands(row, out).values():
                print(shlex.join(line_of(command)))
        return
    keep = Path(options["keep"]) if options["keep"] else None
    archive = Path(options["merge_into"]) if options["merge_into"] else None
    check_folders(Path(options["recipe"]), rows, out, keep, data_location(options), archive)
    if not has_parlai():
        _refuse_training(chosen, out)
    data = {"EMPATHY_DATA": options["empathy_data"]} if options["empathy_data"] else {}
    launch = functools.partial(_launch, line_of, dict(os.environ) | data)
    failures = runner.run_rows(chosen, out, launch, line_of)
    _write_results(rows, out, keep)
    if archive:
        # Recipes and budgets share the names of their rows, so each has its own section.
        _merge(rows, out, archive, f"{Path(options['recipe']).name}, budget {options['budget']}")
    if failures:
        raise EmpathyError(f"{len(failures)} of {len(chosen)} rows failed: {', '.join(failures)}")


def _refuse_training(rows: Sequence["Row"], out: Path) -> None:
    from parlai_empathy.benchmark.runner import finished_steps

    for row in rows:
        if row.train and "train" not in finished_steps(row, out):
            require_parlai(f"training the row {row.name}")


def _launch(
    line_of: "CommandLine", environment: dict[str, str], command: Sequence[str], log: Path
) -> bool:
    from parlai_empathy.benchmark.processes import launch

    program, *arguments = line_of(command)
    if program == "empathy":
        return launch(_run_empathy, environment, arguments, log)
    run_parlai = parlai_function("plugin.commands:run_parlai", "training")
    return launch(run_parlai, environment, arguments, log)


def _run_empathy(arguments: Sequence[str]) -> None:
    if status := main(arguments):
        sys.exit(status)


def _write_results(rows: Sequence["Row"], out: Path, keep: Path | None) -> None:
    from parlai_empathy.benchmark.archive import TABLES
    from parlai_empathy.benchmark.folders import PAGE
    from parlai_empathy.benchmark.results import finished_run, keep_run, result_tables
    from parlai_empathy.core.display import Grid
    from parlai_empathy.files import write_text
    from parlai_empathy.report import write_report
    from parlai_empathy.report.formats import to_markdown

    if not (runs := [run for row in rows if (run := finished_run(row, out))]):
        return
    text = "\n".join(to_markdown(Grid(**vars(table))) for table in result_tables(rows, out))

    def save() -> None:
        write_text(out / TABLES, text)
        if keep:
            write_text(keep / TABLES, text)
            for run in runs:
                keep_run(run, keep)

    save_then_print(save, lambda: print(f"\n{text}"))
    write_report([run.path for run in runs], out / PAGE)
    print(f"The report is {out / PAGE}")


def _merge(rows: Sequence["Row"], out: Path, archive: Path, source: str) -> None:
    from parlai_empathy.benchmark.archive import TABLES, merge_rows
    from parlai_empathy.benchmark.entries import row_entry, with_reply_counts
    from parlai_empathy.benchmark.results import finished_run

    entries = [
        with_reply_counts(row_entry(row, run, out), run)
        for row in rows
        if (run := finished_run(row, out))
    ]
    if not entries:
        return
    changed = merge_rows(archive, source, entries, [row.name for row in rows])
    print(f"The finished rows are in {archive / TABLES}, under {source!r}")
    if changed:
        print(f"These replace other results: {', '.join(changed)}")
