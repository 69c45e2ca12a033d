"""The accuracy of a label that a listener gives beside its reply."""

from collections.abc import Sequence
from typing import Any

from parlai_empathy.core.intervals import Figure, Fixed, Resampler
from parlai_empathy.core.metric import Metric, minor_column, scores_of
from parlai_empathy.core.samples import Record
from parlai_empathy.corpora.esconv import STRATEGIES
from parlai_empathy.metrics.labels import LabelReader

_NO_STRATEGY = "no_strategy_exs"


class EmotionAccuracy(Metric):
    """Of the answer's field `emotion`, where the data has one too."""

    name = "emotion"
    needs_model = True
    columns = (
        minor_column(
            "emotion_accuracy",
            "Emotion accuracy (%)",
            scale=100,
            whole=1,
            direction=1,
            is_shown=True,
        ),
    )

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        return [self._score(record) for record in records]

    def _score(self, record: Record) -> dict[str, float]:
        gold, fields = record.sample.gold.get("emotion"), record.answer.fields
        return (
            {"emotion_accuracy": fields["emotion"] == gold} if gold and "emotion" in fields else {}
        )

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        if figures := super().figures(records, resampler):
            return figures
        # Only some conversations have an emotion, and the resampler is of all of them.
        hits = [r.scores["emotion_accuracy"] for r in records if scores_of([r], "emotion_accuracy")]
        return {"emotion_accuracy": Fixed(sum(hits) / len(hits))} if hits else {}

    def signature(self) -> dict[str, Any]:
        return {}


class StrategyAccuracy(Metric):
    """Of the answer's field `strategy`. A missing one is wrong, unless none is ever named."""

    name = "strategy"
    needs_model = True
    columns = (
        minor_column(
            "strategy_accuracy",
            "Strategy accuracy (%)",
            scale=100,
            whole=1,
            direction=1,
            is_shown=True,
        ),
        minor_column(
            "strategy_out_of_set", "Unknown strategies (%)", scale=100, whole=1, direction=-1
        ),
    )

    _reader = LabelReader(STRATEGIES)

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        return [self._score(record) for record in records]

    def _score(self, record: Record) -> dict[str, float]:
        named = record.answer.fields.get("strategy")
        strategy = self._reader.label_of(named)
        scores: dict[str, float] = {
            "strategy_accuracy": strategy == record.sample.gold["strategy"],
            "strategy_out_of_set": strategy is None,
        }
        return scores | {_NO_STRATEGY: 1} if named is None else scores

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        return {} if scores_of(records, _NO_STRATEGY) else super().figures(records, resampler)

    def signature(self) -> dict[str, Any]:
        return {}
