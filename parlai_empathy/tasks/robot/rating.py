"""The robot's rating scheme: a reference-free rubric, and the scenes that raters are shown."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from parlai_empathy.core.runs import LoggedReply, Run, Table
from parlai_empathy.core.samples import USER, Turn
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings.items import GOLD, Draw, Item, System, plain_line
from parlai_empathy.ratings.judge.base import Results
from parlai_empathy.ratings.rating_set import RatingSet
from parlai_empathy.ratings.rubric import Question, Rubric
from parlai_empathy.ratings.scheme import RatingScheme
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.benchmark import check_same_items
from parlai_empathy.tasks.robot.constant import constant_name
from parlai_empathy.tasks.robot.figures import DIVERSITY_HEADINGS, constant_part
from parlai_empathy.tasks.robot.stages import KIND, is_scene, scene_lines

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
    """Give the stage that all the runs answer; None if they are not the robot's."""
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


class RobotScheme(RatingScheme):
    """It reads two options: `scenarios`, and `constant`, whether to add the constant baseline."""

    def rubric(self, draw: Draw) -> Rubric:
        return robot_rubric(_stage(draw), draw.is_pairwise)

    def draw_items(self, draw: Draw) -> tuple[dict[str, System], list[Item]]:
        return _draw_scenes(draw)

    def recognises(self, context: Sequence[str]) -> bool:
        return is_scene(context)

    def turns(self, context: Sequence[str], speakers: Sequence[str] = ()) -> list[Turn]:
        headed_lines = (line.partition(": ") for line in context)
        return [Turn(USER, text, heading) for heading, _, text in headed_lines]

    def transcript(self, context: Sequence[str], speakers: Sequence[str] = ()) -> list[str]:
        return list(context)

    def judged_fields(self, draw: Draw) -> dict[str, Any]:
        return {"stage": _stage(draw)}

    def add_judged_tables(
        self, results: Results, items: Sequence[Item], rubric: Rubric, draw: Draw
    ) -> None:
        # It brings scipy, which a study's pages have no use for.
        from parlai_empathy.tasks.robot.judging import add_ratings, add_win_rates

        if draw.is_pairwise:
            add_win_rates(results, items, _stage(draw))
        else:
            legal = robot.load("test", draw.location).actions
            add_ratings(results, items, rubric, _stage(draw), legal)

    def analysis_tables(self, ratings: RatingSet) -> list[Table]:
        reports = {
            system: report
            for system, report in ratings.system_metrics.items()
            if report.keys() & DIVERSITY_HEADINGS
        }
        keys = [key for key in DIVERSITY_HEADINGS if any(key in r for r in reports.values())]
        if not keys:
            return []
        rows = [(system, *map(report.get, keys)) for system, report in reports.items()]
        columns = ("system", *(DIVERSITY_HEADINGS[key] for key in keys))
        return [Table("Diversity of the answers", columns, rows, "Of each system's whole run.")]


SCHEME = RobotScheme(
    suits_learned_rater=False,
    has_units=False,
    rated_label="Robot's answer",
    compared_label="Answer",
    # It is model-written.
    check_context=(
        "Character: Personality: Warm and quiet; Profession: Librarian; Hobbies: Gardening",
        "Scenario: She has found her old school photos in the attic, and misses her friends.",
        'Scene: the person does [Walk] <sofa> (1), [Sit] <sofa> (1), and says "So long ago."',
    ),
    likert_template="robot_judge_likert",
    pairwise_template="robot_judge_pairwise",
    empty_reply_loses=True,
)


def _stage(draw: Draw) -> str:
    return str(robot_stage(draw.runs))


def _draw_scenes(draw: Draw) -> tuple[dict[str, System], list[Item]]:
    """Draw items that every run answered. Each is shown with its true scenario, as published."""
    runs, with_constant = draw.runs, draw.options.get("constant") is not False
    robot_stage(runs)  # It refuses runs of different stages.
    first_run = next(iter(runs.values()))
    constant = constant_name(first_run.signature)
    if taken := runs.keys() & {GOLD, constant}:
        raise EmpathyError(f"{runs[min(taken)].path}: its name is taken; write NAME=FILE")
    systems = {name: System(run.signature, run.report) for name, run in runs.items()}
    if with_constant:
        systems[constant] = System(report=constant_part(first_run.report))
    if draw.with_gold:
        systems[GOLD] = System()
    if draw.is_pairwise and len(systems) < 2:
        raise EmpathyError(f"--runs: for pairwise give a second run, or {GOLD}")
    split_name = str(first_run.signature.get("split"))
    split = robot.load(split_name, draw.location, draw.options.get("scenarios"))
    scenes = {item.id: scene_lines(item, with_scenario=True) for item in split.items}
    logs = {name: _answers(run, split) for name, run in runs.items()}
    shared = sorted(set(scenes).intersection(*logs.values()), key=int)
    if len(shared) < draw.count:
        raise EmpathyError(
            f"--items {draw.count}: only {counted(len(shared), 'item is', 'items are')} in all of "
            f"{', '.join(str(run.path) for run in runs.values())}"
        )
    random.Random(f"{draw.seed}:items").shuffle(shared)
    items = []
    for item in shared[: draw.count]:
        logged = {name: answers[item] for name, answers in logs.items()}
        replies = {name: plain_line(answer.reply or "") for name, answer in logged.items()}
        metrics = {name: answer.metrics for name, answer in logged.items()}
        first_answer = next(iter(logged.values()))
        reference = plain_line(first_answer.references[0])
        if with_constant:
            replies[constant] = plain_line(first_run.signature["constant"])
            metrics[constant] = constant_part(first_answer.metrics)
        if draw.with_gold:
            replies[GOLD] = reference
        items.append(Item(item, [*map(plain_line, scenes[item])], [reference], replies, metrics))
    return systems, items


def _answers(run: Run, split: robot.RobotSplit) -> dict[str, LoggedReply]:
    check_same_items(split, run.signature, run.path)
    logged = run.replies()
    if not all(answer.conv_id and answer.references for answer in logged):
        raise EmpathyError(f"{run.logs}: keep the fields conv_id and eval_labels")
    if all(answer.reply is None for answer in logged):
        raise EmpathyError(f"{run.path}: its logs have no answers")
    return {answer.conv_id: answer for answer in logged}
