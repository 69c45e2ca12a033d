"""The robot's figures over all answers at once, as ParlAI metrics that add up exactly."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from parlai.core.metrics import Metric

from parlai_empathy.tasks.robot.benchmark import RobotBenchmark
from parlai_empathy.tasks.robot.figures import CONSTANT, Pair, bleu_values, diversity


@dataclass(frozen=True)
class _Answers:
    """Scored only when read: ParlAI asks for a report after every validation batch."""

    pairs: tuple[Pair, ...]
    stage: str
    constant: str
    several: bool

    @functools.cached_property
    def figures(self) -> dict[str, float]:
        baseline = self._of([(self.constant, references) for _, references in self.pairs])
        return self._of(self.pairs) | {CONSTANT + key: value for key, value in baseline.items()}

    def _of(self, pairs: Sequence[Pair]) -> dict[str, float]:
        bleu = {} if self.stage == "actions" else bleu_values(pairs, self.several)
        return bleu | diversity(self.stage, [answer for answer, _ in pairs])


class RobotMetric(Metric):
    macro_average = True

    def __init__(self, key: str, answers: _Answers) -> None:
        self._key, self._answers = key, answers

    def __add__(self, other: "RobotMetric | None") -> "RobotMetric":
        if other is None:
            return self
        ours = self._answers
        pairs = ours.pairs + other._answers.pairs
        return RobotMetric(self._key, _Answers(pairs, ours.stage, ours.constant, ours.several))

    def value(self) -> float:
        return self._answers.figures[self._key]


class AnswerBook:
    """Shared by a teacher and its clones."""

    def __init__(self, benchmark: RobotBenchmark) -> None:
        self._benchmark = benchmark
        self.clear()

    def clear(self) -> None:
        self._pairs: list[Pair] = []
        self._has_answers = False

    def add(self, answer: str | None, references: Sequence[str]) -> None:
        self._has_answers |= answer is not None
        self._pairs.append((answer or "", tuple(references)))

    def metrics(self) -> dict[str, Metric]:
        if not self._has_answers:
            return {}
        benchmark = self._benchmark
        setting = (benchmark.setting.stage, benchmark.constant[0], benchmark.has_several)
        answers = _Answers(tuple(self._pairs), *setting)
        keys = _Answers(answers.pairs[:1], *setting).figures
        return {key: RobotMetric(key, answers) for key in keys}
