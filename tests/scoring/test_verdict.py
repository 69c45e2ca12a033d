"""The verdict's outcomes, and its count of further conversations against scipy's power."""

import math

import pytest
from scipy import stats

from parlai_empathy import score
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import columns_of
from parlai_empathy.core.runs import run_metrics
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.verdict import verdict
from parlai_empathy.scoring.comparing.verdict import Gap, decide, more_conversations


def gap(value, deviation=1.0, size=20, direction=1):
    error = deviation / math.sqrt(size)
    reach = error * stats.t.ppf(0.975, size - 1)
    p_value = 2 * stats.t.sf(abs(value) / error, size - 1) if error else 2.0 ** (1 - size)
    difference = Estimate(value, value - reach, value + reach)
    return Gap("t", "k", "K", "old", "new", 0, value, difference, p_value, direction, size, size)


@pytest.mark.parametrize(
    ("direction", "outcomes"),
    [(1, ["better", "worse"]), (-1, ["worse", "better"]), (0, ["more", "less"])],
)
def test_outcomes_follow_the_direction(direction, outcomes):
    findings = decide([gap(value, direction=direction) for value in (2, -2, 0)])
    assert [finding.outcome for finding in findings] == [*outcomes, "undecided"]
    assert not any(finding.more_conversations for finding in findings)


def test_every_tested_figure_against_gold_has_a_direction():
    columns = columns_of(run_metrics({"bertscore": "any"})).values()
    assert [c.key for c in columns if c.is_tested and not c.direction] == ["dist_1", "dist_2"]


def test_what_is_significant_alone_may_not_be_among_many():
    assert decide([gap(0.5)])[0].outcome == "better"
    assert decide([gap(0.5), gap(0), gap(0)])[0].outcome == "undecided"


@pytest.mark.parametrize("level", [0.05, 0.005])
@pytest.mark.parametrize("effect", [0.1, 0.3, -0.45])
def test_the_further_conversations_give_the_promised_power(effect, level):
    size = 20 + more_conversations(gap(effect), level)
    critical = stats.t.ppf(1 - level / 2, size - 1)
    assert 0.795 < stats.nct.sf(critical, size - 1, abs(effect) * math.sqrt(size)) < 0.85


def test_equal_gaps_need_as_many_conversations_as_a_sign_test():
    size = 3 + decide([gap(1, deviation=0, size=3)])[0].more_conversations
    assert stats.binomtest(size, size).pvalue < 0.05 < stats.binomtest(size - 1, size - 1).pvalue


def test_each_task_is_set_against_its_own_baseline():
    def run(reply, topic):
        references = [f"so sorry about {topic} {n}" for n in range(12)]
        return score([reply] * 12, references=references)

    runs = {"new": run("so sorry", "a"), "old": run("no", "a")}
    runs |= {"new-b": run("so sorry", "b"), "old-b": run("no", "b")}
    decided = verdict(runs, baseline="old", metrics=["avg_bleu"])
    assert [(f.gap.candidate, f.outcome) for f in decided.findings] == [
        ("new", "better"),
        ("new-b", "better"),
    ]
    assert decided.sentences[0] == "new is better than old on AVG BLEU."
    with pytest.raises(EmpathyError, match="choose from new, old"):
        verdict(runs, baseline="older")
