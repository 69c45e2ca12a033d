"""BLEU, ROUGE-L, Dist and length: statistics for each reply, then figures for them all."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics.bleu import BLEU

from parlai_empathy.errors import EmpathyError

ORDERS = (1, 2, 3, 4)
REPLY_KEYS = (
    "avg_bleu",
    *(f"corpus_bleu_{order}" for order in ORDERS),
    "sent_bleu",
    "rouge_l_f",
    "dist_1",
    "dist_2",
    "mean_length",
)
#: The `standard` protocol, as it stands in signatures.
STANDARD_SETTINGS = "case:lower|tok:13a|corpus-smooth:none|sent-smooth:exp|rouge-stem:no"


@dataclass(frozen=True, slots=True)
class ReplyStats:
    tokens: tuple[str, ...]
    reference_length: int
    #: For each order: the n-grams that match a reference, and all n-grams.
    matches: tuple[int, ...]
    totals: tuple[int, ...]
    sentence_bleu: float
    rouge_l: float


@functools.cache
def _scorers() -> tuple[BLEU, Any]:
    from rouge_score.rouge_scorer import RougeScorer  # Slow: it brings NLTK.
    from rouge_score.tokenizers import DefaultTokenizer

    rouge = RougeScorer(["rougeL"], tokenizer=DefaultTokenizer(use_stemmer=False))
    return BLEU(lowercase=True, tokenize="13a", effective_order=True), rouge


def reply_stats(reply: str, references: Sequence[str]) -> ReplyStats:
    return _stats(reply, references, *_scorers())


def _stats(reply: str, references: Sequence[str], bleu: BLEU, rouge: Any) -> ReplyStats:
    if isinstance(references, str) or not references:
        raise EmpathyError("each reply needs a list of one or more references")
    score = bleu.sentence_score(reply, references)
    return ReplyStats(
        tokens=tuple(bleu.tokenizer(reply.lower().rstrip()).split()),
        reference_length=score.ref_len,
        matches=tuple(score.counts),
        totals=tuple(score.totals),
        sentence_bleu=score.score,
        rouge_l=100 * max(rouge.score(gold, reply)["rougeL"].fmeasure for gold in references),
    )


class _Whitespace:
    tokenize = staticmethod(str.split)


@functools.cache
def _token_scorers() -> tuple[BLEU, Any]:
    from rouge_score.rouge_scorer import RougeScorer

    rouge = RougeScorer(["rougeL"], tokenizer=_Whitespace())
    return BLEU(tokenize="none", effective_order=True), rouge


def token_stats(reply: Sequence[str], references: Sequence[Sequence[str]]) -> ReplyStats:
    """As `reply_stats`, on the caller's tokens. ROUGE-L counts them too, punctuation included."""
    return _stats(" ".join(reply), [" ".join(tokens) for tokens in references], *_token_scorers())


def ngrams(tokens: Sequence[str], order: int) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[start:] for start in range(order)), strict=False))


def distinct(replies: Sequence[Sequence[str]], order: int) -> float:
    """Distinct n-grams over all n-grams, in percent. No n-gram spans two replies."""
    found = [ngram for tokens in replies for ngram in ngrams(tokens, order)]
    return 100 * len(set(found)) / len(found) if found else 0.0


def summarise(stats: Sequence[ReplyStats]) -> dict[str, float]:
    """The figures of REPLY_KEYS. They do not depend on the order of the replies."""
    if not stats:
        raise EmpathyError("there are no replies to score")
    matches = [sum(column) for column in zip(*(s.matches for s in stats), strict=True)]
    totals = [sum(column) for column in zip(*(s.totals for s in stats), strict=True)]
    tokens = [s.tokens for s in stats]
    length = sum(map(len, tokens))
    reference_length = sum(s.reference_length for s in stats)
    bleu = {
        f"corpus_bleu_{order}": BLEU.compute_bleu(
            matches[:order],
            totals[:order],
            length,
            reference_length,
            smooth_method="none",
            max_ngram_order=order,
        ).score
        for order in ORDERS
    }
    return {
        "avg_bleu": sum(bleu.values()) / len(bleu),
        **bleu,
        "sent_bleu": math.fsum(s.sentence_bleu for s in stats) / len(stats),
        "rouge_l_f": math.fsum(s.rouge_l for s in stats) / len(stats),
        "dist_1": distinct(tokens, 1),
        "dist_2": distinct(tokens, 2),
        "mean_length": length / len(stats),
    }
