"""`empathy score`: figures with intervals for any system's replies."""

import re
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.cli.flags import Options, add_datapath_flag, add_resampling_flags
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location, positive_int
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.outputs import check_outputs, save_then_print
from parlai_empathy.tasks.robot import options as robot_options

if TYPE_CHECKING:
    from parlai_empathy.scoring.scorer import Scores

_BREAKDOWN_KEYS = ("p@1,100", "avg_bleu", "rouge_l_f", "bertscore_f", "mean_length")
#: Flags that are keywords of the same name, by the functions that take them.
_REFERENCE_OPTIONS = ("context_column", "reference_column", "reference_id_column")
_REPLY_OPTIONS = ("retokenize", "language", "by_order", "first")
_SHARED_OPTIONS = (
    *("reply_column", "id_column", "strip_markers"),
    *("bertscore", "resamples", "seed", "no_cuda"),
)
_ROBOT_DATA_OPTIONS = ("stage", "gold_scenario", "scenarios")
_ROBOT_OPTIONS = ("all_references", "spice")


def _add_table_flags(group: Any) -> None:
    for flag, meaning in (
        ("--reply-column", "The replies' column."),
        ("--id-column", "The replies' column of ids or row numbers. index is pandas' unnamed one."),
        ("--context-column", "The column of contexts, to match rows by."),
        ("--reference-id-column", "The references' column of ids."),
    ):
        group.add_argument(flag, metavar="NAME", help=meaning)
    group.add_argument(
        "--reference-column",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="The references' column. Each further name adds a reference.",
    )
    group.add_argument(
        "--by-order", **SWITCH, default=False, help="Match rows by their order, whatever their ids."
    )
    group.add_argument(
        "--first",
        type=positive_int,
        metavar="N",
        help="The replies answer the first N examples, in order.",
    )


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Scoring arguments")
    group.add_argument(
        "replies",
        nargs="?",
        metavar="REPLIES",
        help="One reply a line in test order; JSONL or CSV with ids; world logs; a run; or a "
        "result file of MoEL, MIME or EmpDG.",
    )
    group.add_argument(
        "--protocol",
        choices=("standard", "paper", "moel"),
        default="standard",
        help="How text is cut into tokens: ours, the ED paper's, or MoEL's and MIME's.",
    )
    # ParlAI would load a teacher for an option named `task`.
    group.add_argument(
        "-t", "--task", dest="scored_task", help="The task answered; else empathetic_dialogues."
    )
    group.add_argument(
        "-dt",
        "--datatype",
        dest="scored_split",
        choices=("train", "valid", "test"),
        help="The split answered; else test.",
    )
    group.add_argument(
        "--references",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="Other data, in place of a task. Each further file adds a reference.",
    )
    group.add_argument("--system", help="One system of a result file, or a table's column.")
    group.add_argument(
        "--language",
        metavar="CODE",
        help="The text's language, such as zh or de. It picks sacrebleu's tokeniser.",
    )
    group.add_argument(
        "--strip-markers",
        **SWITCH,
        default=False,
        help="Take special tokens such as </s>, and leading tags such as [Question], out of "
        "replies and references, and read _comma_ as a comma.",
    )
    group.add_argument(
        "--bertscore",
        nargs="?",
        const="FacebookAI/roberta-large",
        metavar="NAME_OR_FOLDER",
        help="Add BERTScore, with this encoder or else with roberta-large.",
    )
    group.add_argument("--no-cuda", **SWITCH, default=False, help="Keep BERTScore off the GPU.")
    group.add_argument(
        "--retokenize",
        **SWITCH,
        help="Whether to mend tokenised text for the protocol. Decided from the text if unset.",
    )
    group.add_argument(
        "--breakdown",
        **SWITCH,
        default=False,
        help="Also print scores by positive or negative emotion, by turn and by emotion.",
    )
    add_resampling_flags(group)
    group.add_argument(
        "-rf", "--report-filename", metavar="FILE", help="Save a run, to compare or report."
    )
    group.add_argument(
        "--export-contexts", metavar="FILE", help="Write the inputs as JSON lines, and stop."
    )
    add_datapath_flag(group)
    add_data_flag(group)
    _add_table_flags(parser.add_argument_group("Where a table's columns are not recognised"))
    group = parser.add_argument_group("With -t empathy_robot, or a run of it")
    group.add_argument("--stage", choices=robot_options.STAGE_CHOICES, help="The one answered.")
    robot_options.add_gold_scenario_flag(group)
    robot_options.add_all_references_flag(group)
    robot_options.add_scenarios_flag(group)
    group.add_argument("--spice", metavar="JAR", help="Add SPICE, with your spice-1.0.jar.")


def run(opt: Options) -> None:
    if bool(opt["replies"]) == bool(opt["export_contexts"]):
        raise EmpathyError("give either a file of replies, first, or --export-contexts FILE")
    is_robot = _is_robot(opt)
    if opt["export_contexts"]:
        _export(opt, is_robot)
    else:
        _score(opt, is_robot)


