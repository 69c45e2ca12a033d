import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.labels import (
    commonest_confusions,
    count_answers,
    label_f1,
    label_scores,
)

LABELS = ("neutral", "joy", "fear", "anger")
PAIRS = st.tuples(st.sampled_from(LABELS), st.sampled_from([*LABELS, "bliss", ""]))


@given(st.lists(PAIRS, min_size=1), st.sampled_from([None, "neutral"]))
def test_scores_equal_scikit_learns(pairs, micro_without):
    gold, answers = zip(*pairs, strict=True)
    scores = label_scores(count_answers(gold, answers, LABELS), LABELS, micro_without)
    seen = [label for label in LABELS if label in gold + answers]
    over = {"weighted": seen, "macro": seen, "micro": [x for x in LABELS if x != micro_without]}
    for average, labels in over.items():
        expected = f1_score(gold, answers, labels=labels, average=average, zero_division=0)
        assert scores[f"f1_{average}"] == pytest.approx(100 * expected)
    assert scores["accuracy"] == pytest.approx(accuracy_score(gold, answers))
    assert scores["out_of_set"] == sum(a not in LABELS for a in answers) / len(answers)


def test_confusions_leave_out_hits_and_answers_outside_the_set():
    counts = count_answers(["joy"] * 7, ["joy"] * 2 + ["?"] * 2 + ["fear"] * 2 + ["anger"], LABELS)
    assert commonest_confusions(counts) == [("joy", "fear", 2), ("joy", "anger", 1)]


@pytest.mark.parametrize(("gold", "answers"), [([], []), (["joy"], []), (["bliss"], ["joy"])])
def test_what_cannot_be_scored_is_refused(gold, answers):
    with pytest.raises(EmpathyError):
        label_scores(count_answers(gold, answers, LABELS), LABELS)


def test_one_labels_f1():
    assert label_f1(count_answers("aab", "abb", "ab"), "a") == pytest.approx(100 * 2 / 3)
