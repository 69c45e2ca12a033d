"""`parlai empathy_benchmark`: run a recipe's table of experiments."""

import functools
import os
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript, register_script, superscript_main

from parlai_empathy.core.options import SWITCH, add_data_flag, data_location
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import closed_pipes_ignored, save_then_print

DEFAULT_RECIPE = "projects/empathetic_dialogues/recipe.toml"
_PRELOADED = ["parlai.scripts.train_model", "sklearn.svm", "transformers.modeling_utils"]


@register_script("empathy_benchmark")
class EmpathyBenchmark(ParlaiScript):
    @classmethod
    def setup_args(cls) -> Any:
        parser = ParlaiParser(False, False, "Train and evaluate a table of experiments")
        group = parser.add_argument_group("Benchmark arguments")
        add_data_flag(group)
        group.add_argument("--recipe", default=DEFAULT_RECIPE, help="The table, as a TOML file.")
        group.add_argument(
            "--budget", default="cpu", help="One of the recipe's budgets: smoke, cpu or paper."
        )
        group.add_argument(
            "--out", help="Where models and runs go; runs/benchmark-BUDGET if unset."
        )
        group.add_argument(
            "--row", help="Only these rows, with commas between, and what they need."
        )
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
        return parser

    @closed_pipes_ignored()
    def run(self) -> None:
        from parlai_empathy.benchmark import recipe, runner
        from parlai_empathy.benchmark.folders import check_folders

        opt = self.opt
        out = Path(opt["out"] or f"runs/benchmark-{opt['budget']}")
        rows = recipe.load_recipe(Path(opt["recipe"]), opt["budget"], opt["set"])
        chosen = recipe.select(rows, opt["row"].split(",")) if opt["row"] else rows
        if opt["dry_run"]:
            for row in chosen:
                print(f"# {row.name}")
                for command in runner.commands(row, out).values():
                    print(f"parlai {shlex.join(command)}")
            return
        keep = Path(opt["keep"]) if opt["keep"] else None
        check_folders(Path(opt["recipe"]), rows, out, keep, data_location(opt))
        data = {"EMPATHY_DATA": opt["empathy_data"]} if opt["empathy_data"] else {}
        failures = runner.run_rows(chosen, out, functools.partial(_launch, dict(os.environ) | data))
        _write_results(rows, out, keep)
        if failures:
            raise EmpathyError(
                f"{len(failures)} of {len(chosen)} rows failed: {', '.join(failures)}"
            )


def _launch(environment: dict[str, str], arguments: Sequence[str], log: Path) -> bool:
    """A process for each command, so that one's crash or memory ends with it."""
    import multiprocessing

    context: Any = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    context.set_forkserver_preload(_PRELOADED)  # They take ten seconds to import.
    process = context.Process(target=_run_parlai, args=(environment, list(arguments), log))
    process.start()
    try:
        process.join()
    finally:
        process.kill()
    return bool(process.exitcode == 0)


def _run_parlai(environment: dict[str, str], arguments: list[str], log: Path) -> None:
    import multiprocessing
    import threading

    from parlai_empathy.benchmark.runner import CPU_SECONDS

    def end_with_parent() -> None:
        # Left running, it would write the same checkpoint as the run that resumes it.
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.environ.clear()
    os.environ.update(environment)
    with log.open("a") as stream:
        for descriptor in (1, 2):
            os.dup2(stream.fileno(), descriptor)
    try:
        superscript_main(arguments)
    except EmpathyError as error:
        sys.stdout.flush()
        sys.exit(str(error))
    print(f"\n{CPU_SECONDS}{time.process_time():.1f}", flush=True)


def _write_results(rows: Sequence[Any], out: Path, keep: Path | None) -> None:
    from parlai_empathy.benchmark.folders import PAGE, TABLES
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
