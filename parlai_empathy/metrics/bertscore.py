"""BERTScore's columns. `empathy score --bertscore` adds the scores, which need an encoder."""

from typing import Any

from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.metrics.text import TEXT_BARS

_BARS = (*TEXT_BARS, "bertscore")


class BertScore(Metric):
    name = "bertscore"
    columns = (
        minor_column("bertscore_p", "BERTScore precision", barred_by=_BARS),
        minor_column("bertscore_r", "BERTScore recall", barred_by=_BARS),
        Column("bertscore_f", "BERTScore", barred_by=_BARS),
    )

    def signature(self) -> dict[str, Any]:
        return {}
