"""`empathy eval`: a model's figures on a task, in one short table."""

from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import add_system_prompt_flag, positive_int
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.outputs import save_then_print

if TYPE_CHECKING:
    from parlai_empathy.core.results import Result

#: Flags of the command itself. All others are settings of the task, its metrics or the model.
_OUTPUTS = ("report_filename", "world_logs", "log_keep_fields")


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = "With -t or -m, --help also lists the flags of that task or model."
    group = parser.add_argument_group("Evaluation arguments")
    group.add_argument(
        "-t", "--task", metavar="NAME_OR_FILE", help="A task, NAME:key=value, or your own FILE.py."
    )
    group.add_argument(
        "-dt",
        "--datatype",
        default="valid",
        metavar="SPLIT",
        help="valid, test or train. Choose settings on valid, and report test.",
    )
    group.add_argument(
        "-m",
        "--model",
        metavar="NAME_OR_FILE",
        help="A model, your own FILE.py, or one of ParlAI's agents. Without it or -mf, the "
        "pretrained empathy/retriever answers.",
    )
    group.add_argument("-mf", "--model-file", metavar="FILE", help="A trained model.")
    add_system_prompt_flag(group)
    group.add_argument(
        "-bs", "--batchsize", type=positive_int, default=1, help="Prompts to answer at a time."
    )
    group.add_argument(
        "-ne", "--num-examples", type=int, metavar="N", help="Stop after the first N examples."
    )
    group.add_argument(
        "-rf", "--report-filename", metavar="FILE", help="Save a run, to compare or report."
    )
    group.add_argument(
        "--world-logs",
        metavar="FILE",
        help="Where the replies go. Without it, a run has them beside it as NAME.replies.jsonl.",
    )
    group.add_argument(
        "--log-keep-fields",
        metavar="FIELDS",
        help="No effect: the logs hold all but the candidates.",
    )
    add_datapath_flag(group)


def add_chosen_flags(parser: Any, options: Options) -> None:
    """Declare the flags of the task, its metrics and the model, and note which ones are typed."""
    from parlai_empathy import loading
    from parlai_empathy.core import registry

    if options["task"]:
        task_type, settings = registry.task_type_of(options["task"])
        group = parser.add_argument_group(f"{task_type.name} arguments")
        task_type.Settings.add_flags(group)
        settings |= parser.typed_options()
        for settings_type in task_type.settings_types(settings)[1:]:
            settings_type.add_flags(group)
    if options["task"] or options["model"] or options["model_file"]:
        model_type = loading.model_type_of(options["model"], options["model_file"])
        if model_type:
            model_type.Settings.add_flags(parser.add_argument_group(f"{model_type.name} arguments"))
        else:
            parser.pass_on_unknown_flags("arguments")
    parser.note_typed_options("typed")


def run(options: Options) -> None:
    from parlai_empathy import loading
    from parlai_empathy.core.results import replies_path
    from parlai_empathy.core.run_files import check_run_files

    if not options["task"]:
        raise EmpathyError("give a task, such as -t empathetic_dialogues or -t empathy_sample")
    typed = {**options["typed"], "task": options["task"]}
    report = options["report_filename"] and Path(options["report_filename"]).expanduser()
    logs = _logs_path(options["world_logs"]) or (report and replies_path(report))
    check_run_files([path for path in (report, logs) if path], typed)
    result = result_of(options)
    if not loading.is_first_process():
        return

    def save() -> None:
        if report:
            result.save(report, logs)
        elif logs:
            result.save_logs(logs)

    save_then_print(save, lambda: print(result))
    if report:
        print(printable(f"Saved the run to {report}"))


def result_of(options: Options) -> "Result":
    """Evaluate as the flags say, and neither save nor print."""
    from parlai_empathy import loading

    left_out = (*_OUTPUTS, "datatype", "task")
    settings = {key: value for key, value in options["typed"].items() if key not in left_out}
    model = settings.pop("model", None)
    if arguments := options.get("arguments"):
        settings["arguments"] = arguments
    # ParlAI's `valid:stream` and `train:evalmode` say how to read a split, which here is one way.
    return loading.evaluate(options["task"], model, options["datatype"].split(":")[0], settings)


def _logs_path(name: str | None) -> Path | None:
    """As eval_model names its logs: always .jsonl."""
    return Path(name).expanduser().with_suffix(".jsonl") if name else None
