import itertools
import random

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.stats.agreement import (
    consensus,
    correlation,
    krippendorff_alpha,
    weighted_kappa,
)
from parlai_empathy.ratings.stats.estimates import Rating
from parlai_empathy.ratings.stats.rater_pairs import rater_pairs

score = st.sampled_from([1, 2, 4, 5])


@given(st.lists(st.tuples(score, score), min_size=2, max_size=30))
def test_both_kappas_are_sklearns(pairs):
    first, second = zip(*pairs, strict=True)
    assume(len({*first, *second}) > 1)
    fixed = cohen_kappa_score(first, second, labels=range(1, 6), weights="quadratic")
    observed = cohen_kappa_score(first, second, weights="quadratic")
    assert weighted_kappa(first, second) == pytest.approx(fixed)
    assert weighted_kappa(first, second, observed_categories=True) == pytest.approx(observed)


@given(
    st.lists(st.lists(score, min_size=1, max_size=4), min_size=2, max_size=20),
    st.sampled_from(["nominal", "ordinal", "interval"]),
)
def test_alpha_is_the_packages_on_a_matrix_with_gaps(units, level):
    assume(len({value for unit in units if len(unit) > 1 for value in unit}) > 1)
    matrix = np.array([unit + [np.nan] * (4 - len(unit)) for unit in units], dtype=float).T
    expected = krippendorff.alpha(matrix, level_of_measurement=level)
    assert krippendorff_alpha(units, level) == pytest.approx(expected)


def test_what_is_undefined_is_none():
    assert krippendorff_alpha([[1], [2]]) is None
    assert krippendorff_alpha([[3, 3], [3, 3]]) is None
    assert weighted_kappa([3, 3], [3, 3]) is None
    assert weighted_kappa([], []) is None
    assert correlation([1, 2, 3], [2, 2, 2]).pearson is None


def test_unequal_lengths_are_refused():
    with pytest.raises(EmpathyError, match="2 scores with 1"):
        weighted_kappa([1, 2], [1])


def test_the_consensus_is_the_median_of_one_aspect():
    ratings = [Rating("i", "s", "", "empathy", score) for score in (1, 2, 5)]
    assert consensus([*ratings, Rating("i", "s", "", "fluency", 5)], "empathy") == {("i", "s"): 2}


@given(
    st.lists(
        st.lists(st.integers(-300, 300).map(lambda n: n / 3), min_size=2, max_size=4),
        min_size=2,
        max_size=8,
    ),
    st.sampled_from(["nominal", "ordinal", "interval"]),
)
def test_alpha_is_the_packages_on_sliders_and_means(units, level):
    assume(len({value for unit in units for value in unit}) > 1)
    matrix = np.array([unit + [np.nan] * (4 - len(unit)) for unit in units]).T
    expected = krippendorff.alpha(matrix, level_of_measurement=level)
    assert krippendorff_alpha(units, level) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("raters", "share_rated"), [(4, 0.9), (15, 0.6), (70, 1), (90, 0.97)])
def test_rater_pairs_are_those_compared_one_at_a_time(raters, share_rated):
    draw = random.Random(raters)
    scores = {
        f"r{rater}": {unit: draw.randint(-2, 2) for unit in range(8) if draw.random() < share_rated}
        for rater in range(raters)
    }
    # Each of these has a kappa with the others, but the two have none between them.
    scores |= {name: dict.fromkeys(range(8), 1 / 3) for name in ("flat", "flat too")}
    kappas = {}
    for pair in itertools.combinations(sorted(scores), 2):
        if len(shared := scores[pair[0]].keys() & scores[pair[1]].keys()) >= 4:
            kappas[pair] = weighted_kappa(*([scores[name][u] for u in shared] for name in pair))
    defined = [kappa for kappa in kappas.values() if kappa is not None]
    pairs = rater_pairs(scores, min_shared=4, max_listed=200)
    assert pairs.names == (list(kappas) if len(kappas) <= 200 else [])
    assert pairs.with_kappa == len(defined) < len(kappas)
    assert pairs.mean_kappa == pytest.approx(np.mean(defined))
