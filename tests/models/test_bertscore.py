import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.bertscore import BertScorer
from parlai_empathy.scoring import compare, score

SHORT, LONG = "I am so sorry.", "That is a lot to take in, and I hope you have some help at home."


@pytest.fixture(scope="module")
def scorer(tiny_encoder):
    return BertScorer(tiny_encoder)


def test_a_copy_scores_100_and_an_empty_reply_0(scorer):
    copy, empty = scorer.score([SHORT, " "], [[SHORT], [SHORT]])
    assert copy == pytest.approx((100, 100, 100), abs=1e-3)
    assert empty == (0, 0, 0)


def test_precision_and_recall_swap_with_the_texts(scorer):
    forward, backward = scorer.score([SHORT, LONG], [[LONG], [SHORT]])
    assert forward[:2] == pytest.approx(backward[1::-1])
    assert forward[0] > forward[1]


def test_padding_and_overlong_neighbours_change_nothing(scorer):
    [alone] = scorer.score([SHORT], [[LONG]])
    assert scorer.score([SHORT, LONG * 40], [[LONG]] * 2)[0] == pytest.approx(alone, abs=1e-3)


def test_the_best_reference_counts(scorer):
    assert scorer.score([SHORT], [[LONG, SHORT]])[0][2] == pytest.approx(100, abs=1e-3)


def test_it_is_saved_with_a_run_and_compared(tiny_encoder, tmp_path):
    references = [SHORT, LONG] * 5
    for name, replies in (("copy", references), ("other", references[::-1])):
        scores = score(replies, references=references, bertscore=tiny_encoder)
        scores.save(tmp_path / f"{name}.json")
    assert "|layer:1|idf:no|rescale:no|text:raw" in scores.signature["bertscore"]
    runs = [tmp_path / "copy.json", tmp_path / "other.json"]
    [found] = compare(runs, metrics=["bertscore_f"]).differences
    expected = 100 - scores.figures["bertscore_f"].value
    assert found.difference.value == pytest.approx(expected, abs=1e-3)


def test_a_missing_model_is_one_line(tmp_path):
    with pytest.raises(EmpathyError, match="--bertscore .*not a model folder"):
        BertScorer(str(tmp_path))
