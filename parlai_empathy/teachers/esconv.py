"""`empathy_esconv`: the supporter's next utterance, and its strategy."""

import functools
from collections.abc import Sequence
from typing import Any

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, SumMetric

from parlai_empathy.corpora.esconv import STRATEGIES
from parlai_empathy.teachers.label_metrics import LabelScorer
from parlai_empathy.teachers.reply_tasks import CorpusTeacher

_ACCURACY, _OUT_OF_SET, _MISSING = "strategy_accuracy", "strategy_out_of_set", "no_strategy_exs"


class ESConvTeacher(CorpusTeacher):
    """An agent names its strategy in the field `strategy` of its reply."""

    task = "empathy_esconv"
    corpus = "esconv"

    @functools.cached_property
    def _strategies(self) -> LabelScorer:
        return LabelScorer(STRATEGIES)

    def message(self, entry: Any) -> Message:
        conversation, turn, start = entry
        message = super().message(entry)
        message["strategy"] = conversation.strategies[turn - 1]
        message["strategy_candidates"] = list(STRATEGIES)
        # Turns do not alternate, so each line of the text needs its speaker.
        message["speakers"] = [conversation.speaker(heard) for heard in range(start + 1, turn)]
        return message

    def custom_evaluation(
        self, teacher_action: Message, labels: Sequence[str] | None, model_response: Message
    ) -> None:
        super().custom_evaluation(teacher_action, labels, model_response)
        if not labels or self.training:
            return
        if (answer := model_response.get("strategy")) is None:
            self.metrics.add(_MISSING, SumMetric(1))
        strategy = self._strategies.label_of(answer)
        self.metrics.add(_ACCURACY, AverageMetric(strategy == teacher_action["strategy"]))
        self.metrics.add(_OUT_OF_SET, AverageMetric(strategy is None))

    def report(self) -> dict[str, Any]:
        report = super().report()
        # A missing strategy is a wrong one, unless the agent never names any.
        if _MISSING in report and int(report.pop(_MISSING)) == int(report["exs"]):
            del report[_ACCURACY], report[_OUT_OF_SET]
        return report

    def data_signature(self) -> dict[str, Any]:
        return {**super().data_signature(), "merged_turns": False}
