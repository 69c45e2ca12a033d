"""`empathy_robot`: a scene in; the scenario, a plan or the robot's actions out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.utils import logging

from parlai_empathy.core.options import data_location, positive_int
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot import options as robot_options
from parlai_empathy.tasks.robot.benchmark import RobotBenchmark
from parlai_empathy.tasks.robot.figures import CONSTANT, FIGURE_KEYS
from parlai_empathy.tasks.robot.frames import find_footage, footage_hash
from parlai_empathy.tasks.robot.stages import TASK, Setting, StageExample
from parlai_empathy.teachers.base import EmpathyTeacher
from parlai_empathy.teachers.robot_metrics import AnswerBook

_DEFAULT_STAGE, _DEFAULT_FRAMES = "actions", 10
#: A profile, a script and an utterance come to this many tokens or fewer.
_INPUT_TOKENS = 256


@dataclass(frozen=True)
class _Split:
    benchmark: RobotBenchmark
    #: The video or folder of frames, by script. Empty where the script stands in.
    footage: Mapping[str, Path]
    book: AnswerBook


class RobotTeacher(EmpathyTeacher):
    """With --videos, an agent gives the number of frames that it used in `frames_seen`."""

    task = TASK

    @classmethod
    def add_flags(cls, group: Any) -> None:
        group.add_argument(
            "--stage",
            choices=robot_options.STAGE_CHOICES,
            default=_DEFAULT_STAGE,
            help="What to write: the scenario behind the scene, a plan, or the robot's actions.",
        )
        robot_options.add_gold_scenario_flag(group)
        robot_options.add_all_references_flag(group)
        robot_options.add_scenarios_flag(group)
        group.add_argument(
            "--videos",
            metavar="DIR",
            help="For each script, ID.mp4 or a folder ID of images. Frames replace the script.",
        )
        group.add_argument(
            "--frames",
            type=positive_int,
            default=_DEFAULT_FRAMES,
            help="Frames to take from each, evenly spaced.",
        )

    @property
    def _stage(self) -> str:
        return str(self.opt.get("stage", _DEFAULT_STAGE))

    @property
    def _frames(self) -> int:
        if type(count := self.opt.get("frames", _DEFAULT_FRAMES)) is not int or count < 1:
            raise EmpathyError(f"-t {self.task}: frames={count} is not a whole number above 0")
        return count

    def _switch(self, key: str) -> bool:
        """`-t name:key=value` goes round the parser and its checks."""
        if (value := self.opt.get(key, False)) not in (True, False):
            raise EmpathyError(f"-t {self.task}: {key}={value} is neither true nor false")
        return bool(value)

    def getID(self) -> str:
        # ParlAI refuses to train on two tasks with one id.
        return f"{self.task}:{self._stage}{'+scenario' * self._switch('gold_scenario')}"

    def load(self) -> _Split:
        videos = self.opt.get("videos")
        # An agent may learn from any label, so training has the preferred one alone.
        several = self._switch("all_references") and self.split != "train"
        setting = Setting(self._stage, self._switch("gold_scenario"), bool(videos), several)
        source = data_location(self.opt), self.opt.get("scenarios")
        benchmark = RobotBenchmark(setting, self.split, *source)
        if dropped := benchmark.split.test_items_dropped:
            logging.info(f"{benchmark.split.path}: {dropped:,} test items are left out.")
        scripts = sorted({example.script_id for example in benchmark.examples}) if videos else []
        footage = {name: find_footage(Path(str(videos)).expanduser(), name) for name in scripts}
        return _Split(benchmark, footage, AnswerBook(benchmark))

    def read_episodes(self) -> Iterator[Sequence[StageExample]]:
        return ((example,) for example in self.data.benchmark.examples)

    def message(self, entry: StageExample) -> Message:
        message = Message(
            text="\n".join(entry.lines),
            labels=list(entry.references),
            robot_stage=self._stage,
            robot_actions=list(self.data.benchmark.split.actions),
            conv_id=entry.id,
            turn=1,
        )
        if self.data.footage:
            message.update(video=str(self.data.footage[entry.script_id]), frames=self._frames)
        return message

    def custom_evaluation(
        self, teacher_action: Message, labels: Sequence[str] | None, model_response: Message
    ) -> None:
        if self.data.footage and not model_response.get("frames_seen"):
            raise EmpathyError(
                "--videos: this agent does not look at frames, so it would see nothing of the "
                "scene; drop the flag, or use -m empathy/llm with --llm-url"
            )
        if not labels or self.training:
            return
        answer = model_response.get("text")
        self.data.book.add(answer, labels)
        for key, value in self.data.benchmark.score(answer or "", labels).items():
            self.metrics.add(key, AverageMetric(value))

    def reset_metrics(self) -> None:
        super().reset_metrics()
        self.data.book.clear()

    def report(self) -> dict[str, Any]:
        report = super().report()
        # A missing answer scores 0, unless the agent never answers, as in a dry run.
        if not (whole := self.data.book.metrics()):
            return {k: v for k, v in report.items() if k.removeprefix(CONSTANT) not in FIGURE_KEYS}
        return {**report, **whole}

    def data_signature(self) -> dict[str, Any]:
        fields = {**self.data.benchmark.data_signature(), "mutators": self.opt.get("mutators")}
        if footage := list(self.data.footage.values()):
            fields |= {"frames": self._frames, "videos_hash": footage_hash(footage)}
        return fields

    def check_learner(self, agent: Any) -> None:
        """Called before one of our agents trains."""
        self._warn_of_cut_input(agent)
        if self._stage != "actions" or not hasattr(agent.model, "reply_ids"):
            return
        if "<" not in agent.model.tokenizer.decode(agent.model.reply_ids("<None>")):
            raise EmpathyError(
                f"--base-model {agent.opt['encoder']}: its vocabulary has no <, so it could never "
                "write an action; choose another, such as distilbert/distilgpt2"
            )

    def _warn_of_cut_input(self, agent: Any) -> None:
        if agent.getID() == "empathy/llm":  # It reports its own shortening.
            return
        limit = agent.opt.get("text_truncate") or agent.opt.get("truncate") or 0
        if 0 < limit < _INPUT_TOKENS:
            logging.warning(
                f"The agent reads {limit} tokens, which can cut off the character; "
                f"give --text-truncate {_INPUT_TOKENS}."
            )

    def conclude(self, report: dict[str, Any], agent: Any) -> dict[str, Any]:
        self._warn_of_cut_input(agent)
        signature = self.data.benchmark.signature(int(report.get("exs", 0)))
        logging.info(
            f"The {CONSTANT}* figures are of one answer to every item, chosen on the "
            f"{signature['constant_chosen_on']} items."
        )
        return {**signature, **self.data_signature()}
