"""Read contexts and replies apart, into vectors whose products say whether they belong together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from parlai_empathy.models.profile.linear import Logistic, Ngrams
from parlai_empathy.models.profile.vectors import unit

_DIRECTIONS = 64
_SHRINKAGE = 5e-4


@dataclass(frozen=True)
class Side:
    """Contexts or replies, a row each, as they are matched with the other side."""

    #: Unit vectors whose product with the other side's is high for a true pair.
    paired: np.ndarray
    worded: np.ndarray
    topic: np.ndarray
    #: From -1, surely bad news, to 1.
    valence: np.ndarray
    #: How much the text says of the other side at all. Small talk fits anything a little.
    clarity: np.ndarray


@dataclass(frozen=True)
class WordReader:
    """What one side's words tell."""

    ngrams: Ngrams
    directions: np.ndarray
    centre: np.ndarray
    valence: Logistic

    def __call__(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        counts = self.ngrams(texts)
        return unit(counts @ self.directions - self.centre), self.valence.logits([], counts)


@dataclass(frozen=True)
class VectorReader:
    """What one side's vectors tell."""

    centre: np.ndarray
    directions: np.ndarray
    valence: Logistic

    def __call__(self, vectors: np.ndarray, worded: np.ndarray, word_valence: np.ndarray) -> Side:
        centred = vectors - self.centre
        topic = centred[:, -centred.shape[1] // 3 :]
        valence = 2 * self.valence([vectors, word_valence])[:, 0] - 1
        paired = centred @ self.directions
        clarity = np.log(np.linalg.norm(paired, axis=1) + 1e-6)
        return Side(unit(paired), worded, unit(topic), valence, clarity)


def _valence(
    blocks: Sequence[np.ndarray], counts: Any, signs: np.ndarray, penalty: float
) -> Logistic:
    is_clear = 1.0 * (signs != 0)
    return Logistic.fit(blocks, counts, 1.0 * (signs[:, None] > 0), penalty, is_clear)


def word_readers(
    contexts: Sequence[str], replies: Sequence[str], signs: np.ndarray
) -> tuple[WordReader, WordReader]:
    """Find the words that come together, by the SVD of how often they do."""
    vocabularies = [Ngrams.of(texts, longest=2, fewest=5) for texts in (contexts, replies)]
    counts = [vocabularies[0](contexts), vocabularies[1](replies)]
    scales = [1 / np.sqrt(rows.power(2).sum(axis=0).A1 + 10) for rows in counts]
    left, right = (rows @ sparse.diags(scale) for rows, scale in zip(counts, scales, strict=True))
    first, _, second = randomized_svd(left.T @ right, 1 + _DIRECTIONS, n_iter=3, random_state=0)
    readers = []
    for ngrams, rows, scale, singular_vectors in zip(
        vocabularies, counts, scales, (first, second.T), strict=True
    ):
        directions = (
            singular_vectors[:, 1:] * scale[:, None]
        )  # The first only says how common a word is.
        centre = rows.mean(axis=0).A1 @ directions
        readers.append(WordReader(ngrams, directions, centre, _valence([], rows, signs, 0.5)))
    return readers[0], readers[1]


def vector_readers(
    sides: Sequence[Sequence[np.ndarray]], signs: np.ndarray
) -> tuple[VectorReader, VectorReader]:
    """Find the directions in which contexts and replies vary together: regularised CCA."""
    centres = [vectors.mean(axis=0) for vectors, *_ in sides]
    centred = [side[0] - centre for side, centre in zip(sides, centres, strict=True)]
    whiteners = [_whitener(rows) for rows in centred]
    covariance = centred[0].T @ centred[1] / len(signs)
    first, strengths, second = np.linalg.svd(whiteners[0].T @ covariance @ whiteners[1])
    readers = [
        VectorReader(
            centre,
            whitener @ (singular_vectors * strengths**0.75)[:, :_DIRECTIONS],
            _valence([vectors, word_valence], None, signs, 0.5),
        )
        for centre, whitener, singular_vectors, (vectors, _, word_valence) in zip(
            centres, whiteners, (first, second.T), sides, strict=True
        )
    ]
    return readers[0], readers[1]


def _whitener(centred: np.ndarray) -> np.ndarray:
    # Each layer counts alike, whatever the size of its states.
    layers = centred.var(axis=0).reshape(3, -1)
    scales = np.repeat(layers.sum(axis=1) ** -0.5, layers.shape[1])
    scaled = centred * scales
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    return np.asarray(scales[:, None] * axes / np.sqrt(variances + _SHRINKAGE * variances.sum()))
