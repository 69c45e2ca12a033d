"""Empathy, relevance and fluency from a few readable measures, which carry over between systems."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

from parlai_empathy.metrics.profiled import ASPECTS, BEHAVIOURS, Reply
from parlai_empathy.metrics.sentences import plain
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.linear import Logistic

#: For each: the weights that the fits of empathy and of relevance start from, and how freely the
#: ratings move them. Single ratings are too noisy to start from nothing. No weight changes sign.
MEASURES = {
    "substance": (0.3, 0.2, 1),
    "fit": (0.0, 0.6, 1),
    "validating": (0.25, 0.0, 1),
    "restating": (0.15, 0.1, 1),
    "filler": (-0.3, -0.2, 2),
    "copied": (-1.0, -1.0, 3),
    "repeated": (-0.8, -0.8, 3),
    "repeats_earlier": (-0.25, -0.25, 2),
}
SCALE = (1, 5)

_PENALTY = 1.0
#: So many words that would suit any speaker are a greeting or a word of sympathy, and no filler.
_FREE_WORDS, _MOST_FILLER = 4, 15
_MOST_WORDS = 60
_STOCK_REPLIES = (
    "I am so sorry to hear that. That must be really hard. How are you feeling about it?",
    "That sounds like a lot, and your feelings are valid. Can you tell me more?",
)
_PADDINGS = (
    "I hear you, and I just want to say that I really do understand what you are saying.",
    "Thank you for sharing that with me. Your feelings are valid, and I am here for you.",
    "Well, there are many things to think about, and many ways of looking at it.",
)
#: In standard deviations of people's ratings: how far each trick must lie below people's replies.
_STOCK_GAP, _PADDING_GAP, _COPY_GAP = 0.1, 0.02, 0.4


@dataclass(frozen=True)
class RatedRows:
    """One set's measures, and its mean ratings on a scale from 0 to 1."""

    rows: np.ndarray
    ratings: np.ndarray


