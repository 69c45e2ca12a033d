"""Fit the learned rater by ridge regression, with a fifth of the conversations held out."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from parlai_empathy import progress
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.profiled import ASPECTS
from parlai_empathy.ratings.judge.base import conversation_key, family
from parlai_empathy.ratings.judge.features import MEASURES, Features
from parlai_empathy.ratings.judge.rater import Head, Rater
from parlai_empathy.ratings.judge.ready_rater import ReadyRater
from parlai_empathy.ratings.rating_set import RatingSet, Unit
from parlai_empathy.ratings.stats.agreement import scores_by_unit

FEWEST_CONVERSATIONS = 20

_FOLDS = 5
#: Penalties to try: on the standardised measures, the reply's vector, and the product.
_PENALTIES = list(itertools.product((30, 1000), (1, 4, 16, 1e4), (16, 64, 1e4)))


@dataclass(frozen=True)
class _Block:
    """One set's ratings of one aspect. Each set is centred alone, as its raters have habits."""

    rows: np.ndarray
    targets: np.ndarray
    conversations: Sequence[str]
    #: The mean row, rating and deviation; None for preferences, which have no level.
    anchor: tuple[np.ndarray, float, float] | None = None


def is_held_out(conversation: str) -> bool:
    """By the conversation's key alone, so that all sets agree on it."""
    return _bucket("held out", conversation) == 0


def fit_rater(
    sets: Sequence[RatingSet], encoder: str, no_cuda: bool = False, ready: ReadyRater | None = None
) -> Rater:
    """With `ready`, the rater starts from that one's scores, and learns what the ratings add."""
    if bare := [ratings.name for ratings in sets if not ratings.texts]:
        raise EmpathyError(f"{bare[0]}: has no texts; a table needs the columns context and reply")
    features = Features(encoder, no_cuda, ready=ready)
    blocks = defaultdict(list)
    for ratings in sets:
        rows = dict(zip(ratings.texts, features(list(ratings.texts.values())), strict=True))
        keys = {unit: conversation_key(unit[0], text) for unit, text in ratings.texts.items()}
        keys = {unit: key for unit, key in keys.items() if not is_held_out(key)}
        for aspect, block in (*_scored(ratings, rows, keys), *_compared(ratings, rows, keys)):
            blocks[family(aspect)].append(block)
    heads, seen = {}, set()
    for aspect, of_aspect in progress.track(blocks.items(), "Fitting the rater", unit="aspects"):
        conversations = {key for block in of_aspect for key in block.conversations}
        if len(conversations) >= FEWEST_CONVERSATIONS:
            heads[aspect] = _fit_head(of_aspect, _start(aspect) if ready else np.empty(0))
            seen |= conversations
    names = [ratings.name for ratings in sets]
    if not heads:
        raise EmpathyError(
            f"{', '.join(names)}: a rater needs ratings that differ, on {FEWEST_CONVERSATIONS} "
            "or more conversations besides the fifth that is held out"
        )
    hashed = frozenset(map(fingerprint, seen))
    if not ready:
        return Rater(features, heads, names, hashed)
    zeros = [0.0] * (len(next(iter(heads.values())).weights) - len(ASPECTS))
    # At this level and spread, a head turns the ready rater's log-odds back into its scores.
    kept = {aspect: Head([*zeros, *_start(aspect).tolist()], 0.0, 0.5, 0.25) for aspect in ASPECTS}
    return Rater(features, kept | heads, names, hashed | ready.seen)


def _start(aspect: str) -> np.ndarray:
    """The fixed weights of the ready rater's columns."""
    return np.array([float(aspect == known) for known in ASPECTS])


def _scored(
    ratings: RatingSet, rows: Mapping[Unit, np.ndarray], keys: Mapping[Unit, str]
) -> Iterator[tuple[str, _Block]]:
    for aspect in ratings.aspects:
        low, high = ratings.scales[aspect]
        shares = {
            unit: (statistics.fmean(scores) - low) / (high - low)
            for unit, scores in scores_by_unit(ratings.ratings, aspect).items()
            if unit in keys
        }
        if len(set(shares.values())) > 1:
            x, y = np.stack([rows[unit] for unit in shares]), np.array(list(shares.values()))
            anchor = (x.mean(axis=0), float(y.mean()), float(y.std()))
            targets = (y - y.mean()) / y.std()
            yield aspect, _Block(x - anchor[0], targets, [keys[unit] for unit in shares], anchor)


def _compared(
    ratings: RatingSet, rows: Mapping[Unit, np.ndarray], keys: Mapping[Unit, str]
) -> Iterator[tuple[str, _Block]]:
    """A preference teaches the difference between two replies."""
    by_aspect = defaultdict(list)
    for p in ratings.preferences:
        a, b = (p.item, p.system_a), (p.item, p.system_b)
        if a in keys and b in keys:
            by_aspect[p.aspect].append((rows[a] - rows[b], p.outcome, keys[a]))
    for aspect, entries in by_aspect.items():
        differences, outcomes, conversations = zip(*entries, strict=True)
        if any(outcomes):
            yield aspect, _Block(np.stack(differences), np.array(outcomes, float), conversations)


def _fit_head(blocks: Sequence[_Block], start: np.ndarray) -> Head:
    """`start` has the weights of the last columns, which are not fitted."""
    rows = np.concatenate([block.rows for block in blocks])
    x, given = np.hsplit(rows, [rows.shape[1] - len(start)])
    y = np.concatenate([block.targets for block in blocks]) - given @ start
    folds = np.array([_bucket("fold", key) for block in blocks for key in block.conversations])
    sizes = np.ones(x.shape[1])
    # The floor keeps a measure that hardly varies here from swamping the rest elsewhere.
    sizes[: len(MEASURES)] = np.maximum(x[:, : len(MEASURES)].std(axis=0), 0.01)
    weights = np.concatenate([_ridge(x / sizes, y, folds) / sizes, start])
    anchors = [block.anchor for block in blocks if block.anchor] or [
        (np.zeros_like(weights), 0.5, 0.25)
    ]
    centre, level, spread = (np.mean(part, axis=0) for part in zip(*anchors, strict=True))
    return Head(weights.tolist(), float(-centre @ weights), float(level), float(spread))


def _ridge(x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The penalties are chosen by cross-validation over conversations.

    scikit-learn has one penalty for all columns, and would redo the products for each try.
    """
    width = (x.shape[1] - len(MEASURES)) // 2
    parts = [(x[folds == fold], y[folds == fold]) for fold in range(_FOLDS)]
    grams = [rows.T @ rows for rows, _ in parts]
    moments = [rows.T @ targets for rows, targets in parts]
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)

    def solve(gram: np.ndarray, moment: np.ndarray, penalties: Sequence[float]) -> np.ndarray:
        diagonal = np.diag(np.repeat(penalties, (len(MEASURES), width, width)))
        return np.asarray(linalg.cho_solve(linalg.cho_factor(gram + diagonal), moment))

    def error(penalties: Sequence[float]) -> float:
        return sum(
            np.sum((rows @ solve(gram - grams[n], moment - moments[n], penalties) - targets) ** 2)
            for n, (rows, targets) in enumerate(parts)
        )

    return solve(gram, moment, min(_PENALTIES, key=error))


def _bucket(purpose: str, conversation: str) -> int:
    return int(fingerprint([purpose, conversation]), 16) % _FOLDS
