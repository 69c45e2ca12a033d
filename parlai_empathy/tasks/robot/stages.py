"""What each stage is shown, and what its answer is set against."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.tasks.robot import options
from parlai_empathy.tasks.robot.corpus import RobotItem, RobotSplit, words

TASK = options.TASK
#: The `kind` of its signatures.
KIND = "robot"
TASK_LINES = {
    "understanding": "Task: Say what lies behind this scene.",
    "planning": "Task: Plan the robot's empathetic response.",
    "actions": "Task: Give the robot's actions, and what it says.",
}
STAGES = tuple(TASK_LINES)

SCENARIO = "Scenario: "
_CHARACTER, _SCENE = "Character: ", "Scene: the person "
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setting:
    stage: str
    gold_scenario: bool = False
    #: Whether frames take the place of the person's script.
    has_frames: bool = False
    all_references: bool = False

    def __post_init__(self) -> None:
        if self.stage not in STAGES:
            raise EmpathyError(f"--stage {self.stage}: choose from {', '.join(STAGES)}")
        if self.gold_scenario and self.stage == "understanding":
            raise EmpathyError(
                "--gold-scenario would show --stage understanding its own reference; "
                "it is for planning or actions"
            )


@dataclass(frozen=True)
class StageExample:
    id: str
    script_id: str
    #: At most four, which is what our agents keep of a history. The last is the task.
    lines: tuple[str, ...]
    #: The preferred one first.
    references: tuple[str, ...]


def scene_lines(item: RobotItem, with_scenario: bool, has_frames: bool = False) -> tuple[str, ...]:
    seen = "is seen in the frames" if has_frames else f"does {', '.join(item.script)}"
    return (
        _CHARACTER + item.character,
        *([SCENARIO + item.scenario] if with_scenario else []),
        f'{_SCENE}{seen}, and says "{item.dialogue}"',
    )


def is_scene(context: Sequence[str]) -> bool:
    """Tells `scene_lines` from a conversation, also in a study's exported table."""
    return len(context) > 1 and context[0].startswith(_CHARACTER) and context[-1].startswith(_SCENE)


def stage_examples(split: RobotSplit, setting: Setting) -> list[StageExample]:
    """An unfit item is left out of training. In the test set it is an error."""
    examples, unfit = [], []
    for item in split.items:
        scene = scene_lines(item, setting.gold_scenario, setting.has_frames)
        preferred, *others = _references(item, setting.stage) or [""]
        if not preferred:
            unfit.append(f"item {item.id} (from 0): no preferred reference for {setting.stage}")
        elif holds(scene, preferred):
            unfit.append(f"item {item.id} (from 0): the input of {setting.stage} has its reference")
        else:
            references = (preferred, *filter(None, others if setting.all_references else ()))
            lines = (*scene, TASK_LINES[setting.stage])
            examples.append(StageExample(item.id, item.script_id, lines, references))
    if unfit and (split.name == "test" or not examples):
        raise EmpathyError(f"{split.path}, {unfit[0]}")
    if unfit:
        _log.warning(
            f"{split.path}: {counted(len(unfit), 'item is', 'items are')} left out, such as "
            f"{unfit[0]}"
        )
    return examples


def holds(lines: Sequence[str], reference: str) -> bool:
    return f" {words(reference)} " in f" {words(' '.join(lines))} "


def _references(item: RobotItem, stage: str) -> list[str]:
    if stage == "understanding":
        return [item.scenario]
    return [r.plan if stage == "planning" else r.actions for r in item.responses]
