"""`empathy/llm`: any local or served language model, on every task and in chat."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from parlai.core.message import Message
from parlai.utils.misc import warn_once

from parlai_empathy.agents.base import EmpathyAgent, Request, ranked_fields
from parlai_empathy.agents.llm_options import (
    add_llm_flags,
    llm_settings,
    llm_templates,
    whole_number,
)
from parlai_empathy.agents.llm_turns import NAMES, OWN_LINES, Scene, Turn, read_turn
from parlai_empathy.core.options import SWITCH, data_location, pair_columns, split_task
from parlai_empathy.corpora import catalog, labelled, user_files
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.base import Completion, Illustrated, Prompt, PromptFailed, open_llm
from parlai_empathy.models.llm.parser import PARSER_VERSION, parse_label, parse_reply
from parlai_empathy.models.llm.shots import label_shots, reply_shots
from parlai_empathy.models.llm.templates import Shot
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.prompts import parse_answer, robot_shots, stage_prompt
from parlai_empathy.tasks.robot.stages import TASK as ROBOT_TASK

_WARNINGS = {
    "llm_shortened": "Some prompts were too long, and were shortened; llm_shortened has the share.",
    "llm_cut_off": "Some answers ran out of tokens, and are scored as they stand; llm_cut_off has "
    "the share. If the model reasons before it answers, raise the limit.",
    "llm_refused": "Refused prompts count as empty answers; llm_refused has their share.",
}


class LLMAgent(EmpathyAgent):
    name = "empathy/llm"

    @classmethod
    def add_flags(cls, group: Any) -> None:
        add_llm_flags(group)
        group.add_argument("--no-cuda", action="store_true", help="Keep a local model on the CPU.")
        group.add_argument(
            "--llm-skip-failures",
            **SWITCH,
            default=False,
            help="Go on without an example that always fails. It is in no figure, and the "
            "signature names it.",
        )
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
            "parser": PARSER_VERSION,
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
        self._own += [speaker == NAMES["support"][0] for line, speaker in heard if line.strip()]
        del self._own[: len(self._own) - len(self._history)]
        message.force_set(OWN_LINES, tuple(self._own))
        return message

    def self_observe(self, reply: Message) -> None:
        super().self_observe(reply)
        self._own += [True] * (len(self._history) - len(self._own))

    def handle(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        turns = [read_turn(*pair) for pair in zip(requests, messages, strict=True)]
        self._choose_labels([turn for turn in turns if turn.label_set])
        self._write_replies([turn for turn in turns if turn.template and not turn.failure])
        self._answer_scenes([(turn, turn.scene) for turn in turns if turn.scene])
        return [self._fields(turn) for turn in turns]

    def _complete(self, turns: Sequence[Turn], prompts: Sequence[Prompt]) -> list[Completion]:
        try:
            completions = self._llm.complete(prompts)
        except PromptFailed as failure:
            raise turns[failure.index].error(str(failure)) from None
        for turn, completion in zip(turns, completions, strict=True):
            turn.completions.append(completion)
        return completions

    def _score(
        self, turn: Turn, prompt: Prompt, choices: Sequence[str], per_token: bool = False
    ) -> Completion:
        try:
            completion = self._llm.score(prompt, choices, per_token)
        except PromptFailed as failure:
            raise turn.error(str(failure)) from None
        turn.completions.append(completion)
        return completion

    def _choose_labels(self, turns: Sequence[Turn]) -> None:
        label_lists = [labelled.LABEL_SETS[str(turn.label_set)].labels for turn in turns]
        prompts = [self._label_prompt(*pair) for pair in zip(turns, label_lists, strict=True)]
        if self.opt["llm_likelihood"]:
            done = list(map(self._score, turns, prompts, label_lists))
        else:
            done = self._complete(turns, prompts)
        for turn, labels, completion in zip(turns, label_lists, done, strict=True):
            ranked = ranked_fields(labels, completion.scores) if completion.scores else {}
            label = ranked["text_candidates"][0] if ranked else parse_label(completion.text, labels)
            # An answer outside the set is kept as it was written, and the teacher counts it.
            answer = label or completion.text
            if turn.template:
                turn.fields["strategy"] = answer
            else:
                turn.fields |= {"text": answer, **(ranked or {"raw_answer": completion.raw_answer})}

    def _label_prompt(self, turn: Turn, labels: Sequence[str]) -> Prompt:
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

    def _write_replies(self, turns: Sequence[Turn]) -> None:
        prompts = [self._reply_prompt(turn) for turn in turns]
        completions = self._complete(turns, prompts)
        for turn, prompt, written in zip(turns, prompts, completions, strict=True):
            reply = parse_reply(written.text, *NAMES[str(turn.template)])
            turn.fields |= {"text": reply, "raw_answer": written.raw_answer}
            if self.opt["llm_likelihood"] and turn.candidates and not turn.failure:
                scored = self._score(turn, prompt, turn.candidates, per_token=True)
                turn.fields |= ranked_fields(turn.candidates, scored.scores)

    def _reply_prompt(self, turn: Turn) -> Prompt:
        template = str(turn.template)
        if self.opt["shots"] and turn.task not in self._shots:
            settings = (self.opt["shots"], self.opt["shot_seed"], self.opt["history_size"])
            conversations = self._training_conversations(turn.task)
            self._shots[turn.task] = reply_shots(conversations, *settings, NAMES[template])
        strategy = turn.fields.get("strategy")
        return self._templates.prompt(
            template,
            turn.lines,
            self._shots.get(turn.task, ()),
            strategy=strategy if strategy in labelled.LABEL_SETS["strategies"].labels else None,
        )

    def _answer_scenes(self, scenes: Sequence[tuple[Turn, Scene]]) -> None:
        prompts = [self._scene_prompt(*pair) for pair in scenes]
        turns = [turn for turn, _ in scenes]
        for turn, written in zip(turns, self._complete(turns, prompts), strict=True):
            turn.fields |= {"text": parse_answer(written.text), "raw_answer": written.raw_answer}

    def _scene_prompt(self, turn: Turn, scene: Scene) -> Prompt:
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
            options = {**self.opt, **tasks.get(task, {})}
            path = Path(options["file"]).expanduser()
            if not path.is_dir():
                raise EmpathyError(
                    f"--shots would show the model replies of {path}, which it is tested on; "
                    "give --file a folder with train.* and the split to test"
                )
            return user_files.read(user_files.split_file(path, "train"), pair_columns(options))
        names = {corpus.task: name for name, corpus in catalog.CORPORA.items()}
        return catalog.load(names.get(task, "ed"), "train", data_location(self.opt))

    def _fields(self, turn: Turn) -> dict[str, Any]:
        if turn.failure:
            return turn.skipped()
        for key, warning in _WARNINGS.items():
            if turn.troubles()[key]:
                warn_once(warning)
        if self.opt.get("interactive_mode"):
            return {"text": turn.fields["text"]}
        seen = {"frames_seen": len(turn.scene.frames)} if turn.scene else {}
        answer = {} if self.opt["llm_dry_run"] else turn.fields
        return {**answer, **seen, "metrics": turn.metrics()}
