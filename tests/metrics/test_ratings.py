import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from parlai_empathy.metrics.ratings import (
    Preference,
    Rating,
    difference_estimate,
    holm_adjusted,
    mean_estimate,
    ratings_needed,
    sign_test,
)
from parlai_empathy.metrics.ratings_overlap import coco_bleu_4, coco_rouge_l

scores = st.lists(st.integers(1, 5), min_size=3, max_size=30).filter(lambda s: len(set(s)) > 1)


def rated(values, system="x"):
    return [Rating(f"i{n}", system, "", "fit", value) for n, value in enumerate(values)]


@given(scores)
def test_independent_ratings_get_scipys_t_interval(values):
    estimate, test = mean_estimate(rated(values)), stats.ttest_1samp(values, 0)
    assert (estimate.low, estimate.high) == pytest.approx(test.confidence_interval())


@given(scores, st.randoms())
def test_shared_items_get_scipys_paired_test(values, draw):
    others = [value + draw.choice((-1, 0, 1)) for value in values]
    others[:2] = values[0] + 1, values[1]
    estimate = difference_estimate(rated(values), rated(others, "y"))
    assert estimate.p == pytest.approx(stats.ttest_rel(values, others).pvalue)


@given(scores)
def test_identical_systems_have_p_1(values):
    assert difference_estimate(rated(values), rated(values, "y")).p == 1


@given(scores)
def test_copies_of_a_rating_add_no_certainty(values):
    once, thrice = mean_estimate(rated(values)), mean_estimate(rated(values) * 3)
    assert thrice.error == pytest.approx(once.error)


def test_too_little_gives_no_interval():
    assert mean_estimate(rated([3])).low is None
    assert mean_estimate(rated([3, 3, 3])).low is None


def test_the_interval_covers_where_the_papers_does_not():
    """10 harsh or lenient raters score 10 items each."""
    random, ours, naive = np.random.default_rng(0), [], []
    for _ in range(1500):
        values = (random.normal(0, 0.7, (10, 1)) + random.normal(0, 1, (10, 10))).ravel()
        estimate = mean_estimate(
            [Rating(f"i{n}", "x", f"r{n // 10}", "fit", value) for n, value in enumerate(values)]
        )
        ours.append(estimate.low < 0 < estimate.high)
        naive.append(abs(values.mean()) < 1.96 * stats.sem(values))
    assert 0.93 < np.mean(ours) < 0.97 and np.mean(naive) < 0.8


def test_the_sign_test_counts_an_item_once():
    unanimous = [
        Preference(f"i{n}", "x", "y", rater, "fit", 1) for n in range(5) for rater in "abc"
    ]
    assert sign_test(unanimous).p == 2 / 2**5
    assert sign_test([Preference("i", "x", "y", "r", "fit", 0)]).p == 1


def test_holm():
    assert holm_adjusted([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


@pytest.mark.parametrize(
    ("effect", "groups", "needed"), [(0.2, 2, 394), (0.5, 2, 64), (0.5, 1, 34)]
)
def test_sample_sizes_are_the_textbook_ones(effect, groups, needed):
    assert ratings_needed(2, 2 * effect, groups) == needed


def test_coco_scores_at_their_ends():
    assert coco_bleu_4("a b c d e", ["x", "a b c d e"]) == pytest.approx(1)
    assert coco_bleu_4("", ["a"]) == coco_rouge_l("", ["a"]) == 0
    assert coco_rouge_l("a c", ["a b c d"]) == pytest.approx(2.44 * 0.5 / (0.5 + 1.44))
