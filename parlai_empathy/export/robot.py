"""The robot's ranked responses as chats or pairs, with the prompts that `empathy/llm` sends."""

from collections.abc import Iterator
from dataclasses import replace

from parlai_empathy.core.samples import ASSISTANT, USER, Turn
from parlai_empathy.errors import EmpathyError
from parlai_empathy.export.chats import Line, messages
from parlai_empathy.export.preferences import Pairs
from parlai_empathy.models.llm.templates import Templates
from parlai_empathy.tasks.robot.prompts import stage_prompt
from parlai_empathy.tasks.robot.stages import stage_examples
from parlai_empathy.tasks.robot.task import RobotTask


def scene_lines(task: RobotTask, by_reply: bool, system_prompt: str) -> Iterator[Line]:
    """Give each scene with its preferred response, as `chat_lines` gives a conversation."""
    for scene, (preferred, *_), marks in _ranked(task):
        chat = messages([scene, Turn(ASSISTANT, preferred)], system_prompt)
        parts = {"prompt": chat[:-1], "completion": chat[-1:]} if by_reply else {"messages": chat}
        yield parts | marks


def ranked_pairs(task: RobotTask, system_prompt: str) -> Pairs:
    """Pair each scene's preferred response with each of its others."""
    pairs = Pairs(system_prompt)
    for scene, (preferred, *others), marks in _ranked(task):
        if not others:
            pairs.left_out[f"--stage {task.setting.stage} has one response only"] += 1
        for other in others:
            pairs.add([scene], preferred, other, marks)
    return pairs


def _ranked(task: RobotTask) -> Iterator[tuple[Turn, tuple[str, ...], Line]]:
    if task.split == "test":
        raise EmpathyError("the robot's test items never enter training; export train or valid")
    for flag in ("videos", "simulate", "subset"):
        if getattr(task.settings, flag):
            raise EmpathyError(f"-t {task.name}: --{flag} does not go with an export")
    split, stage, templates = task.corpus_split, task.setting.stage, Templates(None)
    is_written = {item.id: item.is_model_written for item in split.items}
    for example in stage_examples(split, replace(task.setting, all_references=True)):
        prompt = stage_prompt(templates, stage, example.lines, split.actions)
        marks = {"id": example.id, "stage": stage, "model_written": is_written[example.id]}
        yield Turn(USER, next(prompt())), tuple(example.references), marks
