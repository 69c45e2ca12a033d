"""One example on its way through `empathy/llm`: what was asked, and how it went."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, SumMetric
from parlai.utils import logging

from parlai_empathy.agents.base import Request
from parlai_empathy.core.runs import SKIPPED_KEY
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.models.llm.base import TROUBLE_KEYS, Completion, usage
from parlai_empathy.tasks.robot.frames import sample_frames

#: The message's field that says, for each line of the history, whether it was the model's side's.
OWN_LINES = "empathy_own_lines"
#: For each reply template: the model's side, then the other.
NAMES = {"reply": ("Listener", "Speaker"), "support": ("Supporter", "Seeker")}


@dataclass(frozen=True)
class Scene:
    """What the robot's task tells beside its text."""

    stage: str
    actions: Sequence[str]
    frames: tuple[str, ...]


@dataclass
class Turn:
    """One example's prompt lines, and the answers to them. It holds nothing gold."""

    #: None in a chat, and in a task that is not ours.
    example_id: str | None
    lines: Sequence[str]
    task: str
    #: The label set to choose from, and the template to reply with. ESConv has both.
    label_set: str | None = None
    template: str | None = None
    candidates: Sequence[str] = ()
    scene: Scene | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    completions: list[Completion] = field(default_factory=list)

    @property
    def failure(self) -> str | None:
        return next((c.failed for c in self.completions if c.failed), None)

    def troubles(self) -> dict[str, bool]:
        return {
            key: any(getattr(completion, name) for completion in self.completions)
            for key, name in TROUBLE_KEYS.items()
        }

    def metrics(self) -> dict[str, Any]:
        rates = {key: AverageMetric(happened) for key, happened in self.troubles().items()}
        return self._cost() | rates

    def skipped(self) -> dict[str, Any]:
        """The fields that tell our teachers to score nothing. Another would count the turn."""
        if self.example_id is None:
            raise self.error(str(self.failure))
        logging.warning(printable(f"Skipped the example {self.example_id}: {self.failure}"))
        return {"metrics": {**self._cost(), SKIPPED_KEY: SumMetric(1)}}

    def error(self, cause: str) -> EmpathyError:
        if self.example_id is None:
            return EmpathyError(cause)
        return EmpathyError(
            f"example {self.example_id}: {cause}. If this example always fails, "
            "--llm-skip-failures goes on without it"
        )

    def _cost(self) -> dict[str, Any]:
        return {key: SumMetric(count) for key, count in usage(self.completions).items()}


def read_turn(request: Request, message: Message) -> Turn:
    """Of the message, only what tells the example, the task and the speakers is read."""
    task = str(message.get("id", ""))
    has_id = "conv_id" in message and "turn" in message
    example_id = f"{message['conv_id']}#{message['turn']}" if has_id else None
    if label_set := message.get("label_set"):
        return Turn(example_id, request.context, task, label_set)
    if stage := message.get("robot_stage"):
        video = message.get("video")
        frames = sample_frames(Path(video), message["frames"]) if video else ()
        scene = Scene(stage, message["robot_actions"], frames)
        # A scene is no history, so --history-size must not cut it.
        return Turn(example_id, message["text"].split("\n"), task, scene=scene)
    is_support = "strategy_candidates" in message
    template = "support" if is_support else "reply"
    spoken = zip(message[OWN_LINES], request.context, strict=True)
    lines = [f"{NAMES[template][not is_own]}: {text}" for is_own, text in spoken]
    label_set = "strategies" if is_support else None
    return Turn(example_id, lines, task, label_set, template, request.candidates)
