"""Figures of whole conversations. Each has its scores on its first record, and counts once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parlai_empathy.core.intervals import Bootstrapped, Figure, Fixed, Resampler
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.samples import Record


def pooled_figure(
    rows: Sequence[Sequence[float]],
    formula: Callable[..., Any],
    resampler: Resampler,
    whole: float | None = None,
) -> Figure | None:
    """Apply `formula` to each column's total over that of the last, which counts what was scored.

    There is one row for each record. The figure is None if nothing was scored.
    """
    sums = resampler.by_conversation(np.array(rows, dtype=float))
    *totals, count = sums.sum(axis=0)
    if not count:
        return None
    value = float(formula(*(total / count for total in totals)))
    if np.count_nonzero(sums[:, -1]) < 2:
        return Fixed(value)
    *resampled, counts = resampler.resampled_sums(sums).T
    # A resample may hold only cards that have no score.
    replicates = formula(*(column / np.maximum(counts, 1) for column in resampled))
    return Bootstrapped(value, sums, np.where(counts > 0, replicates, value), whole)


class ConversationMetric(Metric):
    """Each figure is the mean over the conversations that have its score."""

    needs_model = True

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        figures = {}
        for column in self.columns:
            rows = [(r.scores.get(column.key, 0), column.key in r.scores) for r in records]
            if figure := pooled_figure(rows, lambda mean: mean, resampler, column.whole):
                figures[column.key] = figure
        return figures
