"""The part of `empathy score` that is for rankers: their candidates out, and their rankings in."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.parser import Parser
from parlai_empathy.core.options import positive_int, split_task
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError, counted, printable
from parlai_empathy.outputs import save_then_print

#: The options of `empathy score` that these two flags go with.
_SHARED = (
    *("rankings", "export_candidates", "scored_task", "scored_split"),
    *("report_filename", "datapath", "empathy_data", "ranked_subset"),
)


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("For a ranker's P@1,100")
    group.add_argument(
        "--export-candidates",
        metavar="FILE",
        help="Write each turn's id, context and 100 candidates as JSON lines, and stop.",
    )
    group.add_argument(
        "--rankings",
        metavar="FILE",
        help="Score a ranker's file: for each exported id, either `scores`, one for each "
        "candidate, or a `ranking`, the best first.",
    )
    group.add_argument(
        "--subset",
        dest="ranked_subset",
        type=positive_int,
        metavar="N",
        help="Take only whole conversations that hold N turns, as -t TASK:subset=N does.",
    )


def is_asked_for(opt: Options) -> bool:
    return bool(opt["rankings"] or opt["export_candidates"] or opt.get("ranked_subset"))


def run(opt: Options, settings: dict[str, Any], add_all_flags: Callable[[Any], None]) -> None:
    """Export the task's candidates, or score a file of rankings of them.

    `settings` are the task's. `add_all_flags` declares the flags of the whole command.
    """
    from parlai_empathy.core.results import replies_path
    from parlai_empathy.core.run_files import check_run_files
    from parlai_empathy.scoring.rankings import export_candidates, ranking_task, score_rankings

    if not (opt["rankings"] or opt["export_candidates"]):
        raise EmpathyError(
            "--subset goes with --export-candidates or --rankings; to score replies to part of a "
            "split, give each its id, or give --first N"
        )
    _refuse_others(opt, add_all_flags)
    if opt.get("ranked_subset"):
        if "subset" in split_task(opt["scored_task"] or "")[1]:
            raise EmpathyError("give either --subset N or -t TASK:subset=N")
        settings = settings | {"subset": opt["ranked_subset"]}
    settings = settings | {name: opt[name] for name in ("datapath", "empathy_data") if opt[name]}
    inputs = {**settings, "task": opt["scored_task"] or "", "rankings": opt["rankings"]}
    named = opt["export_candidates"] or opt["report_filename"]
    outputs = [Path(named).expanduser()] if named else []
    logs = list(map(replies_path, outputs)) if opt["rankings"] else []
    check_run_files([*outputs, *logs], inputs)
    task = ranking_task(opt["scored_task"], opt["scored_split"], settings)
    if opt["export_candidates"]:
        count = export_candidates(task, outputs[0])
        for warning in task.warnings():
            print(printable(f"note: {warning}"))
        print(printable(f"Wrote the candidates of {counted(count, 'turn')} to {outputs[0]}"))
        return
    result = score_rankings(task, opt["rankings"])
    save_then_print(lambda: list(map(result.save, outputs)), lambda: print(result))
    for path in outputs:
        print(printable(f"Saved the run to {path}"))


def _refuse_others(opt: Options, add_all_flags: Callable[[Any], None]) -> None:
    """Refuse the flags for replies, which would have no effect."""
    add_all_flags(parser := Parser("", ""))
    defaults = parser.parse_options([])
    others = [name for name in defaults if opt[name] != defaults[name] and name not in _SHARED]
    if opt["export_candidates"]:
        others += [name for name in ("rankings", "report_filename") if opt[name]]
    if others:
        other = "a file of replies" if others[0] == "replies" else flag_of(others[0])
        chosen_flag = "--export-candidates" if opt["export_candidates"] else "--rankings"
        raise EmpathyError(f"{other} does not go with {chosen_flag}")
