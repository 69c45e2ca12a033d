import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.agreement import (
    consensus,
    correlation,
    krippendorff_alpha,
    weighted_kappa,
)
from parlai_empathy.metrics.ratings import Rating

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
