"""Logistic regression on vectors and n-grams together. It is convex, so every fit ends alike."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer

_MOST_STEPS = 300
#: A column that hardly varies in the fitting data must not be blown up elsewhere.
_LEAST_SPREAD = 0.02


@dataclass(frozen=True)
class Ngrams:
    """TF-IDF of the runs of words that recur. A text's two ends count as words."""

    #: In UTF-8, one a line.
    terms: np.ndarray
    idf: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], longest: int = 3, fewest: int = 2) -> Self:
        fitted = _vectorizer(longest, min_df=fewest).fit(map(_framed, texts))
        terms = "\n".join(fitted.get_feature_names_out()).encode()
        return cls(np.frombuffer(terms, np.uint8), fitted.idf_)

    @functools.cached_property
    def _fitted(self) -> TfidfVectorizer:
        terms = self.terms.tobytes().decode().split("\n")
        vectorizer = _vectorizer(1 + max(term.count(" ") for term in terms), vocabulary=terms)
        vectorizer.idf_ = self.idf
        return vectorizer

    def __call__(self, texts: Sequence[str]) -> sparse.csr_matrix:
        if not texts:
            return sparse.csr_matrix((0, len(self.idf)), dtype=np.float32)
        return self._fitted.transform(map(_framed, texts))


def _vectorizer(longest: int, **options: Any) -> TfidfVectorizer:
    return TfidfVectorizer(
        ngram_range=(1, longest),
        token_pattern=r"\S+",
        sublinear_tf=True,
        dtype=np.float32,
        **options,
    )


def _framed(text: str) -> str:
    return f"< {text} >"


@dataclass(frozen=True)
class Logistic:
    """Several yes-or-no outputs, whose targets may lie between 0 and 1.

    scikit-learn takes neither such targets, nor dense and sparse columns side by side.
    """

    dense: np.ndarray
    sparse: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(
        cls,
        blocks: Sequence[np.ndarray],
        ngrams: Any,
        targets: np.ndarray,
        penalty: float,
        weights: np.ndarray | None = None,
    ) -> Self:
        """Each block of dense columns is scaled to count as much as the n-grams, if any, do."""
        count, outputs = targets.shape
        ngrams = sparse.csr_matrix((count, 0), dtype=np.float32) if ngrams is None else ngrams
        rows = _side_by_side(blocks, count)
        centre = rows.mean(axis=0)
        sizes = [np.full(block.shape[1], block.shape[1] ** 0.5) for block in blocks]
        spread = (rows.std(axis=0) + _LEAST_SPREAD) * np.concatenate([[], *sizes])
        rows -= centre
        rows /= spread.astype(np.float32)
        shares = np.ones((count, 1)) if weights is None else weights[:, None]
        width = rows.shape[1]

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            table = flat.reshape(-1, outputs)
            single = table.astype(np.float32)
            logits = rows @ single[:width] + ngrams @ single[width:-1] + table[-1]
            errors = (shares * (expit(logits) - targets)).astype(np.float32)
            slopes = np.vstack([(errors.T @ rows).T, ngrams.T @ errors]) + penalty * table[:-1]
            fit = (shares * (np.logaddexp(0, logits) - targets * logits)).sum()
            total = fit + penalty / 2 * (table[:-1] ** 2).sum()
            return float(total), np.vstack([slopes, errors.sum(axis=0)]).ravel()

        start = np.zeros((width + ngrams.shape[1] + 1) * outputs)
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-8, "maxcor": 6}
        best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        table = best.x.reshape(-1, outputs)
        dense = table[:width] / spread[:, None]
        return cls(dense, table[width:-1], table[-1] - centre @ dense)

    def logits(self, blocks: Sequence[np.ndarray], ngrams: Any = None) -> np.ndarray:
        logits = self.intercepts if ngrams is None else ngrams @ self.sparse + self.intercepts
        return np.asarray(logits + np.hstack(blocks) @ self.dense if blocks else logits)

    def __call__(self, blocks: Sequence[np.ndarray], ngrams: Any = None) -> np.ndarray:
        return np.asarray(expit(self.logits(blocks, ngrams)))


def _side_by_side(blocks: Sequence[np.ndarray], count: int) -> np.ndarray:
    return np.concatenate([np.empty((count, 0)), *blocks], axis=1, dtype=np.float32)
