"""`empathy export`: a trained model, a task's chats or preference pairs, for other libraries."""

import logging
import math
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import (
    SWITCH,
    add_data_flag,
    add_system_prompt_flag,
    data_location,
    positive_int,
)
from parlai_empathy.errors import EmpathyError, counted, printable
from parlai_empathy.outputs import check_outputs

if TYPE_CHECKING:
    from parlai_empathy.export.preferences import Pairs

_MODEL_FORMATS = ("model", "adapter", "single-encoder", "two-encoders")
_CHAT_FORMATS = ("messages", "prompt-completion")
_MEASURED_EXAMPLES = 500
#: By what is exported, the flags that go with it.
_FLAGS_OF = {
    "a model": ("task", "file", "subset", "runs", "measure"),
    "a task": ("task", "file", "subset", "split", "system_prompt"),
    "ratings": ("aspect", "margin", "columns", "scale", "system_prompt", "context_lines"),
}

_log = logging.getLogger(__name__)


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Export arguments")
    group.add_argument(
        "sources",
        nargs="*",
        metavar="MODEL_FILE_OR_RATINGS",
        help="A trained model; or a study, a judge's ratings or tables of ratings.",
    )
    group.add_argument(
        "--out", metavar="FOLDER_OR_FILE", help="A new folder for a model; FILE.jsonl for data."
    )
    group.add_argument(
        "--format",
        choices=(*_MODEL_FORMATS, *_CHAT_FORMATS, "preferences"),
        metavar="FORMAT",
        help="The first is the default. A retriever: single-encoder or two-encoders. A generator: "
        "model or adapter. A task: messages or prompt-completion, and for the robot preferences.",
    )
    group.add_argument(
        "-t",
        "--task",
        metavar="NAME_OR_FILE",
        help="The task to export, or to measure a model on: NAME, NAME:key=value or FILE.py. "
        "For a model it defaults to the one that it was trained on.",
    )
    group.add_argument("--file", metavar="FILE_OR_DIR", help="Your conversations, as the task.")
    group.add_argument(
        "--subset",
        type=positive_int,
        metavar="N",
        help="Take whole conversations at random, until they hold N replies "
        f"(default: all of a task, and {_MEASURED_EXAMPLES} to measure a model).",
    )
    add_datapath_flag(group)
    add_data_flag(group)
    group = parser.add_argument_group("A model's card")
    group.add_argument(
        "--runs", nargs="+", metavar="RUN", help="Saved runs of this model, for their figures."
    )
    group.add_argument("--measure", **SWITCH, help="Evaluate the export on valid (default: true).")
    group = parser.add_argument_group("Data")
    group.add_argument(
        "-dt",
        "--datatype",
        "--split",
        dest="split",
        choices=("train", "valid", "test"),
        help="The task's split (default: train).",
    )
    add_system_prompt_flag(group)
    group.add_argument("--aspect", help="Which of the ratings' questions decides.")
    group.add_argument(
        "--margin",
        type=float,
        help="Keep a pair only if its winner leads by more than this, in votes or in points of "
        "the mean score (default: 0).",
    )
    group.add_argument(
        "--columns",
        nargs="+",
        action="extend",
        metavar="NAME=COLUMN",
        help="A table's columns, such as item=id context=prompt reply_a=response_a.",
    )
    group.add_argument(
        "--context-lines",
        choices=("turns", "message"),
        metavar="turns|message",
        help="Whether a table's plain context with line breaks has a turn on each line, or is one "
        "message of the user's (default: turns, with a warning).",
    )
    group.add_argument(
        "--scale", type=int, nargs=2, metavar=("LOW", "HIGH"), help="The ends of a table's scale."
    )


def run(options: Options) -> None:
    if not options["out"] or not (options["sources"] or options["task"] or options["file"]):
        raise EmpathyError(
            "give MODEL_FILE --out FOLDER, or -t TASK --out FILE.jsonl, or RATINGS --out FILE.jsonl"
        )
    target = Path(options["out"]).expanduser()
    sources = [Path(name).expanduser() for name in options["sources"] or ()]
    is_data = target.suffix.lower() == ".jsonl"
    if not is_data and (not sources or options["format"] not in (None, *_MODEL_FORMATS)):
        raise EmpathyError(f"{target}: data is written as JSON lines; name it .jsonl")
    if not is_data:
        _export_model(sources, target, _checked(options, "a model"))
    elif sources:
        _export_ratings(sources, target, _checked(options, "ratings"))
    else:
        _export_task(target, _checked(options, "a task"))


def _checked(options: Options, subject: str) -> Options:
    from parlai_empathy.core.settings import flag_of

    others = {name for flags in _FLAGS_OF.values() for name in flags} - set(_FLAGS_OF[subject])
    if given := sorted(name for name in others if options[name] is not None):
        raise EmpathyError(f"{flag_of(given[0])} does not go with exporting {subject}")
    return options


def _task_name(options: Options) -> str | None:
    from parlai_empathy.core.registry import FILE_TASK

    # ParlAI takes the settings out of the task's name, and keeps what was typed.
    typed = options.get("override") or {}
    return typed.get("task") or options["task"] or (FILE_TASK if options["file"] else None)


