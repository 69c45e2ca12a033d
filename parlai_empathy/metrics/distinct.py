"""Dist-1 and Dist-2: distinct n-grams over all n-grams of all replies, in percent."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from parlai_empathy.core.intervals import MAX_SHARERS, Figure, Jackknifed, Resampler
from parlai_empathy.core.metric import Column
from parlai_empathy.metrics.replies import ReplyStats, ngrams
from parlai_empathy.metrics.text import TEXT_BARS, TextMetric


class Distinct(TextMetric):
    name = "distinct"
    columns = (
        Column("dist_1", "Dist-1", barred_by=TEXT_BARS, is_headline=False),
        Column("dist_2", "Dist-2", barred_by=TEXT_BARS),
    )

    def from_stats(self, stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
        replies = [s.tokens for s in stats]
        return {f"dist_{order}": distinct_figure(replies, order, resampler) for order in (1, 2)}


def distinct_figure(replies: Sequence[Sequence[str]], order: int, resampler: Resampler) -> Figure:
    """Dist-n of tokenised replies, with what it owes to each small group of conversations."""
    sharers: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)
    sizes, footprint = [0] * resampler.size, np.zeros((resampler.size, 1))
    for tokens, conversation in zip(replies, resampler.conversation.tolist(), strict=True):
        reply_ngrams = ngrams(tokens, order)
        sizes[conversation] += len(reply_ngrams)
        footprint[conversation] += zlib.crc32(ascii(tokens).encode())
        for ngram in reply_ngrams:
            sharers[ngram].add(conversation)
    total = max(1, sum(sizes))
    owed = Counter(tuple(sorted(group)) for group in sharers.values() if len(group) <= MAX_SHARERS)
    effects = {group: 100 * count / total for group, count in owed.items()}
    value = 100 * len(sharers) / total
    for conversation, size in enumerate(sizes):
        # Leaving a conversation out takes its n-grams from the denominator too.
        effects[conversation,] = effects.get((conversation,), 0) - value * size / total
    return Jackknifed(value, footprint, effects)
