"""Scores of single replies, to be correlated with their ratings.

The `coco_` pair follows pycocoevalcap 1.2, with which published correlations were computed:
text as it stands, split at spaces. A script that writes no spaces is split into letters.
"""

import math
from collections import Counter
from collections.abc import Sequence

from parlai_empathy.metrics.languages import composed, spaced
from parlai_empathy.metrics.replies import reply_stats

#: Of the keys that `reply_scores` gives.
HEADINGS = {
    "length": "Words",
    "sent_bleu": "Sentence BLEU",
    "rouge_l_f": "ROUGE-L",
    "coco_bleu_4": "BLEU-4 (COCO)",
    "coco_rouge_l": "ROUGE-L (COCO)",
}


def reply_scores(reply: str, references: Sequence[str]) -> dict[str, float]:
    """Score a reply. Without references there is only its length."""
    scores = {"length": float(len(_with_spaces(reply).split()))}
    if references:
        stats = reply_stats(reply, references)
        scores["sent_bleu"], scores["rouge_l_f"] = stats.sentence_bleu, stats.rouge_l
        scores["coco_bleu_4"] = coco_bleu_4(reply, references)
        scores["coco_rouge_l"] = coco_rouge_l(reply, references)
    return scores


def coco_bleu_4(reply: str, references: Sequence[str]) -> float:
    """Its two small constants set the order of replies that have no 4-gram in common."""
    tiny, small = 1e-15, 1e-9
    words, *golds = (_with_spaces(text).split() for text in (reply, *references))
    product = 1.0
    for order in range(1, 5):
        allowed: Counter[tuple[str, ...]] = Counter()
        for gold in golds:
            allowed |= _ngrams(gold, order)
        said = _ngrams(words, order)
        product *= ((said & allowed).total() + tiny) / (said.total() + small)
    closest = min((abs(len(gold) - len(words)), len(gold)) for gold in golds)[1]
    ratio = (len(words) + tiny) / (closest + small)
    return product**0.25 * (math.exp(1 - 1 / ratio) if ratio < 1 else 1)


def coco_rouge_l(reply: str, references: Sequence[str]) -> float:
    beta = 1.2
    words, *golds = (_with_spaces(text).split(" ") for text in (reply, *references))
    lengths = [_common_subsequence(words, gold) for gold in golds]
    precision = max(lengths) / len(words)
    recall = max(length / len(gold) for length, gold in zip(lengths, golds, strict=True))
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision) if recall else 0.0


def _with_spaces(text: str) -> str:
    """Text that has spaces keeps its own: the toolkit's ROUGE-L counts two in a row as a word."""
    text = composed(text)
    letters_apart = spaced(text)
    return text if letters_apart == text else " ".join(letters_apart.split())


def _ngrams(words: Sequence[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


def _common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for index, other in enumerate(second):
            row.append(above[index] + 1 if word == other else max(above[index + 1], row[-1]))
        above = row
    return above[-1]