def _task_settings(options: Options) -> dict[str, Any]:
    keys = ("file", "subset", "empathy_data", "datapath")
    return {key: options[key] for key in keys if options.get(key) is not None}


def _export_model(sources: list[Path], target: Path, options: Options) -> None:
    from parlai_empathy.core.display import to_text
    from parlai_empathy.export.models import Measuring, export_model

    if len(sources) > 1:
        raise EmpathyError("give one model file at a time; for ratings, name --out FILE.jsonl")
    measuring = Measuring(
        is_wanted=options["measure"] is not False,
        task=_task_name(options),
        settings={"subset": _MEASURED_EXAMPLES, **_task_settings(options)},
        runs=[Path(name).expanduser() for name in options["runs"] or ()],
    )
    exported = export_model(sources[0], target, options["format"], measuring)
    print("\n\n".join(map(to_text, exported.tables)))
    for note in exported.notes:
        print(printable(f"note: {note}"))
    print(printable(f"Wrote {target} for {exported.library}; README.md there shows its use"))


def _system_prompt(options: Options) -> str:
    from parlai_empathy.core import system_prompt

    return "" if options["system_prompt"] is None else system_prompt.read(options["system_prompt"])


def _export_task(target: Path, options: Options) -> None:
    from parlai_empathy.core import registry
    from parlai_empathy.core.run_files import check_run_files
    from parlai_empathy.export import robot
    from parlai_empathy.export.card import licence_of
    from parlai_empathy.export.chats import chat_lines, unspoken_messages, write_lines
    from parlai_empathy.tasks.robot.task import RobotTask

    name, split = str(_task_name(options)), options["split"] or "train"
    task_type, named = registry.task_type_of(name)
    settings = _task_settings(options) | named
    check_run_files([target], {**settings, "task": name, "prompt": options["system_prompt"]})
    task, instructions = task_type.for_scoring(split, settings), _system_prompt(options)
    format = options["format"] or _CHAT_FORMATS[0]
    if isinstance(task, RobotTask) and format == "preferences":
        return _write_pairs(target, robot.ranked_pairs(task, instructions), f"-t {task.name}")
    if format not in _CHAT_FORMATS:
        raise EmpathyError(f"--format {format}: -t {task.name} takes {', '.join(_CHAT_FORMATS)}")
    lines_of: Any = robot.scene_lines if isinstance(task, RobotTask) else chat_lines
    lines = lines_of(task, format == "prompt-completion", instructions)
    count = write_lines(target, lines, f"-t {task.name}: has no reply in {split}")
    if "file" in settings:
        _warn_of_unspoken(unspoken_messages(task))
    if split == "test":
        _log.warning("These are test conversations: a model that learns from them has no test.")
    licence = licence_of(task.name, {})
    print(
        printable(
            f"Wrote {counted(count, 'chat')} of {split} to {target}; their licence: {licence}"
        )
    )


def _warn_of_unspoken(count: int) -> None:
    if count:
        _log.warning(
            f"System and tool messages are left out: {count:,}. --system-prompt opens each chat "
            "with one of yours."
        )


def _export_ratings(sources: list[Path], target: Path, options: Options) -> None:
    from parlai_empathy.cli.study.analysis import parse_columns, parse_scale
    from parlai_empathy.export.preferences import rated_pairs
    from parlai_empathy.ratings.files.advice import advice_for
    from parlai_empathy.ratings.sources import Reading, read_sources, source_files

    if options["format"] not in (None, "preferences"):
        raise EmpathyError(f"--format {options['format']}: ratings are written as preferences")
    if not 0 <= (margin := options["margin"] or 0.0) < math.inf:
        raise EmpathyError("--margin must be a number from 0 up")
    if model := next((path for path in sources if Path(f"{path}.opt").is_file()), None):
        raise EmpathyError(f"{model}: is a model; give --out a folder")
    inputs = [file for path in sources for file in source_files(path)]
    check_outputs([target], [*inputs, options["system_prompt"]], data_location(options))
    columns = parse_columns(options["columns"] or ())
    reading = Reading(scale=parse_scale(options["scale"]), columns=columns, needs_texts=True)
    with advice_for(has_rubric=False):
        ratings = read_sources(sources, reading)
    instructions = _system_prompt(options)
    pairs = rated_pairs(ratings, options["aspect"], margin, instructions, options["context_lines"])
    for warning in pairs.warnings:
        _log.warning(printable(f"{ratings.name}: {warning}"))
    _write_pairs(target, pairs, ratings.name)
    for note in ratings.notes:
        print(printable(f"note: {note}"))


def _write_pairs(target: Path, pairs: "Pairs", source: str) -> None:
    from parlai_empathy.export.chats import write_lines

    causes = "; ".join(pairs.omissions()) or "no item has two rated replies"
    count = write_lines(target, pairs.lines, f"{source}: gives no pair ({causes})")
    kind = "model-judged pairs" if pairs.lines[0].get("model_judged") else "pairs"
    print(printable(f"Wrote {count:,} {kind} to {target}"))
    for omission in pairs.omissions():
        print(printable(f"  {omission}"))
