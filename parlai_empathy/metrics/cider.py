"""CIDEr-D (Vedantam et al. 2015), as the COCO caption toolkit computes it, times 100."""

import math
from collections import Counter
from collections.abc import Sequence

from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from parlai_empathy.metrics.languages import composed, spaced
from parlai_empathy.metrics.replies import ORDERS, ngrams

_SIGMA = 6
_TOKENIZER = Tokenizer13a()


def cider_tokens(text: str) -> list[str]:
    """BLEU's tokens, less the punctuation, which the toolkit drops too."""
    tokens = _TOKENIZER(spaced(composed(text).lower())).split()
    return [token for token in tokens if any(map(str.isalnum, token))]


class Cider:
    """The idf is a whole split's, so an item's score does not depend on what else is scored."""

    def __init__(self, references: Sequence[str]) -> None:
        self._size = len(references)
        self._frequency = Counter(
            ngram
            for tokens in map(cider_tokens, references)
            for order in ORDERS
            for ngram in set(ngrams(tokens, order))
        )

    def score(self, answer: str, reference: str) -> float:
        """From 0 to 1,000."""
        given, wanted = cider_tokens(answer), cider_tokens(reference)
        total = 0.0
        for order in ORDERS:
            ours, theirs = self._weights(given, order), self._weights(wanted, order)
            if norms := math.hypot(*ours.values()) * math.hypot(*theirs.values()):
                total += sum(min(ours.get(ngram, 0), w) * w for ngram, w in theirs.items()) / norms
        penalty = math.exp(-((len(given) - len(wanted)) ** 2) / (2 * _SIGMA**2))
        return 1000 * penalty * total / len(ORDERS)

    def _weights(self, tokens: Sequence[str], order: int) -> dict[tuple[str, ...], float]:
        return {
            ngram: count * math.log(self._size / max(1, self._frequency[ngram]))
            for ngram, count in Counter(ngrams(tokens, order)).items()
        }
