"""Whether a sentence is well formed, learnt by telling people's sentences from garbled ones."""

import random
from collections.abc import Callable, Sequence

import numpy as np

from parlai_empathy.models.profile.linear import Logistic
from parlai_empathy.models.profile.vectors import Encoder

_FEWEST_WORDS = 4
_PENALTY = 0.05


def fit_fluency(sentences: Sequence[str], encoder: Encoder) -> Logistic:
    """`sentences` are sound, and spelt by `plain`."""
    uniform = random.Random(0).random  # The one method whose sequence Python promises to keep.
    long = [words for words in map(str.split, sentences) if len(words) >= _FEWEST_WORDS]
    garbled = [
        " ".join(_garbled(words, long[n - 1], n % 4, lambda size: int(uniform() * size)))
        for n, words in enumerate(long)
    ]
    is_sound = np.arange(len(sentences) + len(garbled))[:, None] < len(sentences)
    return Logistic.fit([encoder([*sentences, *garbled])], None, 1.0 * is_sound, _PENALTY)


def _garbled(
    words: list[str], other: list[str], way: int, below: Callable[[int], int]
) -> list[str]:
    """Garble the words as weak generators do."""
    cut = 1 + below(len(words) - 2)
    if way == 0:  # It runs on into the end of another sentence.
        return words[: cut + 1] + other[1 + below(len(other) - 2) :]
    if way == 1:  # It loops.
        return words[: cut + 1] + 2 * words[max(0, cut - 2) : cut + 1]
    if way == 2:  # Its words are out of order.
        keys = [place + below(5) for place in range(len(words))]
        moved = [word for _, word in sorted(zip(keys, words, strict=True))]
        return moved if moved != words else words[::-1]
    return words[:cut] + other[1:3] + words[cut + 1 :]  # It has words that do not belong.
