"""The metric hooks of label tasks, over the metric `Labels`."""

from collections.abc import Sequence
from typing import Any

from parlai.core.metrics import Metric, SumMetric

from parlai_empathy.core.samples import Answer, Prompt, Record, Sample, any_reply
from parlai_empathy.metrics.labels import CONFUSED, LabelReader, Labels
from parlai_empathy.teachers.figures import FigureMetric, LazyFigures


class LabelMetric(FigureMetric):
    def __init__(self, key: str, answers: Any) -> None:
        super().__init__(key, answers)

    def confusions(self) -> dict[str, Metric]:
        figures = self._figures.by_key.items()
        return {key: SumMetric(f.value) for key, f in figures if key.startswith(CONFUSED)}


class LabelScorer(LabelReader):
    def __init__(self, labels: Sequence[str], micro_without: str | None = None) -> None:
        super().__init__(labels)
        self._metric = Labels(labels=labels, micro_without=micro_without, single_labels=labels)
        self.clear()

    def clear(self) -> None:
        self._records: list[Record] = []

    def add(self, gold: str, answer: str | None) -> str | None:
        self._records.append(Record(Sample(Prompt(()), (gold,), ""), Answer(answer)))
        return self.label_of(answer)

    def metrics(self, keys: Sequence[str]) -> dict[str, LabelMetric]:
        figures = LazyFigures(self._metric, self._records)
        return {key: LabelMetric(key, figures) for key in keys if any_reply(self._records)}
