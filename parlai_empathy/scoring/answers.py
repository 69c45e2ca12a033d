"""One system's answers with their signature: what every figure is computed from."""

import json
import re
import string
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from parlai_empathy.core.intervals import RESAMPLES, Figure, Resampler
from parlai_empathy.core.runs import LoggedReply, Run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint, write_text
from parlai_empathy.metrics.figures import label_figures, mean_figure, reply_figures
from parlai_empathy.metrics.protocols import Protocol, correction, protocol_named
from parlai_empathy.metrics.ranking import RANKING_KEYS
from parlai_empathy.metrics.replies import ReplyStats
from parlai_empathy.metrics.tokens import Form
from parlai_empathy.tasks.robot.constant import constant_name
from parlai_empathy.tasks.robot.figures import constant_part, robot_figures
from parlai_empathy.tasks.robot.stages import KIND as ROBOT

BERTSCORE_KEYS = ("bertscore_p", "bertscore_r", "bertscore_f")
#: Hits and misses that a teacher logs for each example. The text alone cannot give them.
HIT_KEYS = (*RANKING_KEYS, "emotion_accuracy", "strategy_accuracy")

#: Conversation, turn, and what tells apart several examples of one turn.
Key = tuple[str, int, str]

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")


def _spelling(label: str) -> tuple[str, ...]:
    """The teachers, like ParlAI's `accuracy`, ignore case, punctuation and articles."""
    words = _PUNCTUATION.sub(" ", label.lower()).split()
    return tuple(word for word in words if word not in ("a", "an", "the"))


def current_signature(run: Run) -> Mapping[str, Any]:
    """The signature of the figures that the run's logs give, which follow today's metrics."""
    corrected = correction(run.signature.get("metrics"))
    return {**run.signature, "metrics": corrected[0]} if corrected else run.signature


def outdated_note(run: Run) -> str:
    """Empty unless the run's saved BLEU, ROUGE-L and Dist follow metrics corrected since."""
    if not (corrected := correction(run.signature.get("metrics"))):
        return ""
    return f"{run.name}: was saved with older metrics, which {corrected[1]}."


