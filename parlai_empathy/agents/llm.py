"""`empathy/llm`: any local or served language model, on every task and in chat."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, SumMetric
from parlai.utils.misc import warn_once

from parlai_empathy.agents.base import EmpathyAgent, Request, ranked_fields
from parlai_empathy.agents.llm_options import (
    add_llm_flags,
    llm_settings,
    llm_templates,
    whole_number,
)
from parlai_empathy.corpora import catalog, labelled, robot, user_files
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.base import (
    TROUBLE_KEYS,
    Completion,
    Illustrated,
    Prompt,
    open_llm,
    usage,
)
from parlai_empathy.models.llm.parser import parse_label, parse_reply
from parlai_empathy.models.llm.shots import label_shots, reply_shots
from parlai_empathy.models.llm.templates import Shot
from parlai_empathy.robot.frames import sample_frames
from parlai_empathy.robot.prompts import parse_answer, robot_shots, stage_prompt
from parlai_empathy.robot.stages import TASK as ROBOT_TASK
from parlai_empathy.teachers.options import data_location, split_task

_OWN_LINES = "empathy_own_lines"
#: For each reply template: the model's side, then the other.
_NAMES = {"reply": ("Listener", "Speaker"), "support": ("Supporter", "Seeker")}


@dataclass(frozen=True)
class _Scene:
    """What the robot's task tells beside its text."""

    stage: str
    actions: Sequence[str]
    frames: tuple[str, ...]


@dataclass
class _Turn:
    """One example on its way through the model. It holds nothing gold."""

    lines: Sequence[str]
    task: str
    #: The label set to choose from, and the template to reply with. ESConv has both.
    label_set: str | None
    template: str | None
    candidates: Sequence[str]
    scene: _Scene | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    completions: list[Completion] = field(default_factory=list)


