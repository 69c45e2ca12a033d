"""`empathy scenarios`: write new items for the robot, or export items for a trainer."""

from argparse import ArgumentParser
from pathlib import Path

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location, positive_int
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.models.llm.settings import LLMOptions
from parlai_empathy.outputs import check_outputs
from parlai_empathy.tasks.robot import options as robot_options

_ATTEMPTS_AN_ITEM = 5


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Writing")
    group.add_argument("--write", metavar="DIR", help="The folder. Run again to go on.")
    group.add_argument(
        "--count", type=positive_int, default=100, help="Items that the folder should hold."
    )
    group.add_argument(
        "--max-attempts",
        type=positive_int,
        help=f"Stop at this many drafts in all. Defaults to {_ATTEMPTS_AN_ITEM} times --count.",
    )
    group.add_argument("--seed", type=int, default=0, help="Seed for the prompts' hints.")
    LLMOptions.add_flags(group)
    group.add_argument(
        "--llm-skip-failures",
        **SWITCH,
        default=False,
        help="Drop a draft whose prompt always fails, and count it.",
    )
    group.add_argument("--no-cuda", **SWITCH, default=False, help="Keep a local model on the CPU.")
    parser.set_defaults(label_truncate=500)
    group.add_argument(
        "-bs", "--batchsize", type=positive_int, default=8, help="Prompts at a time."
    )
    group = parser.add_argument_group("Exporting")
    group.add_argument("--export-chat", metavar="FILE", help="Write items as chat JSONL.")
    robot_options.add_scenarios_flag(group)
    group.add_argument(
        "--stage", choices=robot_options.STAGE_CHOICES, help="One stage; else all three."
    )
    robot_options.add_gold_scenario_flag(group)
    group.add_argument(
        "-dt",
        "--datatype",
        "--split",
        dest="split",
        choices=("train", "valid"),
        default="train",
        help="The split of the scenarios to export.",
    )
    add_datapath_flag(group)
    add_data_flag(group)


def run(opt: Options) -> None:
    if bool(opt["write"]) == bool(opt["export_chat"]):
        raise EmpathyError("give either --write DIR or --export-chat FILE")
    (_write if opt["write"] else _export)(opt)


def _write(opt: Options) -> None:
    from parlai_empathy.models.llm.base import open_llm
    from parlai_empathy.tasks.robot import corpus as robot
    from parlai_empathy.tasks.robot.scenarios.writing import ITEMS, check_folder, write_scenarios

    for flag in ("llm_dry_run", "llm_likelihood", "scenarios", "stage", "gold_scenario"):
        if opt[flag]:
            raise EmpathyError(f"--{flag.replace('_', '-')} does not go with --write")
    folder, count = Path(opt["write"]).expanduser(), opt["count"]
    most = opt["max_attempts"] or _ATTEMPTS_AN_ITEM * count
    benchmark, templates = robot.load("test", data_location(opt)), LLMOptions.of(opt).templates()
    check_folder(folder)
    llm = open_llm(LLMOptions.of(opt).for_back_end())
    tally = write_scenarios(folder, benchmark, llm, templates, count, most, opt["seed"])
    for fault, times in tally.faults.most_common():
        print(f"  {times:>6,} dropped: {fault}")
    if tally.kept < count:
        raise EmpathyError(
            f"{folder}: only {tally.kept:,} of {tally.attempts:,} drafts passed, and --count is "
            f"{count:,}; raise --max-attempts to go on, or use a stronger model"
        )
    path = printable(str(folder / ITEMS))
    print(f"{path}: {tally.kept:,} model-written items, of {tally.attempts:,} drafts")


def _export(opt: Options) -> None:
    from parlai_empathy.tasks.robot import corpus as robot
    from parlai_empathy.tasks.robot.scenarios.chat_export import export_chat
    from parlai_empathy.tasks.robot.stages import STAGES, Setting

    stages = [opt["stage"]] if opt["stage"] else STAGES
    settings = [Setting(stage, opt["gold_scenario"]) for stage in stages]
    split = robot.load(opt["split"], data_location(opt), opt["scenarios"])
    target = Path(opt["export_chat"]).expanduser()
    check_outputs([target], [split.path], data_location(opt))
    count = export_chat(target, split, settings, LLMOptions.of(opt).templates())
    left_out = f"{split.test_items_dropped:,} test items left out"
    print(printable(f"Wrote {count:,} chats to {target}; {left_out}"))
