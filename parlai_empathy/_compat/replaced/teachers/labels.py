"""The teacher of label tasks, over `LabelSetTask`."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from parlai.core.message import Message

from parlai_empathy._compat.replaced.metrics.labels import LABEL_KEYS
from parlai_empathy._compat.replaced.teachers.base import EmpathyTeacher
from parlai_empathy.core.task import Task
from parlai_empathy.corpora import labelled
from parlai_empathy.corpora.labelled import LabelledText, LabelSet
from parlai_empathy.tasks.labels import LabelSetTask
from parlai_empathy.teachers.teacher import teacher_message


class LabelTeacher(EmpathyTeacher):
    task_type: ClassVar[type[Task]] = LabelSetTask
    report_keys: ClassVar[tuple[str, ...]] = LABEL_KEYS
    _hooks = ("label_set_name", "label_set", "examples", "metric_options")

    def make_task(self) -> Task:
        task = super().make_task()
        del type(task).episodes  # The task needs its own, which are of the same examples.
        return task

    def label_set_name(self) -> str:
        return self._of_task("label_set_name")

    @property
    def label_set(self) -> LabelSet:
        return labelled.LABEL_SETS[self.label_set_name()]

    def examples(self) -> list[LabelledText]:
        return self._of_task("examples")

    def metric_options(self) -> dict[str, Any]:
        named = [label for label in self.label_set.labels if f"f1_{label}" in self.report_keys]
        return {**self._of_task("metric_options"), "single_labels": named}

    def load(self) -> Any:
        return self.benchmark

    def read_episodes(self) -> Iterator[Sequence[LabelledText]]:
        return ((example,) for example in self.benchmark.corpus_split)

    def message_at(self, episode: Any, index: int) -> Message:
        sample = episode[index]
        text, label = sample.prompt.turns[0].text, sample.references[0]
        return self.message(LabelledText(text, label, sample.cluster, sample.turn))

    def message(self, entry: LabelledText) -> Message:
        return teacher_message(self.benchmark.sample(entry))
