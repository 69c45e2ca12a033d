"""BLEU, ROUGE, Dist and length: statistics for each reply, then figures for them all."""

import functools
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics import languages

ORDERS = (1, 2, 3, 4)
ROUGE_ORDERS = (1, 2)
REPLY_KEYS = (
    "avg_bleu",
    *(f"corpus_bleu_{order}" for order in ORDERS),
    "sent_bleu",
    *(f"rouge_{order}_f" for order in ROUGE_ORDERS),
    "rouge_l_f",
    "dist_1",
    "dist_2",
    "mean_length",
)
#: In every protocol's settings: text is composed, and unspaced scripts are cut into letters.
TEXT_SETTINGS = "text:nfc,unspaced-split"


def standard_settings(language: str | None = None) -> str:
    """The `standard` protocol, as it stands in signatures."""
    return (
        f"case:lower|tok:{languages.tokeniser_name(language)}|corpus-smooth:none|sent-smooth:exp"
        f"|rouge-stem:no|rouge-tok:unicode|{TEXT_SETTINGS}"
    )


STANDARD_SETTINGS = standard_settings()


@dataclass(frozen=True, slots=True)
class ReplyStats:
    tokens: tuple[str, ...]
    reference_length: int
    #: For each order: the n-grams that match a reference, and all n-grams.
    matches: tuple[int, ...]
    totals: tuple[int, ...]
    sentence_bleu: float
    rouge_l: float
    #: The F1 for each of ROUGE_ORDERS.
    rouge_n: tuple[float, ...] = ()


@functools.cache
def _bleu(tokeniser: str) -> BLEU:
    try:
        return BLEU(tokenize=tokeniser, effective_order=True)
    except RuntimeError as error:
        extra = tokeniser.removesuffix("-mecab")
        raise EmpathyError(
            f"--language {extra} needs MeCab: in the parlai_empathy checkout, "
            f'run pip install ".[{extra}]"'
        ) from error


def checked_language(language: str | None) -> str | None:
    """The language's code. Call it before long work: its tokeniser may not be installed."""
    code = languages.language_code(language)
    _bleu(languages.tokeniser_name(code))
    return code


def reply_stats(reply: str, references: Sequence[str], language: str | None = None) -> ReplyStats:
    """Under the `standard` protocol. `language` is a code that `checked_language` gave."""
    _check_references(references)
    tokeniser = languages.tokeniser_name(language)
    bleu = _bleu(tokeniser)
    texts = [languages.composed(text).lower() for text in (reply, *references)]
    if tokeniser.endswith("-mecab"):
        segmented = [bleu.tokenizer(text) for text in texts]
    else:
        segmented = texts = [languages.spaced(text) for text in texts]
    rouge = [_word_rouge(segmented[0], reference) for reference in segmented[1:]]
    return _stats(texts[0], texts[1:], bleu, rouge)


def token_stats(reply: Sequence[str], references: Sequence[Sequence[str]]) -> ReplyStats:
    """As `reply_stats`, on the caller's tokens. ROUGE counts them too, punctuation included."""
    _check_references(references)
    rouge = [_rouge(reply, reference) for reference in references]
    texts = [" ".join(reference) for reference in references]
    return _stats(" ".join(reply), texts, _bleu("none"), rouge)


def _check_references(references: Sequence[Any]) -> None:
    if isinstance(references, str) or not references:
        raise EmpathyError("each reply needs a list of one or more references")


def _word_rouge(reply: str, reference: str) -> list[float]:
    reply_words, reference_words = languages.words(reply), languages.words(reference)
    if reply_words or reference_words:
        return _rouge(reply_words, reference_words)
    # Emoji or punctuation is all that either text has, so their characters are compared.
    return _rouge("".join(reply.split()), "".join(reference.split()))


