import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.stats.estimates import (
    Preference,
    Rating,
    difference_estimate,
    holm_adjusted,
    mean_estimate,
    ratings_needed,
    sign_test,
    standard_error,
)
from parlai_empathy.ratings.stats.overlap import coco_bleu_4, coco_rouge_l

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


@pytest.mark.parametrize("shape", [(3, 5), (5, 3)], ids=["few items", "few raters"])
def test_crossed_ratings_get_the_two_way_cluster_interval(shape):
    items, raters = shape
    draw = np.random.default_rng(0)
    scores = draw.normal(size=(items, 1)) + draw.normal(size=raters) + draw.normal(size=shape) / 9
    ratings = [Rating(f"i{i}", "s", f"r{r}", "a", x) for (i, r), x in np.ndenumerate(scores)]
    by_item, by_rater, by_both = map(stats.sem, (scores.mean(1), scores.mean(0), scores.ravel()))
    error = (by_item**2 + by_rater**2 - by_both**2) ** 0.5
    ours = mean_estimate(ratings)
    assert (ours.low, ours.high) == pytest.approx(stats.t.interval(0.95, 2, scores.mean(), error))
    assert standard_error(ratings) == pytest.approx(by_both)


def test_the_smaller_system_sets_the_degrees_of_freedom():
    def rated(system, pairs):
        return [Rating(i, system, r, "a", n * n % 5) for n, (i, r) in enumerate(pairs)]

    many = rated("x", zip("abcdef", "uvwxyz", strict=True))
    for few in (zip("aab", "uvw", strict=True), zip("abc", "uuv", strict=True)):
        gap = difference_estimate(many, rated("y", few))
        assert gap.high - gap.value == pytest.approx(stats.t.ppf(0.975, 1) * gap.error)


def test_the_sign_test_tells_wins_from_losses_and_ties():
    outcomes = [1] * 6 + [-1] * 2 + [0] * 3
    found = sign_test([Preference(str(n), "a", "b", "", "fit", o) for n, o in enumerate(outcomes)])
    assert (found.wins, found.ties, found.losses) == (6, 3, 2)
    assert found.p == pytest.approx(stats.binomtest(6, 8).pvalue)


def test_a_preference_turned_round_keeps_its_winner():
    turned = Preference("i", "b", "a", "r", "fit", 1).in_name_order()
    assert turned.as_rating() == Rating("i", "a", "r", "fit", -1)


def test_sample_sizes_at_their_ends():
    assert ratings_needed(1, 100) == 2
    with pytest.raises(EmpathyError, match="must be above 0"):
        ratings_needed(1, -1)


def test_a_sample_size_beyond_64_bits_is_the_normal_approximation():
    expected = 2 * (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) ** 2 * 1e20
    assert ratings_needed(1e9, 0.1) == pytest.approx(expected, rel=1e-4)
