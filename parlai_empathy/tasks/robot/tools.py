"""SPICE and BERTScore for the robot's prose: slow tools, which take all pairs of texts at once."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.core.metric import Metric
from parlai_empathy.core.samples import Record
from parlai_empathy.metrics.spice import Spice
from parlai_empathy.tasks.robot.figures import CONSTANT, by_match
from parlai_empathy.tasks.robot.task import RobotTask

#: The benchmark reads this encoder at its last layer, and not at BERTScore's tuned one.
_PUBLISHED_LAYERS = {"bert-base-uncased": 12}

#: It scores each (answer, reference).
_Tool = Callable[[Sequence[tuple[str, str]]], Sequence[float]]


class ToolMetric(Metric):
    """Gives the scores of one of `StageMetric`'s columns, for the answers and for the baseline."""

    takes_batches = True
    name = "tool"

    def __init__(self, key: str, tool: _Tool, fields: dict[str, str], task: RobotTask) -> None:
        """`fields` name the tool in signatures."""
        super().__init__()
        self._key, self._tool, self._fields, self._task = key, tool, fields, task

    def _answers(self, record: Record) -> dict[str, str]:
        """The model's answer and the baseline's, by the key of their score."""
        return {self._key: record.reply.strip(), CONSTANT + self._key: self._task.constant[0]}

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        pairs = {
            (answer, reference)
            for record in records
            for answer in filter(None, self._answers(record).values())
            for reference in record.references
        }
        by_pair = dict(zip(sorted(pairs), self._tool(sorted(pairs)), strict=True))
        has_several, all_scores = self._task.has_several, []
        for record in records:
            scores: dict[str, float] = {}
            for key, answer in self._answers(record).items():
                each = [by_pair.get((answer, reference), 0.0) for reference in record.references]
                scores |= by_match(key, each, has_several)
            all_scores.append(scores)
        return all_scores

    def signature(self) -> dict[str, Any]:
        return self._fields


def spice(jar: Path, task: RobotTask) -> ToolMetric:
    tool = Spice(jar)
    return ToolMetric("spice", tool.score, {"spice": tool.settings}, task)


def bertscore(name: str, no_cuda: bool, task: RobotTask) -> ToolMetric:
    encoder = _encoder(name, no_cuda)

    def f1_scores(pairs: Sequence[tuple[str, str]]) -> list[float]:
        answers, references = [answer for answer, _ in pairs], [[text] for _, text in pairs]
        return [f1 for *_, f1 in encoder.score(answers, references)]

    fields = {"bertscore": f"{encoder.settings}|text:raw"}
    return ToolMetric("bertscore_f", f1_scores, fields, task)


@functools.lru_cache(maxsize=1)
def _encoder(name: str, no_cuda: bool) -> Any:
    from parlai_empathy.models.encoders.bertscore import BertScorer  # Brings torch.

    return BertScorer(name, _PUBLISHED_LAYERS.get(Path(name).name), no_cuda=no_cuda)
