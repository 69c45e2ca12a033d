"""The metric hooks of reply tasks, over their metrics."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

from parlai.core.metrics import Metric

from parlai_empathy.core.messages import answer_in
from parlai_empathy.core.metric import scored
from parlai_empathy.core.samples import Prompt, Record, Sample, any_reply
from parlai_empathy.metrics.bleu import Bleu
from parlai_empathy.metrics.distinct import Distinct
from parlai_empathy.metrics.gold_on_offer import GOLD_ON_OFFER, GoldOnOffer
from parlai_empathy.metrics.length import Length
from parlai_empathy.metrics.ranking import RANKING_KEYS, UNRANKED, Ranking, ranking_problem
from parlai_empathy.metrics.rouge import Rouge
from parlai_empathy.teachers.figures import FigureMetric, LazyFigures, logged_scores

__all__ = ["GOLD_ON_OFFER", "UNRANKED", "CorpusMetric", "ReplyScorer", "drop_partial_ranking"]


class CorpusMetric(FigureMetric):
    def __init__(self, key: str, replies: Any) -> None:
        super().__init__(key, replies)


class ReplyScorer:
    def __init__(self, split_replies: Set[str]) -> None:
        self._metrics = (GoldOnOffer(), Ranking())
        self._metrics[0].prepare((reply,) for reply in split_replies)
        self.unranked_because = ""
        self.clear()

    def clear(self) -> None:
        self._records: list[Record] = []

    def score(
        self, candidates: Sequence[str], references: Sequence[str], response: Mapping[str, Any]
    ) -> dict[str, Metric]:
        record = Record(Sample(Prompt((), candidates), references, ""), answer_in(response))
        self._records += scored([record], self._metrics)
        self.unranked_because = ranking_problem(record) or self.unranked_because
        return logged_scores(self._records[-1])

    def corpus_metrics(self) -> dict[str, Metric]:
        if not any_reply(self._records):
            return {}
        metrics = (Bleu(), Rouge(), Distinct(), Length())
        return {
            column.key: CorpusMetric(column.key, figures)
            for figures in (LazyFigures(metric, self._records) for metric in metrics)
            for column in figures.metric.columns
        }


def drop_partial_ranking(report: dict[str, Any]) -> None:
    if UNRANKED in report:
        for key in RANKING_KEYS:
            report.pop(key, None)
