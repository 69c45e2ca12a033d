"""Quadratic-weighted kappa for every pair of raters, by matrix products.

Three hundred raters make 44,850 pairs, too many to compare one at a time.
"""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import sparse

_BLOCK_RATERS = 64
#: Disagreement by chance that is below this share of the squared scores is rounding error.
_ROUNDING = 1e-13

_Unit = TypeVar("_Unit", bound=Hashable)


@dataclass(frozen=True)
class RaterPairs:
    """The pairs of raters who share enough units."""

    #: Their names, in order. Empty where there are more pairs than the caller would list.
    names: list[tuple[str, str]]
    #: How many have a kappa. Two raters who give one and the same score throughout have none.
    with_kappa: int
    mean_kappa: float | None


def rater_pairs(
    scores: Mapping[str, Mapping[_Unit, float]], min_shared: int, max_listed: int
) -> RaterPairs:
    """Summarise the pairs who share `min_shared` units. `scores` is by rater, then by unit."""
    names: list[tuple[str, str]] = []
    pair_count, kappa_count, kappa_sum = 0, 0, 0.0
    for raters, firsts, seconds, kappas in _kappa_blocks(scores, min_shared):
        pair_count += len(kappas)
        kappa_count += int(np.count_nonzero(~np.isnan(kappas)))
        kappa_sum += float(np.nansum(kappas))
        if pair_count <= max_listed:
            pairs = [(raters[a], raters[b]) for a, b in zip(firsts, seconds, strict=True)]
            names += [(min(pair), max(pair)) for pair in pairs]
    return RaterPairs(
        names=sorted(names) if pair_count <= max_listed else [],
        with_kappa=kappa_count,
        mean_kappa=kappa_sum / kappa_count if kappa_count else None,
    )


def _kappa_blocks(
    scores: Mapping[str, Mapping[_Unit, float]], min_shared: int
) -> Iterator[tuple[list[str], np.ndarray, np.ndarray, np.ndarray]]:
    """Yield all raters' names, and some pairs: two arrays of positions in them, and the kappas."""
    columns: dict[_Unit, int] = {}
    columns_of = {
        rater: sorted(columns.setdefault(unit, len(columns)) for unit in given)
        for rater, given in scores.items()
        if len(given) >= min_shared
    }
    if len(columns_of) < 2:
        return
    # Raters of the same units come together, and are compared with all later raters at once.
    raters = sorted(columns_of, key=columns_of.__getitem__)
    cells = (
        [row for row, rater in enumerate(raters) for _ in scores[rater]],
        [columns[unit] for rater in raters for unit in scores[rater]],
    )
    # The matrix holds positions in `values`, as a sparse one cannot tell a score of 0 from none.
    values = np.array([0.0, *(score for rater in raters for score in scores[rater].values())])
    positions = sparse.csc_matrix((np.arange(1, len(values)), cells))
    for units, group in itertools.groupby(range(len(raters)), lambda row: columns_of[raters[row]]):
        rows = list(group)
        later = positions[:, units].tocsr()[rows[0] :]
        # The group's own raters are the first of these.
        partners = np.flatnonzero(later.getnnz(axis=1) >= min_shared)
        given = later[partners].toarray()
        partner_scores, is_rated = values[given], (given > 0).astype(float)
        for start in range(0, len(rows), _BLOCK_RATERS):
            block = partner_scores[start : min(start + _BLOCK_RATERS, len(rows))]
            kappas = _kappas(block, partner_scores[start:], is_rated[start:])
            firsts, seconds = np.triu_indices(len(block), 1, kappas.shape[1])
            numbers = rows[0] + partners[start:]
            yield raters, numbers[firsts], numbers[seconds], kappas[firsts, seconds]


def _kappas(first: np.ndarray, second: np.ndarray, is_rated: np.ndarray) -> np.ndarray:
    """Kappa for each row of `first` with each of `second`, or NaN. Columns are units.

    `first` has a score for every unit. `second` has 0 wherever `is_rated` has.
    """
    shared = is_rated.sum(axis=1)
    squares = first**2 @ is_rated.T + (second**2).sum(axis=1)
    observed = squares - 2 * first @ second.T
    by_chance = squares - 2 * (first @ is_rated.T) * second.sum(axis=1) / shared
    by_chance[by_chance <= _ROUNDING * squares] = np.nan
    kappas: np.ndarray = 1 - observed / by_chance
    return kappas
