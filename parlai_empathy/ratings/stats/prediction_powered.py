"""People's mean rating, estimated from a random few ratings and a model's scores on everything.

This is prediction-powered inference with a tuned weight (Angelopoulos, Duchi and Zrnic 2023),
which for a mean is the regression estimator of survey sampling:

    people's mean + slope * (model's mean on all items - model's mean on the rated ones)

Only a difference of the model's means enters, so its bias cancels and its scale is free. A model
that tells nothing gets a slope near 0, which leaves people's own mean.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from parlai_empathy.ratings.rating_set import Rating, conversation_of
from parlai_empathy.ratings.stats import estimates
from parlai_empathy.ratings.stats.estimates import MeanEstimate

#: With fewer rated conversations, the error of the slope outweighs what it can gain.
FEWEST_CONVERSATIONS = 20
#: A slope that rests more than this on one conversation cannot be checked against the others.
_MAX_LEVERAGE = 0.5


@dataclass(frozen=True)
class Scored:
    """One system, or one pair of systems, on one aspect."""

    #: People's, on a random few of the items.
    ratings: Sequence[Rating]
    #: The model's, by item: on those and on all the others.
    scores: Mapping[str, float]


@dataclass(frozen=True)
class _Fit:
    mean: float
    #: Each rating's share of the mean's error.
    rating_shares: np.ndarray
    #: Each conversation's share of it through the model's mean, which is of a sample too.
    model_shares: Mapping[str, float]
    slope: float = 0.0


def mean_estimate(scored: Scored) -> MeanEstimate:
    fit = _fit(scored)
    return _estimate(fit, [scored.ratings])


def difference_estimate(first: Scored, second: Scored) -> MeanEstimate:
    """Estimate the first mean less the second. Each has its own slope."""
    fit_1, fit_2 = _fit(first), _fit(second)
    model_shares = {
        key: fit_1.model_shares.get(key, 0) - fit_2.model_shares.get(key, 0)
        for key in {**fit_1.model_shares, **fit_2.model_shares}
    }
    rating_shares = np.concatenate([fit_1.rating_shares, -fit_2.rating_shares])
    difference = _Fit(fit_1.mean - fit_2.mean, rating_shares, model_shares)
    return _estimate(difference, [first.ratings, second.ratings])


def fitted_slope(scored: Scored) -> float:
    """Give the slope of people's scores on the model's, or 0 where the model is not used."""
    return _fit(scored).slope


def _fit(scored: Scored) -> _Fit:
    given = np.array([rating.score for rating in scored.ratings], dtype=float)
    predicted = np.array([scored.scores[rating.item] for rating in scored.ratings], dtype=float)
    people_mean, count = math.fsum(given) / len(given), len(given)
    centred = predicted - predicted.mean()
    leverages = _leverages(centred, [conversation_of(rating.item) for rating in scored.ratings])
    if leverages is None:
        return _Fit(people_mean, (given - people_mean) / count, {})
    squares = float(centred @ centred)
    slope = float(centred @ given) / squares
    model_mean = math.fsum(scored.scores.values()) / len(scored.scores)
    shift = model_mean - float(predicted.mean())
    # The estimate is a weighted sum of the ratings. A conversation's residuals are enlarged to
    # about what they would be had the slope been fitted without it.
    weights = 1 / count + shift * centred / squares
    residuals = (given - people_mean - slope * centred) / (1 - leverages)
    model_shares: dict[str, float] = defaultdict(float)
    for item, score in scored.scores.items():
        model_shares[conversation_of(item)] += slope * (score - model_mean) / len(scored.scores)
    return _Fit(people_mean + slope * shift, weights * residuals, model_shares, slope)


def _leverages(centred: np.ndarray, conversations: Sequence[str]) -> np.ndarray | None:
    """Give how far the slope rests on each rating's conversation; None if it cannot be fitted."""
    names, numbers = np.unique(conversations, return_inverse=True)
    if len(names) < FEWEST_CONVERSATIONS or np.ptp(centred) == 0:
        return None
    squares = np.bincount(numbers, centred**2)
    leverages = squares[numbers] / squares.sum()
    return leverages if leverages.max() <= _MAX_LEVERAGE else None


def _estimate(fit: _Fit, groups: Sequence[Sequence[Rating]]) -> MeanEstimate:
    ratings = [rating for group in groups for rating in group]
    if (spread := estimates.clustered_variance(fit.rating_shares, groups)) is None:
        return MeanEstimate(fit.mean)
    variance, freedom = spread
    rated_shares: dict[str, float] = defaultdict(float)
    for rating, share in zip(ratings, fit.rating_shares, strict=True):
        rated_shares[conversation_of(rating.item)] += share
    # A rated conversation is in both sums, so its two shares have a covariance.
    added = math.fsum(
        share * (share + 2 * rated_shares.get(key, 0)) for key, share in fit.model_shares.items()
    )
    return estimates.t_estimate(fit.mean, variance + max(added, 0), freedom)
