"""Each metric as a function of sums over conversations, so that resampling is one product."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from parlai_empathy.core.intervals import (
    MAX_SHARERS,
    Bootstrapped,
    Figure,
    Jackknifed,
    Resampler,
    mean_figure,
)
from parlai_empathy.metrics.replies import ORDERS, REPLY_KEYS, ReplyStats, ngrams, summarise

CLASS_KEYS = ("accuracy", "f1_weighted", "f1_micro", "f1_macro")


def reply_figures(stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
    """The figures of REPLY_KEYS. Their values are `summarise`'s, as in `eval_model`."""
    values = summarise(stats)
    columns = np.array([(*s.matches, *s.totals, s.reference_length) for s in stats])
    sums = resampler.by_conversation(columns)
    bleu = corpus_bleu(resampler.resampled_sums(sums))
    replicates = {f"corpus_bleu_{order}": bleu[:, order - 1] for order in ORDERS}
    replicates["avg_bleu"] = bleu.mean(axis=1)
    tokens = [s.tokens for s in stats]
    figures: dict[str, Figure] = {
        **{key: Bootstrapped(values[key], sums, found) for key, found in replicates.items()},
        **{f"dist_{order}": distinct_figure(tokens, order, resampler) for order in (1, 2)},
        "sent_bleu": mean_figure([s.sentence_bleu for s in stats], resampler),
        "rouge_l_f": mean_figure([s.rouge_l for s in stats], resampler),
        "mean_length": mean_figure([len(s.tokens) for s in stats], resampler),
    }
    return {key: figures[key] for key in REPLY_KEYS}


def corpus_bleu(sums: np.ndarray) -> np.ndarray:
    """Rows of (4 matches, 4 totals, reference length) to rows of BLEU-1 to BLEU-4."""
    matches, totals, reference_length = sums[:, :4], sums[:, 4:8], sums[:, 8:]
    precisions = matches / np.maximum(totals, 1)
    brevity = np.exp(np.minimum(0, 1 - reference_length / np.maximum(totals[:, :1], 1)))
    return np.asarray(100 * brevity * np.cumprod(precisions, axis=1) ** (1 / np.array(ORDERS)))


def distinct_figure(replies: Sequence[Sequence[str]], order: int, resampler: Resampler) -> Figure:
    sharers: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)
    sizes, footprint = [0] * resampler.size, np.zeros((resampler.size, 1))
    for tokens, conversation in zip(replies, resampler.conversation.tolist(), strict=True):
        found = ngrams(tokens, order)
        sizes[conversation] += len(found)
        footprint[conversation] += zlib.crc32(ascii(tokens).encode())
        for ngram in found:
            sharers[ngram].add(conversation)
    total = max(1, sum(sizes))
    owed = Counter(tuple(sorted(group)) for group in sharers.values() if len(group) <= MAX_SHARERS)
    effects = {group: 100 * count / total for group, count in owed.items()}
    value = 100 * len(sharers) / total
    for conversation, size in enumerate(sizes):
        # Leaving a conversation out takes its n-grams from the denominator too.
        effects[conversation,] = effects.get((conversation,), 0) - value * size / total
    return Jackknifed(value, footprint, effects)


def label_figures(
    gold: Sequence[str],
    predicted: Sequence[str | None],
    labels: Sequence[str],
    resampler: Resampler,
    micro_without: str | None = None,
) -> dict[str, Figure]:
    """As `labels.label_scores` defines them: a prediction outside `labels` is a miss."""
    classes = np.array(labels, dtype=object)
    is_gold = np.array(gold, dtype=object)[:, None] == classes
    is_said = np.array(predicted, dtype=object)[:, None] == classes
    sums = resampler.by_conversation(np.hstack([is_gold & is_said, is_gold, is_said]))
    # Row 0 is the whole sample.
    rows = np.vstack([sums.sum(axis=0), resampler.resampled_sums(sums)])
    right, support, said = np.split(rows, 3, axis=1)
    either, kept = support + said, [label != micro_without for label in labels]
    f1 = 200 * right / np.maximum(either, 1)
    found = {
        "f1_weighted": (f1 * support).sum(axis=1) / np.maximum(support.sum(axis=1), 1),
        "f1_micro": 200 * right[:, kept].sum(axis=1) / np.maximum(either[:, kept].sum(axis=1), 1),
        "f1_macro": f1.sum(axis=1) / np.maximum((either > 0).sum(axis=1), 1),
    }
    hits = [float(label == answer) for label, answer in zip(gold, predicted, strict=True)]
    return {"accuracy": mean_figure(hits, resampler, whole=1)} | {
        key: Bootstrapped(float(row[0]), sums, row[1:]) for key, row in found.items()
    }