def _is_robot(opt: Options) -> bool:
    """Whether these are the robot's answers. A flag of the other kind of task is refused."""
    from parlai_empathy.tasks.robot.scoring import robot_run
    from parlai_empathy.tasks.robot.stages import TASK

    task = opt["scored_task"]
    is_robot = task == TASK or bool(not task and opt["replies"] and robot_run(Path(opt["replies"])))
    foreign = [*_ROBOT_DATA_OPTIONS, *_ROBOT_OPTIONS]
    if is_robot:
        foreign = ["system", "breakdown", *_REPLY_OPTIONS, *_REFERENCE_OPTIONS]
        if opt["protocol"] != "standard":
            foreign.append("protocol")
    if given := [name for name in foreign if opt[name]]:
        raise EmpathyError(f"--{given[0].replace('_', '-')} is {'not ' * is_robot}for -t {TASK}")
    return is_robot


def _options(opt: Options, *groups: tuple[str, ...]) -> dict[str, Any]:
    named = {name: opt[name] for group in groups for name in group}
    return {"split": opt["scored_split"], "data": data_location(opt), **named}


def _reference_files(opt: Options) -> list[Path]:
    return [Path(name) for name in opt["references"] or ()]


def _check_outputs(opt: Options, outputs: list[Path]) -> None:
    from parlai_empathy.core.runs import refuse_run_sources
    from parlai_empathy.scoring.sources import run_behind

    inputs = [opt["replies"], *_reference_files(opt), opt["scenarios"], opt["spice"]]
    run = run_behind(Path(opt["replies"])) if opt["replies"] else None
    check_outputs(outputs, [*inputs, *([run.path, run.logs] if run else [])], data_location(opt))
    refuse_run_sources(outputs, [run] if run else [])


def _export(opt: Options, is_robot: bool) -> None:
    from parlai_empathy.scoring import export_contexts
    from parlai_empathy.tasks.robot.scoring import export_inputs

    target = Path(opt["export_contexts"])
    _check_outputs(opt, [target])
    if is_robot:
        count = export_inputs(target, **_options(opt, _ROBOT_DATA_OPTIONS))
    else:
        count = export_contexts(
            target,
            references=_reference_files(opt) or None,
            task=opt["scored_task"],
            **_options(opt, _REFERENCE_OPTIONS),
        )
    print(printable(f"Wrote {count:,} {'inputs' if is_robot else 'contexts'} to {target}"))


def _score(opt: Options, is_robot: bool) -> None:
    from parlai_empathy.scoring.scorer import replies_path
    from parlai_empathy.scoring.sources import system_names

    is_named = is_robot or opt["system"] or opt["reply_column"]
    systems = ([] if is_named else system_names(Path(opt["replies"]))) or [opt["system"]]
    paths = _run_paths(opt["report_filename"], systems)
    _check_outputs(opt, [*paths, *map(replies_path, paths)])
    results = [_robot_scores(opt) if is_robot else _scores(opt, system) for system in systems]

    def save() -> None:
        for scores, path in zip(results, paths, strict=False):
            scores.save(path)

    def show() -> None:
        for index, scores in enumerate(results):
            print("\n" * bool(index) + str(scores))
            if opt["breakdown"]:
                _print_breakdowns(scores)

    save_then_print(save, show)
    for path in paths:
        print(printable(f"Saved the run to {path}"))


def _scores(opt: Options, system: str | None) -> Any:
    from parlai_empathy.scoring import score

    return score(
        opt["replies"],
        references=_reference_files(opt) or None,
        protocol=opt["protocol"],
        task=opt["scored_task"],
        system=system,
        **_options(opt, _REPLY_OPTIONS, _REFERENCE_OPTIONS, _SHARED_OPTIONS),
    )


def _robot_scores(opt: Options) -> Any:
    from parlai_empathy.tasks.robot.scoring import score_robot

    options = _options(opt, _ROBOT_DATA_OPTIONS, _ROBOT_OPTIONS, _SHARED_OPTIONS)
    return score_robot(opt["replies"], references=_reference_files(opt), **options)


def _run_paths(name: str | None, systems: list[str]) -> list[Path]:
    """One for each system, or none where nothing is to be saved."""
    if not name:
        return []
    path = Path(name)
    if len(systems) == 1:
        return [path]
    return [path.parent / f"{path.stem}-{_file_safe(system)}{path.suffix}" for system in systems]


def _file_safe(name: str) -> str:
    return re.sub(r"\W+", "-", name)


def _print_breakdowns(scores: "Scores") -> None:
    from parlai_empathy.core.display import Grid, cell_text, is_share, to_text
    from parlai_empathy.scoring.diagnostics import GROUPINGS

    keys = [key for key in _BREAKDOWN_KEYS if key in scores.figures]
    for by in GROUPINGS:
        rows = [
            [group, size, *(cell_text(found.get(k), 4 if is_share(k) else 2) for k in keys)]
            for group, (size, found) in scores.breakdown(by).items()
        ]
        if rows:
            print(to_text(Grid(f"By {by}", [by, "examples", *keys], rows)))  # type: ignore[arg-type]
