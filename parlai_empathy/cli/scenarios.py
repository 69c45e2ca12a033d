"""`empathy scenarios`: write new items for the robot, or export items for a trainer or Unity."""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location, positive_int
from parlai_empathy.errors import EmpathyError, counted, printable
from parlai_empathy.models.llm.settings import LLMOptions
from parlai_empathy.outputs import check_outputs
from parlai_empathy.tasks.robot import options as robot_options

if TYPE_CHECKING:
    from parlai_empathy.tasks.robot.house.household import Household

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
    group.add_argument(
        "--export-unity",
        metavar="FILE",
        help="Write --item and --answer as a script for VirtualHome's Unity renderer, in JSON.",
    )
    group.add_argument(
        "--item",
        metavar="NUMBER",
        help="From 0: a test item, or with --scenarios one of that file's train or valid items.",
    )
    group.add_argument("--answer", metavar="TEXT", help="Defaults to the preferred reference.")
    robot_options.add_house_flags(
        parser.add_argument_group("The house"),
        "Write or export only items whose responses run in VirtualHome.",
    )
    add_datapath_flag(group)
    add_data_flag(group)


def run(opt: Options) -> None:
    jobs = {"write": _write, "export_chat": _export, "export_unity": _export_unity}
    if len(chosen := [job for name, job in jobs.items() if opt[name]]) != 1:
        raise EmpathyError("give either --write DIR or --export-chat FILE, or --export-unity FILE")
    if not opt["export_unity"]:
        robot_options.refuse_unused_house(opt)
        for name in ("item", "answer"):
            if opt[name] is not None:
                raise EmpathyError(f"--{name} is for --export-unity")
    chosen[0](opt)


def _household(opt: Options) -> "Household":
    from parlai_empathy.tasks.robot.house.household import Household

    return Household.open(data_location(opt), opt["house"], opt["house_actions"])


def _house_files(opt: Options) -> list[Path]:
    return [Path(opt[name]).expanduser() for name in robot_options.HOUSE_FILES if opt[name]]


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
    household = _household(opt) if opt["simulate"] else None
    llm = open_llm(LLMOptions.of(opt).for_back_end())
    tally = write_scenarios(folder, benchmark, llm, templates, count, most, opt["seed"], household)
    for fault, times in tally.faults.most_common():
        print(f"  {times:>6,} dropped: {fault}")
    if tally.kept < count:
        raise EmpathyError(
            f"{folder}: only {tally.kept:,} of {counted(tally.attempts, 'draft')} passed, and "
            f"--count is {count:,}; raise --max-attempts to go on, or use a stronger model"
        )
    path = printable(str(folder / ITEMS))
    print(
        f"{path}: {counted(tally.kept, 'model-written item')}, of "
        f"{counted(tally.attempts, 'draft')}"
    )


def _export(opt: Options) -> None:
    from parlai_empathy.tasks.robot import corpus as robot
    from parlai_empathy.tasks.robot.scenarios.chat_export import export_chat
    from parlai_empathy.tasks.robot.stages import STAGES, Setting

    stages = [opt["stage"]] if opt["stage"] else STAGES
    settings = [Setting(stage, opt["gold_scenario"]) for stage in stages]
    split = robot.load(opt["split"], data_location(opt), opt["scenarios"])
    target = Path(opt["export_chat"]).expanduser()
    check_outputs([target], [split.path, *_house_files(opt)], data_location(opt))
    left_out = f"{counted(split.test_items_dropped, 'test item')} left out"
    if opt["simulate"]:
        act = _household(opt).act
        # An export has the preferred response alone.
        kept = [
            item
            for item in split.items
            if not any(act(item.script, best.actions).cause for best in item.responses[:1])
        ]
        if not kept:
            raise EmpathyError(f"{split.path}: no preferred response of {split.name} runs")
        left_out += f", and {len(split.items) - len(kept):,} whose response does not run"
        split = replace(split, items=kept)
    count = export_chat(target, split, settings, LLMOptions.of(opt).templates())
    print(printable(f"Wrote {counted(count, 'chat')} to {target}; {left_out}"))


def _export_unity(opt: Options) -> None:
    from parlai_empathy.files import write_json
    from parlai_empathy.tasks.robot import corpus as robot
    from parlai_empathy.tasks.robot.house.unity import unity_script

    if opt["item"] is None:
        raise EmpathyError("--export-unity needs --item NUMBER")
    if opt["split"] == "valid" and not opt["scenarios"]:
        raise EmpathyError("--item is a test item; for one of valid, also give --scenarios")
    name = opt["split"] if opt["scenarios"] else "test"
    split = robot.load(name, data_location(opt), opt["scenarios"])
    if not (item := next((item for item in split.items if item.id == str(opt["item"])), None)):
        other = "valid" if name == "train" else "train"
        hint = f"; its other items need -dt {other}" if opt["scenarios"] else ""
        raise EmpathyError(f"--item {opt['item']}: is no {name} item of {split.path}{hint}")
    if opt["answer"] is None and not item.responses:
        raise EmpathyError(f"--item {item.id}: has no preferred response; give --answer")
    answer = item.responses[0].actions if opt["answer"] is None else opt["answer"]
    target = Path(opt["export_unity"]).expanduser()
    check_outputs([target], [split.path, *_house_files(opt)], data_location(opt))
    content = unity_script(_household(opt), item, answer)
    write_json(target, content)
    print(
        printable(
            f"Wrote {counted(len(content['script']), 'line')} for {name} item {item.id} to {target}"
        )
    )
    for failure in content["left_out"]:
        print(printable(f"  {failure['action'] or 'the answer'} is left out: {failure['detail']}"))
