"""Figures from statistics, which each metric now computes in its own file."""

from collections.abc import Sequence

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure
from parlai_empathy.metrics.bleu import Bleu, corpus_bleu
from parlai_empathy.metrics.distinct import Distinct, distinct_figure
from parlai_empathy.metrics.labels import label_figures
from parlai_empathy.metrics.length import Length
from parlai_empathy.metrics.replies import ReplyStats
from parlai_empathy.metrics.rouge import Rouge

__all__ = ["corpus_bleu", "distinct_figure", "label_figures", "mean_figure", "reply_figures"]

CLASS_KEYS = ("accuracy", "f1_weighted", "f1_micro", "f1_macro")


def reply_figures(stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
    return {
        key: figure
        for metric in (Bleu(), Rouge(), Distinct(), Length())
        for key, figure in metric.from_stats(stats, resampler).items()
    }
