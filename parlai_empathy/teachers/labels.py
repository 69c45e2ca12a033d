"""The teacher of every label task: one text in, one label and its scores out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, SumMetric

from parlai_empathy.core.options import data_location
from parlai_empathy.corpora import labelled
from parlai_empathy.corpora.labelled import LabelledText, LabelSet
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.labels import LABEL_KEYS, LABEL_SETTINGS
from parlai_empathy.teachers.base import EmpathyTeacher
from parlai_empathy.teachers.label_metrics import LabelScorer
from parlai_empathy.teachers.reply_metrics import UNRANKED

_TOP_KEYS = {cutoff: f"top_{cutoff}_accuracy" for cutoff in (3, 5)}
# ParlAI's word overlap between answer and label. Its `f1` would be taken for ours.
_OVERLAP_KEYS = ("f1", "precision", "recall", "bleu-4")


@dataclass(frozen=True)
class _Split:
    examples: list[LabelledText]
    scorer: LabelScorer


class LabelTeacher(EmpathyTeacher):
    """A subclass gives `label_set_name`, and may change `examples`."""

    report_keys: ClassVar[tuple[str, ...]] = LABEL_KEYS

    def label_set_name(self) -> str:
        """Its name in `labelled.LABEL_SETS`."""
        raise NotImplementedError

    @property
    def label_set(self) -> LabelSet:
        return labelled.LABEL_SETS[self.label_set_name()]

    def examples(self) -> list[LabelledText]:
        return self.label_set.load(self.split, data_location(self.opt))

    def load(self) -> _Split:
        if not (examples := self.examples()):
            raise EmpathyError(f"-t {self.task}: no example in {self.split}")
        return _Split(examples, LabelScorer(self.label_set.labels, self.label_set.micro_without))

    def read_episodes(self) -> Iterator[Sequence[LabelledText]]:
        return ((example,) for example in self.data.examples)

    def message(self, entry: LabelledText) -> Message:
        return Message(
            text=entry.text,
            labels=[entry.label],
            label_candidates=list(self.label_set.labels),
            label_set=self.label_set_name(),
            conv_id=entry.conv_id,
            turn=entry.turn,
        )

    def custom_evaluation(
        self, teacher_action: Message, labels: Sequence[str] | None, model_response: Message
    ) -> None:
        if not labels or self.training:
            return
        scorer: LabelScorer = self.data.scorer
        scorer.add(labels[0], model_response.get("text"))
        listed = model_response.get("text_candidates")
        ranked = [] if listed is None else list(dict.fromkeys(map(scorer.label_of, listed)))
        size = len(self.label_set.labels)
        cutoffs = [cutoff for cutoff in _TOP_KEYS if cutoff < size]
        if len(ranked) < max(cutoffs, default=0):
            self.metrics.add(UNRANKED, SumMetric(1))
            return
        for cutoff in cutoffs:
            self.metrics.add(_TOP_KEYS[cutoff], AverageMetric(labels[0] in ranked[:cutoff]))

    def reset_metrics(self) -> None:
        super().reset_metrics()
        self.data.scorer.clear()

    def report(self) -> dict[str, Any]:
        report = {**super().report(), **self.data.scorer.metrics(self.report_keys)}
        for key in _OVERLAP_KEYS:
            report.pop(key, None)
        _drop_partial_ranking(report)
        return report

    def data_signature(self) -> dict[str, Any]:
        return {
            "corpus": self.label_set_name(),
            "corpus_hash": labelled.examples_hash(self.data.examples),
            "split": self.split,
            "mutators": self.opt.get("mutators"),
        }

    def conclude(self, report: dict[str, Any], agent: Any) -> dict[str, Any]:
        _drop_partial_ranking(report)
        report.pop(UNRANKED, None)
        # Only now are all workers' counts together.
        if "f1_macro" in report:
            report.update(report["f1_macro"].confusions())
        return {
            "task": self.task,
            "kind": "labels",
            **self.data_signature(),
            "examples": int(report.get("exs", 0)),
            "split_examples": len(self.data.examples),
            "labels": list(self.label_set.labels),
            "micro_without": self.label_set.micro_without,
            "metrics": LABEL_SETTINGS,
        }


def _drop_partial_ranking(report: dict[str, Any]) -> None:
    if UNRANKED in report:
        for key in _TOP_KEYS.values():
            report.pop(key, None)
