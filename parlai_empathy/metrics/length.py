"""The mean number of tokens in a reply."""

from collections.abc import Sequence

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure
from parlai_empathy.core.metric import minor_column
from parlai_empathy.metrics.replies import ReplyStats
from parlai_empathy.metrics.text import TEXT_BARS, TextMetric


class Length(TextMetric):
    name = "length"
    columns = (
        minor_column(
            "mean_length", "Length", barred_by=TEXT_BARS, is_shown=True, in_breakdown=True
        ),
    )

    def from_stats(self, stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
        return {"mean_length": mean_figure([len(s.tokens) for s in stats], resampler)}
