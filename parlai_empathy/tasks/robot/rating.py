"""The robot's reference-free rubric, and the items that judges and raters are shown."""

import random
from collections.abc import Mapping
from pathlib import Path

from parlai_empathy.core.runs import LoggedReply, Run
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.rubric import Question, Rubric
from parlai_empathy.ratings.study.design import GOLD, Design, Item, Settings, System, plain_line
from parlai_empathy.ratings.study.planning import plan_items
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.benchmark import check_same_items
from parlai_empathy.tasks.robot.constant import constant_name
from parlai_empathy.tasks.robot.figures import constant_part
from parlai_empathy.tasks.robot.stages import KIND, scene_lines

#: The benchmark's dimensions, in our words: what a better answer does. Stage 1 has the first four.
_DIMENSIONS = {
    "association": "fit what the person did, said and meant",
    "coherence": "hold together{agree}",
    "emotional_communication": "grasp and care for the person's feelings{show}",
    "individual_understanding": "take this person's view, and accept who they are",
    "emotion_regulation": "comfort, encourage or praise in a way that suits this person",
    "helpfulness": "give real help with what the person wants",
    "adaptability": "suit this very scene, and avoid stock responses",
}
_WROTE = {
    "understanding": "its guess at what lies behind the scene",
    "planning": "its plan for a kind response",
    "actions": "its actions, each in angle brackets, and what it then says",
}


def robot_stage(runs: Mapping[str, Run]) -> str | None:
    """The stage that all the runs answer; None if they are not the robot's."""
    stages = {
        run.signature.get("stage") if run.signature.get("kind") == KIND else None: run
        for run in runs.values()
    }
    if len(stages) > 1:
        first, second, *_ = stages.values()
        raise EmpathyError(f"{first.path} and {second.path}: are not of the same task and stage")
    return next(iter(stages), None)


def robot_rubric(stage: str, pairwise: bool) -> Rubric:
    responds = stage != "understanding"
    more = {"agree": ", with words and deeds that agree", "show": ", and show a fitting emotion"}
    more = more if responds else dict.fromkeys(more, "")
    form = "Which answer does more to {}?" if pairwise else "How well does the answer {}?"
    questions = tuple(
        Question(name, form.format(text.format(**more)), high="fully")
        for name, text in list(_DIMENSIONS.items())[: None if responds else 4]
    )
    instructions = (
        "A home robot watched a person. You are told the true scenario, which the robot may not "
        f"have known. The robot's answer is {_WROTE[stage]}. Read the scene, then "
        + ("compare two answers." if pairwise else "rate the answer.")
    )
    return Rubric(instructions, questions, (0, 10))


def plan_scenes(
    kind: str,
    runs: Mapping[str, Run],
    with_gold: bool,
    settings: Settings,
    asked: Rubric,
    location: DataLocation,
    scenarios: str | Path | None = None,
    with_constant: bool = True,
) -> Design:
    """As `plan_replies`. Every item is shown with its true scenario and script, as published."""
    first = next(iter(runs.values()))
    constant = constant_name(first.signature)
    if taken := runs.keys() & {GOLD, constant}:
        raise EmpathyError(f"{runs[min(taken)].path}: its name is taken; write NAME=FILE")
    if kind == "pairwise" and len(runs) + with_gold + with_constant < 2:
        raise EmpathyError(f"--runs: for pairwise give a second run, or {GOLD}")
    split = robot.load(str(first.signature.get("split")), location, scenarios)
    scenes = {item.id: scene_lines(item, with_scenario=True) for item in split.items}
    logs = {name: _answers(run, split) for name, run in runs.items()}
    shared = sorted(set(scenes).intersection(*logs.values()), key=int)
    if len(shared) < settings.items:
        raise EmpathyError(
            f"--items {settings.items}: only {len(shared)} items are in all of "
            f"{', '.join(str(run.path) for run in runs.values())}"
        )
    random.Random(f"{settings.seed}:items").shuffle(shared)
    items = []
    for item in shared[: settings.items]:
        logged = {name: answers[item] for name, answers in logs.items()}
        replies = {name: plain_line(answer.reply or "") for name, answer in logged.items()}
        metrics = {name: answer.metrics for name, answer in logged.items()}
        anyone = next(iter(logged.values()))
        reference = plain_line(anyone.references[0])
        if with_constant:
            replies[constant] = plain_line(first.signature["constant"])
            metrics[constant] = constant_part(anyone.metrics)
        if with_gold:
            replies[GOLD] = reference
        items.append(Item(item, [*map(plain_line, scenes[item])], [reference], replies, metrics))
    systems = {name: System(run.signature, run.report) for name, run in runs.items()}
    systems |= {constant: System(report=constant_part(first.report))} if with_constant else {}
    systems |= {GOLD: System()} if with_gold else {}
    return plan_items(kind, settings, asked, systems, items)


def _answers(run: Run, split: robot.RobotSplit) -> dict[str, LoggedReply]:
    check_same_items(split, run.signature, run.path)
    logged = run.replies()
    if not all(answer.conv_id and answer.references for answer in logged):
        raise EmpathyError(f"{run.logs}: keep the fields conv_id and eval_labels")
    if all(answer.reply is None for answer in logged):
        raise EmpathyError(f"{run.path}: its logs have no answers")
    return {answer.conv_id: answer for answer in logged}
