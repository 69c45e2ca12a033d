"""ROUGE-L: the F1 of the longest common subsequence with the nearest reference."""

from collections.abc import Sequence

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure
from parlai_empathy.core.metric import Column
from parlai_empathy.metrics.replies import ReplyStats
from parlai_empathy.metrics.text import TEXT_BARS, TextMetric


class Rouge(TextMetric):
    name = "rouge"
    columns = (Column("rouge_l_f", "ROUGE-L", barred_by=TEXT_BARS, direction=1),)

    def from_stats(self, stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
        return {"rouge_l_f": mean_figure([s.rouge_l for s in stats], resampler)}
