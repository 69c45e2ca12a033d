"""A stage's prompt for an LLM, and the answer in what it writes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parlai_empathy.core import samples
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.models.llm.answers.replies import TAKING_BACK, without_framing
from parlai_empathy.models.llm.base import Prompt
from parlai_empathy.models.llm.parser import without_reasoning
from parlai_empathy.models.llm.questions import Question, Wording, WorkedExamples
from parlai_empathy.models.llm.shots import draw
from parlai_empathy.models.llm.templates import Shot, Templates
from parlai_empathy.tasks.robot.actions import as_phrase
from parlai_empathy.tasks.robot.corpus import RobotSplit
from parlai_empathy.tasks.robot.frames import sample_frames
from parlai_empathy.tasks.robot.stages import SCENARIO, Setting, stage_examples

_NEXT_ITEM = re.compile(r"\n[^\S\n]*\**Character\**:")
_FINAL_ANSWER = re.compile(r"(?i)\b(?:final|corrected|revised) (?:answer|response|actions)\*{0,2}:")
#: "Not <a>", "I would not use <a> or <b>". The benchmark counts every tag, wherever it stands.
_REJECTED_ACTIONS = re.compile(
    r"(?i)(?:\b(?:not|never|cannot|avoid|skip|without|instead of|rather than|no need (?:to|for))"
    r"|n['\u2019]t)(?: \w{1,20}){0,2} (?!<dialogue>)<\w{1,80}>(?:,? n?or <\w{1,80}>)*"
    r"|<\w{1,80}> (?:is|would be|would|does)(?: not|n['\u2019]t| wrong| unhelpful)\b"
)


@dataclass(frozen=True, kw_only=True)
class SceneQuestion(Question):
    """Answer one stage. A scene is no history, so --history-size does not cut it."""

    stage: str
    lines: Sequence[str]
    actions: Sequence[str]

    def word(self, prompt: samples.Prompt, wording: Wording) -> Prompt:
        return stage_prompt(wording.templates, self.stage, self.lines, self.actions, wording.shots)

    def read(self, written: str) -> str:
        return parse_answer(written)

    def notes(self, prompt: samples.Prompt) -> dict[str, Any]:
        return {"frames_seen": len(prompt.images)}


def posed_scene(
    prompt: samples.Prompt, task_id: str, read_train: Callable[[], RobotSplit]
) -> samples.Prompt:
    """Give the prompt with its question, and with the frames of its video if it has one."""
    details, lines = prompt.details, prompt.turns[-1].text.split("\n")
    stage = details["robot_stage"]

    def shots(count: int, seed: int, history: int) -> list[Shot]:
        return robot_shots(read_train(), stage, lines, count, seed)

    question = SceneQuestion(
        template=f"robot_{stage}",
        examples=WorkedExamples(task_id, shots),
        stage=stage,
        lines=lines,
        actions=details["robot_actions"],
    )
    video = details.get("video")
    frames = sample_frames(Path(video), details["frames"]) if video else ()
    return replace(prompt, questions=[question], images=frames)


def stage_prompt(
    templates: Templates,
    stage: str,
    lines: Sequence[str],
    actions: Sequence[str],
    shots: Sequence[Shot] = (),
) -> Prompt:
    """A prompt that is too long loses its examples, then the list of actions. The scene stays."""

    def filled(names: Sequence[str], count: int) -> str:
        fields = {"actions": names, "phrases": [as_phrase(name) for name in names]}
        return templates.render(
            f"robot_{stage}", {"lines": lines, "shots": shots[:count], **fields}
        )

    def versions() -> Iterator[str]:
        for count in range(len(shots), -1, -1):
            yield filled(actions, count)
        yield filled((), 0)

    return versions


def robot_shots(
    train: RobotSplit, stage: str, like: Sequence[str], count: int, seed: int
) -> list[Shot]:
    """They show a script, never frames, and a scenario only if the input `like` does."""
    setting = Setting(stage, any(line.startswith(SCENARIO) for line in like))
    examples = draw(stage_examples(train, setting), count, seed)
    return [Shot(example.lines, example.references[0]) for example in examples]


def parse_answer(text: str) -> str:
    """Without reasoning, a preamble, invented items, or what the model itself rejects."""
    text = _NEXT_ITEM.split(without_reasoning(text))[0]
    if corrections := list(TAKING_BACK.finditer(text, 1)):
        text = text[corrections[-1].end() :].lstrip(" ,.:!*)\n")
    text = _FINAL_ANSWER.split(text)[-1].lstrip(" *\n")
    text = without_framing(text, "Robot", "(?:answer|scenario|plan|response|actions|sentence)")
    return one_line(_REJECTED_ACTIONS.sub("", text))