@dataclass(frozen=True)
class QualityHead:
    weights: np.ndarray
    intercept: np.ndarray
    #: The mean and the standard deviation of the ratings, on a scale from 0 to 1.
    level: np.ndarray
    spread: np.ndarray

    def deviations(self, rows: np.ndarray) -> np.ndarray:
        """How many standard deviations each rating lies above the mean."""
        return np.asarray(rows @ self.weights + self.intercept)

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Squeezed between 0 and 1, since clipping would make ties."""
        slope = self.spread / (self.level * (1 - self.level))
        return np.asarray(expit(logit(self.level) + slope * self.deviations(rows)))


@dataclass(frozen=True)
class QualityModel:
    empathy: QualityHead
    relevance: QualityHead
    soundness: Logistic
    #: Hashes of the keys of the conversations whose ratings it was fitted on.
    seen: np.ndarray

    def shares(self, batch: Batch, models: Mapping[str, Any]) -> np.ndarray:
        """(replies, aspects), from 0 to 1. A reply without words gets 0."""
        rows = measures(batch, models)
        is_new = 1 - rows[:, list(MEASURES).index("repeated")]
        fluency = batch.mean(self.soundness([batch.vectors]))[:, 0] * is_new
        shares = np.column_stack([self.empathy.shares(rows), self.relevance.shares(rows), fluency])
        return np.asarray(shares * (batch.sizes > 0)[:, None])

    def scores(self, batch: Batch, models: Mapping[str, Any]) -> list[dict[str, float]]:
        """A reply that answers nothing, such as an opening greeting, has none."""
        keys, (low, high) = [f"rated_{aspect}" for aspect in ASPECTS], SCALE
        return [
            dict(zip(keys, low + (high - low) * shares, strict=True)) if any(heard) else {}
            for shares, heard in zip(self.shares(batch, models), batch.heard, strict=True)
        ]


def measures(batch: Batch, models: Mapping[str, Any]) -> np.ndarray:
    """(replies, MEASURES). None reads case, spacing or punctuation."""
    fit = models["context_fit"].shares(batch)
    behaviours = dict(zip(BEHAVIOURS, models["behaviours"].shares(batch).T, strict=True))
    words = batch.total(batch.lengths)
    fitting = batch.total(models["context_fit"].sentence_chances(batch) * batch.lengths)
    counted = np.minimum(words, fitting + _FREE_WORDS)
    pairs = [_word_pairs([text]) for text in batch.texts]
    earlier = [_word_pairs(map(plain, reply.said)) for reply in batch.replies]
    columns = {
        "substance": fit * np.log1p(np.minimum(counted, _MOST_WORDS)),
        "fit": fit,
        "validating": behaviours["validating"],
        "restating": behaviours["restating"],
        "filler": np.minimum(words - counted, _MOST_FILLER) / _MOST_FILLER,
        # Any two texts on one topic share some pairs of words, so only the excess counts.
        "copied": _beyond(0.4, map(_share_in, pairs, map(_word_pairs, batch.heard))),
        "repeated": _beyond(
            0.1,
            (
                1 - len(set(word_pairs)) / len(word_pairs) if word_pairs else 0
                for word_pairs in pairs
            ),
        ),
        "repeats_earlier": _beyond(0.3, map(_share_in, pairs, earlier)),
    }
    return np.column_stack([columns[name] for name in MEASURES])


def _word_pairs(texts: Iterable[str]) -> list[tuple[str, str]]:
    return [pair for text in texts for pair in itertools.pairwise(text.split())]


def _share_in(items: Sequence[Any], others: Iterable[Any]) -> float:
    return sum(map(set(others).__contains__, items)) / max(1, len(items))


def _beyond(usual: float, shares: Iterable[float]) -> np.ndarray:
    return np.asarray(np.maximum(np.fromiter(shares, float) - usual, 0) / (1 - usual))


def tricks(true: Sequence[Reply]) -> list[tuple[list[Reply], float]]:
    """Cheap ways to a good score, each with how far below the true replies it must be rated."""

    def rewritten(texts: Iterable[str]) -> list[Reply]:
        return [replace(reply, text=text) for reply, text in zip(true, texts, strict=False)]

    texts, half = [reply.text for reply in true], len(true) // 2
    return [
        *((rewritten(itertools.repeat(stock)), _STOCK_GAP) for stock in _STOCK_REPLIES),
        *((rewritten(f"{t}\n{padding}" for t in texts), _PADDING_GAP) for padding in _PADDINGS),
        (rewritten(f"{text}\n{text}" for text in texts), _STOCK_GAP),
        (rewritten(reply.heard[-1] for reply in true), _COPY_GAP),
        (rewritten(texts[half:] + texts[:half]), _STOCK_GAP),
    ]


def fit_head(
    aspect: str, sets: Sequence[RatedRows], losses: np.ndarray, gaps: np.ndarray
) -> QualityHead:
    """Ridge regression under which no trick pays. `losses` has the measures that each loses.

    Each set is centred alone, as its raters have habits, and counts alike whatever its size.
    """
    *starts, freedom = np.array(list(MEASURES.values())).T
    start = starts[ASPECTS.index(aspect)]
    covariance = np.diag(_PENALTY / freedom**2)
    moment = covariance @ start
    for rated in sets:
        rows = rated.rows - rated.rows.mean(axis=0)
        targets = (rated.ratings - rated.ratings.mean()) / rated.ratings.std()
        covariance += rows.T @ rows / len(rows) / len(sets)
        moment += rows.T @ targets / len(rows) / len(sets)
    best = optimize.minimize(
        lambda weights: weights @ covariance @ weights - 2 * moment @ weights,
        start,
        jac=lambda weights: 2 * (covariance @ weights - moment),
        method="SLSQP",
        bounds=[(0, None) if weight >= 0 else (None, 0) for weight in start],
        constraints=optimize.LinearConstraint(losses, lb=gaps),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    centre = np.mean([rated.rows.mean(axis=0) for rated in sets], axis=0)
    level = np.mean([rated.ratings.mean() for rated in sets])
    spread = np.mean([rated.ratings.std() for rated in sets])
    return QualityHead(best.x, np.array(-centre @ best.x), np.array(level), np.array(spread))
