"""`empathy score`: figures with intervals for any system's replies."""

import os
import re
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.cli import rankings
from parlai_empathy.cli.flags import Options, add_datapath_flag, add_resampling_flags
from parlai_empathy.core.options import (
    PROFILE_HELP,
    SWITCH,
    CommaJoined,
    add_data_flag,
    data_location,
    positive_int,
    split_task,
)
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.outputs import check_outputs, save_then_print
from parlai_empathy.tasks.robot import options as robot_options

if TYPE_CHECKING:
    from parlai_empathy.scoring.scores import Scores

#: Flags that are keywords of the same name, of `export_contexts` and of `score`.
_REFERENCE_OPTIONS = ("context_column", "reference_column", "reference_id_column")
_SUPPLIED_OPTIONS = {
    "predicted_emotion_column": "The emotions that the system predicted.",
    "ppl_column": "The system's perplexity on each gold reply.",
    "loss_column": "Or its mean loss per token of each gold reply, in nats.",
    "nll_column": "Or its total loss on each gold reply, in nats. It needs --tokens-column.",
    "tokens_column": "Each gold reply's number of tokens, to average perplexity over tokens.",
    "ppl_tokenizer": "Any name for the tokeniser behind the perplexity. Only runs that name the "
    "same one share a column of it, and are tested against each other.",
}
_SCORE_OPTIONS = (
    *_REFERENCE_OPTIONS,
    *_SUPPLIED_OPTIONS,
    *("reply_column", "id_column", "by_order", "first"),
    *("protocol", "language", "retokenize", "reply_form", "strip_markers"),
    *("add_metrics", "profile", "bertscore", "no_cuda", "resamples", "seed"),
)
#: These are always declared, as a run of the robot's needs no -t.
_ROBOT_OPTIONS = (
    *("stage", "gold_scenario", "scenarios", "all_references", "spice"),
    *("simulate", *robot_options.HOUSE_FILES),
)
#: The option that holds the names of the flags that the task and the added metrics brought.
_CHOSEN = "chosen_options"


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
    parser.epilog = "With -t or --add-metrics, --help also lists the flags of that task or metric."
    group = parser.add_argument_group("Scoring arguments")
    group.add_argument(
        "replies",
        nargs="?",
        metavar="REPLIES",
        help="One reply a line in test order; JSONL or CSV with ids; world logs; a run; or a "
        "result file of MoEL, MIME or EmpDG. Or logged chats, which need no references.",
    )
    group.add_argument(
        "--protocol",
        choices=("standard", "paper", "moel"),
        default="standard",
        help="How text is cut into tokens: ours, the ED paper's, or MoEL's and MIME's.",
    )
    # ParlAI would load a teacher for an option named `task`.
    group.add_argument(
        "-t",
        "--task",
        dest="scored_task",
        metavar="NAME_OR_FILE",
        help="The task answered, as NAME, NAME:key=value or FILE.py; else empathetic_dialogues.",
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
        "--add-metrics",
        action=CommaJoined,
        metavar="NAME_OR_FILE",
        help="More metrics, with commas between: installed ones by name, or your own as FILE.py.",
    )
    group.add_argument("--profile", **SWITCH, default=False, help=PROFILE_HELP)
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
        help="Whether to mend tokenised replies and references for the protocol. Decided from the "
        "text if unset.",
    )
    group.add_argument(
        "--reply-form",
        choices=("raw", "lower-cased", "tokenised", "expanded"),
        help="What was done to the replies; else it is detected. expanded is tokenised, with "
        '"i am" for "i\'m". Give every seed of a system the same.',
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
    rankings.add_flags(parser)
    _add_table_flags(parser.add_argument_group("Where a table's columns are not recognised"))
    group = parser.add_argument_group("A system's own columns, whose figures are marked supplied")
    for option, meaning in _SUPPLIED_OPTIONS.items():
        group.add_argument(flag_of(option), metavar="NAME", help=meaning)
    group = parser.add_argument_group("With -t empathy_robot, or a run of it")
    group.add_argument("--stage", choices=robot_options.STAGE_CHOICES, help="The one answered.")
    robot_options.add_gold_scenario_flag(group)
    robot_options.add_all_references_flag(group)
    robot_options.add_scenarios_flag(group)
    robot_options.add_house_flags(group)
    group.add_argument("--spice", metavar="JAR", help="Add SPICE, with your spice-1.0.jar.")


def add_chosen_flags(parser: Any, options: Options) -> None:
    """Declare the flags of the task and of the added metrics, but for those of the command."""
    if not (options["scored_task"] or options["add_metrics"] or options["profile"]):
        return
    from parlai_empathy.core.task import TaskSettings
    from parlai_empathy.scoring.request import named_metrics, named_task

    task_type, _ = named_task(options["scored_task"])
    settings_types = task_type.settings_types({}) if task_type else []
    added = named_metrics(options["add_metrics"], options["profile"])
    settings_types = list(dict.fromkeys([*settings_types, *(metric.Settings for metric in added)]))
    taken = {*options, *TaskSettings.names()}
    if task_type and task_type.name != robot_options.TASK:
        taken.difference_update(_ROBOT_OPTIONS)
    group = parser.add_argument_group("Arguments of the task and the metrics")
    chosen = [name for kind in settings_types for name in kind().flag_values() if name not in taken]
    for settings_type in settings_types:
        settings_type.add_flags(group, only=chosen)
    parser.set_defaults(**{_CHOSEN: chosen})
    parser.note_typed_options("typed")


def run(opt: Options) -> None:
    from parlai_empathy.scoring.reading.kinds import logs_task
    from parlai_empathy.scoring.request import named_task
    from parlai_empathy.scoring.scheme import answered_task, scheme_of

    if rankings.is_asked_for(opt):
        rankings.run(opt, _settings(opt, is_robot=False), add_flags)
        return
    if bool(opt["replies"]) == bool(opt["export_contexts"]):
        raise EmpathyError("give either a file of replies, first, or --export-contexts FILE")
    task_type = answered_task(named_task(opt["scored_task"])[0], opt["replies"], opt["references"])
    scheme_type = scheme_of(task_type)
    if opt["breakdown"] and "breakdown" in scheme_type.refused:
        raise EmpathyError(f"--breakdown is not for -t {task_type.name}")
    keywords = {
        "task": opt["scored_task"],
        "split": opt["scored_split"],
        "references": _reference_files(opt) or None,
        "data": data_location(opt),
        **_settings(opt, is_robot=task_type.name == robot_options.TASK),
    }
    if opt["export_contexts"]:
        _export(opt, keywords, task_type, scheme_type.inputs_name)
        return
    try:
        _score(opt, keywords, has_systems="system" not in scheme_type.refused)
    except EmpathyError as error:
        if task_type.scoring or not _may_be_logs(opt):
            raise
        advice = f"If it holds your bot's own conversations, add -t {logs_task().name}"
        raise EmpathyError(f"{str(error).rstrip('.')}. {advice}") from error


def _may_be_logs(opt: Options) -> bool:
    """Whether a file that was to be profiled was taken for answers to the default task."""
    from parlai_empathy.scoring.reading.kinds import run_behind

    path, has_data = Path(opt["replies"]), opt["scored_task"] or opt["references"]
    return bool(opt["profile"]) and not has_data and path.is_file() and not run_behind(path)


def _settings(opt: Options, is_robot: bool) -> dict[str, Any]:
    """The settings of the task and of the added metrics that the user gave."""
    chosen = opt.get(_CHOSEN, ())
    of_robot = {name: opt[name] for name in _ROBOT_OPTIONS if opt[name] and name not in chosen}
    if of_robot and not is_robot:
        raise EmpathyError(f"{flag_of(next(iter(of_robot)))} is for -t {robot_options.TASK}")
    return of_robot | {name: opt[name] for name in chosen if name in opt["typed"]}


def _reference_files(opt: Options) -> list[Path]:
    return [Path(name) for name in opt["references"] or ()]


def _check_outputs(opt: Options, outputs: list[Path]) -> None:
    from parlai_empathy.core.runs import refuse_run_sources
    from parlai_empathy.scoring.reading.kinds import run_behind

    inputs = [opt["replies"], *_reference_files(opt), opt["scenarios"], opt["spice"]]
    inputs += [os.path.expanduser(opt[name]) for name in robot_options.HOUSE_FILES if opt[name]]
    # The task and the metrics may be files, and their settings may name some.
    name, in_name = split_task(opt["scored_task"] or "")
    named = [name, *in_name.values(), *(opt["add_metrics"] or "").split(",")]
    named += [str(opt[option]) for option in opt.get(_CHOSEN, ())]
    inputs += [path for text in named if os.path.isfile(path := os.path.expanduser(text.strip()))]
    run = run_behind(Path(opt["replies"])) if opt["replies"] else None
    check_outputs(outputs, [*inputs, *([run.path, run.logs] if run else [])], data_location(opt))
    refuse_run_sources(outputs, [run] if run else [])


def _export(opt: Options, keywords: Options, task_type: Any, inputs_name: str) -> None:
    from parlai_empathy.scoring import export_contexts

    target = Path(opt["export_contexts"])
    _check_outputs(opt, [target])
    keywords = {**keywords, **{name: opt[name] for name in _REFERENCE_OPTIONS}}
    # For most tasks the flag only picks a tokeniser; for some it picks the items.
    if opt["language"] and "language" in task_type.Settings.names():
        keywords["language"] = opt["language"]
    count = export_contexts(target, **keywords)
    print(printable(f"Wrote {count:,} {inputs_name} to {target}"))


def _score(opt: Options, keywords: Options, has_systems: bool) -> None:
    from parlai_empathy.core.results import replies_path
    from parlai_empathy.scoring import score
    from parlai_empathy.scoring.sources import system_names

    takes_all = has_systems and not (opt["system"] or opt["reply_column"])
    systems = (system_names(Path(opt["replies"])) if takes_all else []) or [opt["system"]]
    paths = _run_paths(opt["report_filename"], systems)
    _check_outputs(opt, [*paths, *map(replies_path, paths)])
    keywords = {**keywords, **{name: opt[name] for name in _SCORE_OPTIONS}}
    results = [score(opt["replies"], system=system, **keywords) for system in systems]

    def save() -> None:
        for scores, path in zip(results, paths, strict=False):
            scores.save(path)

    def show() -> None:
        for index, scores in enumerate(results):
            print(f"\n{scores}" if index else scores)
            if opt["breakdown"]:
                _print_breakdowns(scores)

    save_then_print(save, show)
    for path in paths:
        print(printable(f"Saved the run to {path}"))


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
    from parlai_empathy.core.display import Cell, Grid, cell_text, to_text
    from parlai_empathy.scoring.diagnostics import GROUPINGS

    wanted = [c for c in scores.columns.values() if c.is_headline or c.in_breakdown]
    for by in GROUPINGS:
        groups = scores.breakdown(by)
        columns = [c for c in wanted if any(c.key in figures for _, figures in groups.values())]
        rows: list[list[Cell]] = [
            [group, size, *(cell_text(figures.get(c.key), c.places) for c in columns)]
            for group, (size, figures) in groups.items()
        ]
        if rows:
            print(to_text(Grid(f"By {by}", [by, "examples", *(c.key for c in columns)], rows)))