def _rouge(reply: Sequence[str], reference: Sequence[str]) -> list[float]:
    """ROUGE-L, then ROUGE-N for each order, as rouge-score computes them.

    Importing that takes longer than scoring a whole test set.
    """
    common = _common_length(reply, reference)
    scores = [_f1(common, len(reply), len(reference))]
    for order in ROUGE_ORDERS:
        # A shared n-gram is a common subsequence of that length, which most pairs lack.
        matches = _clipped_matches(reply, [reference], order) if common >= order else 0
        scores.append(_f1(matches, len(reply) - order + 1, len(reference) - order + 1))
    return scores


def _f1(matches: int, in_reply: int, in_reference: int) -> float:
    if not matches:
        return 0.0
    precision, recall = matches / in_reply, matches / in_reference
    return 100 * (2 * precision * recall / (precision + recall))


def _common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence, by Allison and Dix's bit vectors."""
    places: dict[str, int] = {}
    for place, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << place
    # A set bit marks a place in `first` at which the length so far goes up by one.
    row = 0
    for token in second:
        candidates = row | places.get(token, 0)
        row = candidates & ~(candidates - (row << 1 | 1))
    return row.bit_count()


def _stats(
    reply: str, references: Sequence[str], bleu: BLEU, rouge: Sequence[Sequence[float]]
) -> ReplyStats:
    """Count as sacrebleu's `sentence_score` does, in less time. `rouge` is by reference."""
    tokens, *reference_tokens = (_tokens(text.rstrip(), bleu) for text in (reply, *references))
    # The closest length, and of two equally close the shorter.
    reference_length = min(map(len, reference_tokens), key=lambda n: (abs(n - len(tokens)), n))
    totals = [max(0, len(tokens) - order + 1) for order in ORDERS]
    matches = [0] * len(ORDERS)
    for order in ORDERS:
        matches[order - 1] = _clipped_matches(tokens, reference_tokens, order)
        if not matches[order - 1]:
            break  # No longer n-gram can match either.
    score = BLEU.compute_bleu(
        matches, totals, len(tokens), reference_length, smooth_method="exp", effective_order=True
    )
    # Each kind of ROUGE takes its own best reference, as in rouge-score's `score_multi`.
    rouge_l, *rouge_n = map(max, zip(*rouge, strict=True))
    counts = tuple(matches), tuple(totals)
    return ReplyStats(tokens, reference_length, *counts, score.score, rouge_l, tuple(rouge_n))


def standard_tokens(text: str) -> tuple[str, ...]:
    """The tokens that BLEU counts in English text, under the `standard` protocol."""
    text = languages.spaced(languages.composed(text).lower())
    return _tokens(text.rstrip(), _bleu(languages.DEFAULT_TOKENISER))


def _tokens(text: str, bleu: BLEU) -> tuple[str, ...]:
    if isinstance(bleu.tokenizer, Tokenizer13a):
        # None of its rules looks across a space, and it remembers each word that it has cut.
        return tuple(" ".join(map(bleu.tokenizer, text.split(" "))).split())
    return tuple(bleu.tokenizer(text).split())


def _clipped_matches(reply: Sequence[str], references: Sequence[Sequence[str]], order: int) -> int:
    """How many of the reply's n-grams match, each no more often than one reference has it."""
    said = Counter(ngrams(reply, order))
    allowed = functools.reduce(operator.or_, (Counter(ngrams(text, order)) for text in references))
    return sum(min(said[ngram], allowed[ngram]) for ngram in said.keys() & allowed.keys())


def ngrams(tokens: Sequence[str], order: int) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[start:] for start in range(order)), strict=False))


def bleu_scores(stats: Sequence[ReplyStats]) -> dict[str, float]:
    """Corpus BLEU of each order, by sacrebleu's formula, and their average."""
    matches = [sum(column) for column in zip(*(s.matches for s in stats), strict=True)]
    totals = [sum(column) for column in zip(*(s.totals for s in stats), strict=True)]
    length = sum(len(s.tokens) for s in stats)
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
    return {"avg_bleu": sum(bleu.values()) / len(bleu), **bleu}
