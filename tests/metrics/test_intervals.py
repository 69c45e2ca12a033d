import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from parlai_empathy.core.intervals import Bootstrapped, Jackknifed, Resampler, holm, paired_test
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.figures import mean_figure


def alone(count, resamples=4000):
    return Resampler([f"c{n}" for n in range(count)], resamples)


def test_the_interval_of_a_mean_is_scipys():
    values = np.random.default_rng(0).exponential(size=400)
    ours = mean_figure(values, alone(400)).estimate()
    theirs = stats.bootstrap((values,), np.mean, method="percentile", random_state=0)
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=0.01)


def test_the_p_value_of_a_mean_is_the_paired_t_tests():
    first, noise = np.random.default_rng(1).normal(size=(2, 200))
    second = first + 0.3 * noise + 0.05
    resampler = alone(200)
    gap, p_value = paired_test(mean_figure(first, resampler), mean_figure(second, resampler))
    theirs = stats.ttest_rel(first, second)
    assert p_value == pytest.approx(theirs.pvalue, rel=0.25)
    assert (gap.low, gap.high) == pytest.approx(theirs.confidence_interval(), abs=0.002)


def test_repeating_a_conversations_turns_does_not_narrow_the_interval():
    values = np.random.default_rng(2).normal(size=100)
    ids = [f"c{n}" for n in range(100)]
    once = mean_figure(values, Resampler(ids)).estimate()
    thrice = mean_figure(np.tile(values, 3), Resampler(ids * 3)).estimate()
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_identical_systems_get_p_of_one():
    figure = mean_figure([0.0, 1.0, 5.0], alone(3))
    gap, p_value = paired_test(figure, figure)
    assert (gap.value, gap.low, gap.high, p_value) == (0, 0, 0, 1)


def test_few_differing_conversations_get_the_sign_tests_p():
    resampler = alone(500)
    first = mean_figure([1.0] * 5 + [0.0] * 495, resampler)
    _, p_value = paired_test(first, mean_figure([0.0] * 500, resampler))
    assert p_value == pytest.approx(stats.binomtest(5, 5).pvalue)


def test_no_hits_get_the_exact_binomial_interval():
    ours = mean_figure([0.0] * 40, alone(40), whole=1).estimate()
    assert (ours.low, ours.high) == pytest.approx(stats.binomtest(0, 40).proportion_ci())


def test_one_conversation_gives_no_interval():
    assert mean_figure([1.0, 2.0], Resampler(["a", "a"])).estimate().low is None


def test_too_few_resamples_are_refused():
    with pytest.raises(EmpathyError, match="100 or more resamples"):
        alone(5, resamples=10)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), max_size=12))
def test_holm_lies_between_no_correction_and_bonferronis(p_values):
    for raw, corrected in zip(p_values, holm(p_values), strict=True):
        assert raw <= corrected <= min(1, raw * len(p_values))


def test_intervals_cover_and_equal_systems_are_seldom_told_apart():
    """A short run of the project's simulation, so with wider bounds than its tables show."""
    script = Path(__file__).parents[2] / "projects/published_systems/calibration.py"
    simulation = runpy.run_path(str(script))
    pool = simulation["population"](1000, np.random.default_rng(0))
    outcome = simulation["simulate"](pool, size=60, trials=150)
    assert all(90 <= share <= 99 for share in outcome.covered.values()), outcome.covered
    assert all(share <= 10 for share in outcome.told_apart.values()), outcome.told_apart


def test_few_conversations_widen_the_percentiles():
    replicates = np.arange(1, 10_000) / 10_000
    ours = Bootstrapped(0.5, np.zeros((10, 1)), replicates).estimate()
    tail = stats.norm.cdf(-stats.t.ppf(0.975, 9) * (10 / 9) ** 0.5)
    assert (ours.low, ours.high) == pytest.approx((tail, 1 - tail))


def test_every_resample_is_used_and_has_every_conversations_weight():
    assert alone(7, resamples=130).resampled_sums(np.ones((7, 1))).tolist() == [[7]] * 130


def test_the_jackknife_on_a_worked_example():
    # Squares about the mean: 14 - 36/4 over conversations, and 1 - 1/6 over their pairs.
    variance = (5 - 5 / 6) * 4 / 3
    effects = {(0,): 1, (1,): 2, (2,): 3, (0, 1): 1}
    figure = Jackknifed(50, np.zeros((4, 1)), effects)
    reach = stats.t.ppf(0.975, 3) * variance**0.5
    assert (figure.estimate().low, figure.estimate().high) == pytest.approx(
        (50 - reach, 50 + reach)
    )
    doubled = Jackknifed(50, figure.footprint, {key: 2 * e for key, e in effects.items()})
    assert doubled.variance_against(figure) == pytest.approx(variance)


def test_p_is_never_below_an_exact_tests():
    one = Resampler(["a"])
    assert paired_test(mean_figure([1.0], one), mean_figure([0.0], one))[1] == 1
    first, second = (mean_figure([value] * 8, alone(8)) for value in (1.0, 2.0))
    assert paired_test(first, second)[1] == pytest.approx(stats.binomtest(8, 8).pvalue)
