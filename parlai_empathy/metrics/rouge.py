"""ROUGE-1, -2 and -L: the F1 of words, word pairs and the longest common subsequence."""

from collections.abc import Sequence

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure
from parlai_empathy.core.metric import Column, minor_column
from parlai_empathy.metrics.replies import ROUGE_ORDERS, ReplyStats
from parlai_empathy.metrics.text import TEXT_BARS, TextMetric


class Rouge(TextMetric):
    name = "rouge"
    columns = (
        *(
            minor_column(f"rouge_{n}_f", f"ROUGE-{n}", barred_by=TEXT_BARS, direction=1)
            for n in ROUGE_ORDERS
        ),
        Column("rouge_l_f", "ROUGE-L", barred_by=TEXT_BARS, direction=1),
    )

    def from_stats(self, stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
        # Statistics that a caller made by hand may have no ROUGE-N, and then give no such figure.
        by_order = zip(ROUGE_ORDERS, zip(*(s.rouge_n for s in stats), strict=False), strict=False)
        figures = {f"rouge_{n}_f": mean_figure(scores, resampler) for n, scores in by_order}
        return figures | {"rouge_l_f": mean_figure([s.rouge_l for s in stats], resampler)}