class LLMAgent(EmpathyAgent):
    name = "empathy/llm"

    @classmethod
    def add_flags(cls, group: Any) -> None:
        add_llm_flags(group)
        group.add_argument("--no-cuda", action="store_true", help="Keep a local model on the CPU.")
        group.add_argument(
            "--shots", type=whole_number, default=0, help="Worked examples, from the train split."
        )
        group.add_argument("--shot-seed", type=int, default=0, help="Seed for drawing them.")
        group.add_argument(
            "--llm-definitions",
            type="bool",
            default=False,
            help="Say in the prompt what each label means.",
        )

    def build(self) -> None:
        if self.opt.get("empathy_training") or self.opt.get("model_file"):
            raise EmpathyError(f"{self.name} is not trained and takes no model file; give --llm")
        if self.opt["llm_dry_run"] and self.opt.get("interactive_mode"):
            raise EmpathyError("--llm-dry-run answers nothing, so it cannot chat")
        self._templates = llm_templates(self.opt)
        self._llm = open_llm(llm_settings(self.opt))
        self._shots: dict[str, list[Shot]] = {}

    def signature(self) -> dict[str, Any]:
        drawn = {key: [asdict(shot) for shot in shots] for key, shots in self._shots.items()}
        few_shot = {"shot_seed": self.opt["shot_seed"], "shots_hash": fingerprint(drawn)}
        return {
            **super().signature(),
            **self._llm.signature(),
            "prompts_hash": self._templates.hash,
            "definitions": self.opt["llm_definitions"],
            "likelihood": self.opt["llm_likelihood"],
            "shots": self.opt["shots"],
            **(few_shot if self.opt["shots"] else {}),
        }

    def reset(self) -> None:
        super().reset()
        #: For each line of the history, whether it was this side's.
        self._own: list[bool] = []

    def observe(self, observation: Any) -> Message:
        message = super().observe(observation)
        if not self.is_request(message):
            return message
        lines = (message.get("text") or "").split("\n")
        speakers = message.get("speakers") or ()
        speakers = speakers if len(speakers) == len(lines) else [""] * len(lines)
        heard = zip(lines, speakers, strict=True)
        self._own += [speaker == _NAMES["support"][0] for line, speaker in heard if line.strip()]
        del self._own[: len(self._own) - len(self._history)]
        message.force_set(_OWN_LINES, tuple(self._own))
        return message

    def self_observe(self, reply: Message) -> None:
        super().self_observe(reply)
        self._own += [True] * (len(self._history) - len(self._own))

    def handle(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        turns = [_turn(*pair) for pair in zip(requests, messages, strict=True)]
        self._choose_labels([turn for turn in turns if turn.label_set])
        self._write_replies([turn for turn in turns if turn.template])
        self._answer_scenes([(turn, turn.scene) for turn in turns if turn.scene])
        return [self._fields(turn) for turn in turns]

    def _choose_labels(self, turns: Sequence[_Turn]) -> None:
        label_lists = [labelled.LABEL_SETS[str(turn.label_set)].labels for turn in turns]
        prompts = [self._label_prompt(*pair) for pair in zip(turns, label_lists, strict=True)]
        if self.opt["llm_likelihood"]:
            done = [self._llm.score(*pair) for pair in zip(prompts, label_lists, strict=True)]
        else:
            done = self._llm.complete(prompts)
        for turn, labels, completion in zip(turns, label_lists, done, strict=True):
            turn.completions.append(completion)
            ranked = ranked_fields(labels, completion.scores) if completion.scores else {}
            label = ranked["text_candidates"][0] if ranked else parse_label(completion.text, labels)
            # An answer outside the set is kept as it was written, and the teacher counts it.
            answer = label or completion.text
            if turn.template:
                turn.fields["strategy"] = answer
            else:
                turn.fields |= {"text": answer, **(ranked or {"raw_answer": completion.text})}

    def _label_prompt(self, turn: _Turn, labels: Sequence[str]) -> Prompt:
        name, history = str(turn.label_set), self.opt["history_size"]
        keep = 2 if name == "cause" else 1  # The emotion's line and the candidate.
        if history < keep:
            raise EmpathyError(f"--history-size {history}: a pair of empathy_cause is two lines")
        if self.opt["shots"] and name not in self._shots:
            examples = labelled.load(name, "train", data_location(self.opt))
            self._shots[name] = label_shots(
                examples, self.opt["shots"], self.opt["shot_seed"], history
            )
        return self._templates.prompt(
            name,
            turn.lines,
            self._shots.get(name, ()),
            keep,
            labels=labels,
            definitions=self.opt["llm_definitions"],
        )

    def _write_replies(self, turns: Sequence[_Turn]) -> None:
        prompts = [self._reply_prompt(turn) for turn in turns]
        for turn, prompt, written in zip(turns, prompts, self._llm.complete(prompts), strict=True):
            turn.completions.append(written)
            reply = parse_reply(written.text, *_NAMES[str(turn.template)])
            turn.fields |= {"text": reply, "raw_answer": written.text}
            if self.opt["llm_likelihood"] and turn.candidates:
                turn.completions.append(self._llm.score(prompt, turn.candidates, per_token=True))
                turn.fields |= ranked_fields(turn.candidates, turn.completions[-1].scores)

    def _reply_prompt(self, turn: _Turn) -> Prompt:
        template = str(turn.template)
        if self.opt["shots"] and turn.task not in self._shots:
            settings = (self.opt["shots"], self.opt["shot_seed"], self.opt["history_size"])
            conversations = self._training_conversations(turn.task)
            self._shots[turn.task] = reply_shots(conversations, *settings, _NAMES[template])
        strategy = turn.fields.get("strategy")
        return self._templates.prompt(
            template,
            turn.lines,
            self._shots.get(turn.task, ()),
            strategy=strategy if strategy in labelled.LABEL_SETS["strategies"].labels else None,
        )

    def _answer_scenes(self, scenes: Sequence[tuple[_Turn, _Scene]]) -> None:
        prompts = [self._scene_prompt(*pair) for pair in scenes]
        for (turn, _), written in zip(scenes, self._llm.complete(prompts), strict=True):
            turn.completions.append(written)
            turn.fields |= {"text": parse_answer(written.text), "raw_answer": written.text}

    def _scene_prompt(self, turn: _Turn, scene: _Scene) -> Prompt:
        if self.opt["shots"] and turn.task not in self._shots:
            tasks = dict(map(split_task, self.opt["task"].split(",")))
            scenarios = tasks.get(ROBOT_TASK, {}).get("scenarios") or self.opt.get("scenarios")
            train = robot.load("train", data_location(self.opt), scenarios)
            settings = (self.opt["shots"], self.opt["shot_seed"])
            self._shots[turn.task] = robot_shots(train, scene.stage, turn.lines, *settings)
        shots = self._shots.get(turn.task, ())
        prompt = stage_prompt(self._templates, scene.stage, turn.lines, scene.actions, shots)
        return Illustrated(prompt, scene.frames) if scene.frames else prompt

    def _training_conversations(self, task: str) -> Iterable[Conversation]:
        if task == "empathy_file":
            tasks = dict(map(split_task, self.opt["task"].split(",")))
            path = Path(tasks.get(task, {}).get("file") or self.opt["file"]).expanduser()
            if not path.is_dir():
                raise EmpathyError(
                    f"--shots would show the model replies of {path}, which it is tested on; "
                    "give --file a folder with train.* and the split to test"
                )
            return user_files.read(user_files.split_file(path, "train"))
        names = {corpus.task: name for name, corpus in catalog.CORPORA.items()}
        return catalog.load(names.get(task, "ed"), "train", data_location(self.opt))

    def _fields(self, turn: _Turn) -> dict[str, Any]:
        troubles = {
            key: any(getattr(completion, name) for completion in turn.completions)
            for key, name in TROUBLE_KEYS.items()
        }
        if troubles["llm_shortened"]:
            warn_once(
                "Some prompts were too long, and were shortened; llm_shortened has the share."
            )
        if self.opt.get("interactive_mode"):
            return {"text": turn.fields["text"]}
        metrics = {key: SumMetric(count) for key, count in usage(turn.completions).items()}
        metrics |= {key: AverageMetric(happened) for key, happened in troubles.items()}
        seen = {"frames_seen": len(turn.scene.frames)} if turn.scene else {}
        return {**({} if self.opt["llm_dry_run"] else turn.fields), **seen, "metrics": metrics}


def _turn(request: Request, message: Message) -> _Turn:
    """Of the message, only what tells the task and the speakers is read."""
    task = str(message.get("id", ""))
    if label_set := message.get("label_set"):
        return _Turn(request.context, task, label_set, None, ())
    if stage := message.get("robot_stage"):
        video = message.get("video")
        frames = sample_frames(Path(video), message["frames"]) if video else ()
        scene = _Scene(stage, message["robot_actions"], frames)
        # A scene is no history, so --history-size must not cut it.
        return _Turn(message["text"].split("\n"), task, None, None, (), scene)
    is_support = "strategy_candidates" in message
    template = "support" if is_support else "reply"
    spoken = zip(message[_OWN_LINES], request.context, strict=True)
    lines = [f"{_NAMES[template][not is_own]}: {text}" for is_own, text in spoken]
    return _Turn(lines, task, "strategies" if is_support else None, template, request.candidates)
