"""BLEU: of the corpus at each order, their average, and the mean over sentences."""

from collections.abc import Sequence

import numpy as np

from parlai_empathy.core.intervals import Bootstrapped, Figure, Resampler, mean_figure
from parlai_empathy.core.metric import Column, minor_column
from parlai_empathy.metrics.replies import ORDERS, ReplyStats, bleu_scores
from parlai_empathy.metrics.text import TEXT_BARS, TextMetric


class Bleu(TextMetric):
    name = "bleu"
    columns = (
        Column("avg_bleu", "AVG BLEU", barred_by=TEXT_BARS, ranks=True, direction=1),
        *(
            minor_column(f"corpus_bleu_{n}", f"BLEU-{n}", barred_by=TEXT_BARS, direction=1)
            for n in (1, 2, 3)
        ),
        Column("corpus_bleu_4", "BLEU-4", barred_by=TEXT_BARS, is_headline=False, direction=1),
        minor_column(
            "sent_bleu", "Sentence BLEU", barred_by=TEXT_BARS, is_tested=True, direction=1
        ),
    )

    def from_stats(self, stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
        counts = np.array([(*s.matches, *s.totals, s.reference_length) for s in stats])
        sums = resampler.by_conversation(counts)
        by_order = corpus_bleu(resampler.resampled_sums(sums))
        replicates = {f"corpus_bleu_{order}": by_order[:, order - 1] for order in ORDERS}
        replicates["avg_bleu"] = by_order.mean(axis=1)
        figures: dict[str, Figure] = {
            key: Bootstrapped(value, sums, replicates[key])
            for key, value in bleu_scores(stats).items()
        }
        return figures | {"sent_bleu": mean_figure([s.sentence_bleu for s in stats], resampler)}


def corpus_bleu(sums: np.ndarray) -> np.ndarray:
    """Turn rows of (4 matches, 4 totals, reference length) into rows of BLEU-1 to BLEU-4."""
    matches, totals, reference_length = sums[:, :4], sums[:, 4:8], sums[:, 8:]
    precisions = matches / np.maximum(totals, 1)
    brevity = np.exp(np.minimum(0, 1 - reference_length / np.maximum(totals[:, :1], 1)))
    return np.asarray(100 * brevity * np.cumprod(precisions, axis=1) ** (1 / np.array(ORDERS)))