@dataclass(frozen=True)
class Answers:
    name: str
    signature: Mapping[str, Any]
    examples: Mapping[Key, LoggedReply]
    #: Statistics that a larger set of the same answers already has.
    known_stats: Mapping[Key, ReplyStats] | None = None

    @classmethod
    def of(
        cls, name: str, signature: Mapping[str, Any], logged: Iterable[LoggedReply]
    ) -> "Answers":
        examples: dict[Key, LoggedReply] = {}
        repeats: Counter[Key] = Counter()
        for example in logged:
            # The cause task asks several questions about one turn, and openings can recur.
            is_plain = example.conv_id and signature.get("kind") != "labels"
            detail = "" if is_plain else fingerprint([example.context, example.references])
            if not example.conv_id:
                example = replace(example, conv_id=fingerprint(example.context[:1]))
            key = (example.conv_id, example.turn, detail)
            repeats[key] += 1
            examples[key[0], key[1], f"{detail}/{repeats[key]}"] = example
        return cls(name, signature, examples)

    @classmethod
    def of_run(cls, run: Run, name: str) -> "Answers":
        logged = [example for example in run.replies() if example.references]
        if not logged:
            raise EmpathyError(f"{run.logs}: has no gold replies; keep the field eval_labels")
        return cls.of(name, current_signature(run), logged)

    @property
    def is_labels(self) -> bool:
        return self.signature.get("kind") == "labels"

    @property
    def is_robot(self) -> bool:
        return self.signature.get("kind") == ROBOT

    def constant(self) -> "Answers":
        """Of a robot's run: the constant baseline on the same items."""
        text = self.signature["constant"]
        examples = {
            key: replace(example, reply=text, metrics=constant_part(example.metrics))
            for key, example in self.examples.items()
        }
        return Answers(constant_name(self.signature), self.signature, examples)

    @property
    def has_replies(self) -> bool:
        return not self.is_labels and any(e.reply is not None for e in self.examples.values())

    @property
    def replies(self) -> list[str]:
        """A missing reply counts as an empty one."""
        return [example.reply or "" for example in self.examples.values()]

    @property
    def protocol(self) -> Protocol:
        name = self.signature.get("protocol", "standard")
        return protocol_named(name, self.signature.get("language"))

    def form(self, field: str) -> Form | None:
        """`reply_form` or `reference_form`, where the text is to be retokenised."""
        if not self.signature.get("retokenize"):
            return None
        try:
            return Form(self.signature.get(field, Form.RAW))
        except ValueError as error:
            raise EmpathyError(f"{self.name}: unknown {field}; upgrade parlai_empathy") from error

    def prepared(self) -> list[tuple[str, list[str]]]:
        """Each reply and its references, as the protocol scores them."""
        prepare = self.protocol.prepare
        reply_form, reference_form = self.form("reply_form"), self.form("reference_form")
        if self.protocol.splitter is None:
            reference_form = (
                None  # `standard` scores against the references that `eval_model` does.
            )
        return [
            (prepare(e.reply or "", reply_form), [prepare(r, reference_form) for r in e.references])
            for e in self.examples.values()
        ]

    @cached_property
    def stats(self) -> Mapping[Key, ReplyStats]:
        if self.known_stats is not None:
            return self.known_stats
        score = self.protocol.stats
        return {key: score(*pair) for key, pair in zip(self.examples, self.prepared(), strict=True)}

    def subset(self, keys: Iterable[Key]) -> "Answers":
        examples = {key: self.examples[key] for key in keys}
        has_stats = self.has_replies and not self.is_robot
        return replace(self, examples=examples, known_stats=self.stats if has_stats else None)

    def resampler(self, resamples: int = RESAMPLES, seed: int = 0) -> Resampler:
        return Resampler([key[0] for key in self.examples], resamples, seed)

    def figures(self, resampler: Resampler) -> dict[str, Figure]:
        examples = list(self.examples.values())
        if self.is_labels:
            gold = [example.references[0] for example in examples]
            left_out = self.signature.get("micro_without")
            return label_figures(gold, self.predictions(), self.labels, resampler, left_out)
        if self.is_robot and self.has_replies:
            pairs = [(example.reply or "", example.references) for example in examples]
            scores = [example.metrics for example in examples]
            several = self.signature.get("references") != "preferred"
            return robot_figures(self.signature["stage"], pairs, scores, several, resampler)
        figures = {}
        if self.has_replies:
            figures = reply_figures([self.stats[key] for key in self.examples], resampler)
        for key in (*HIT_KEYS, *BERTSCORE_KEYS):
            if all(isinstance(e.metrics.get(key), int | float) for e in examples):
                whole = 1 if key in HIT_KEYS else None
                figures[key] = mean_figure([e.metrics[key] for e in examples], resampler, whole)
        return figures

    @property
    def labels(self) -> Sequence[str]:
        listed = self.signature.get("labels")
        return listed or sorted({example.references[0] for example in self.examples.values()})

    def predictions(self) -> list[str | None]:
        """Each answer's label; None for one outside the set."""
        by_spelling = {_spelling(label): label for label in self.labels}
        return [by_spelling.get(_spelling(answer)) for answer in self.replies]

    def write_logs(self, path: Path) -> None:
        """As ParlAI's world logs, each example an episode of its own."""
        lines = []
        for e in self.examples.values():
            asked = {
                "id": self.signature.get("task"),
                "text": "\n".join(e.context),
                "eval_labels": e.references,
                "episode_done": True,
                "conv_id": e.conv_id,
                "turn": e.turn,
                "emotion": e.emotion,
            }
            answered = {"id": self.name, "text": e.reply, "metrics": e.metrics}
            lines.append(json.dumps({"dialog": [[asked, answered]]}) + "\n")
        write_text(path, "".join(lines))
