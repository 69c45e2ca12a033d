import pytest

from parlai_empathy.core.intervals import Resampler
from parlai_empathy.metrics.cider import cider_tokens
from parlai_empathy.tasks.robot.actions import as_phrase, check, tfidf
from parlai_empathy.tasks.robot.figures import diversity, metric_settings, robot_figures


def test_diversity_goes_by_actions_or_by_words():
    answers = ['<a>, <dialogue>:"Hi"', '<a>, <dialogue>:"Oh"', "<a>, <b>", "<None>"]
    assert diversity("actions", answers) == {
        "distinct_actions": 2,
        "distinct_answers": 75,
        "commonest_share": 50,
    }
    assert diversity("planning", answers) == {"distinct_answers": 100, "commonest_share": 25}


def test_only_figures_of_every_answer_count_and_no_faults_have_an_interval():
    scores = [{"fault_empty": 0, "lcs": 0, "spice": 1}, {"fault_empty": 0, "lcs": 0}]
    figures = robot_figures("actions", [], scores, False, Resampler(["0", "1"]))
    highs = {key: figure.estimate().high for key, figure in figures.items()}
    assert highs == pytest.approx({"lcs": 0, "fault_empty": 100 * (1 - 0.025**0.5)})


def test_the_settings_follow_the_stage():
    assert "overlap:clipped" in metric_settings("actions")
    assert "cider" in metric_settings("planning") and "cider" not in metric_settings("actions")


@pytest.mark.parametrize("answer", ['<a>, so, <dialogue>:"Hi"', '<a>, <dialogue>:"Hi <b>"'])
def test_one_bad_part_breaks_the_syntax(answer):
    assert [fault.kind for fault in check(answer, ["a", "b"])] == ["broken_syntax"]


def test_texts_at_the_edges():
    assert cider_tokens("It's well-meant, Ann.") == ["it's", "well-meant", "ann"]
    assert as_phrase("get_box_puton_table") == "get box and put it on table"
    assert tfidf(["a"], ["get_tea"]) == 0
