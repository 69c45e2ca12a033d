"""The robot's figures over all answers at once, over its metric."""

from collections.abc import Sequence
from typing import Any

from parlai.core.metrics import Metric

from parlai_empathy.core.samples import Answer, Prompt, Record, Sample
from parlai_empathy.teachers.figures import FigureMetric, LazyFigures


class RobotMetric(FigureMetric):
    def __init__(self, key: str, answers: Any) -> None:
        super().__init__(key, answers)


class AnswerBook:
    def __init__(self, benchmark: Any) -> None:
        self._benchmark = benchmark
        self.clear()

    def clear(self) -> None:
        self._records: list[Record] = []

    def add(self, answer: str | None, references: Sequence[str]) -> None:
        sample = Sample(Prompt(()), tuple(references), str(len(self._records)))
        self._records.append(Record(sample, Answer(answer)))

    def metrics(self) -> dict[str, Metric]:
        if not self._records:
            return {}
        figures = LazyFigures(self._benchmark.task.scorers[0], self._records)
        return {key: RobotMetric(key, figures) for key in figures.by_key}
