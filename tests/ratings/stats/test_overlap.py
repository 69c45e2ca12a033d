import unicodedata

import pytest
from sacrebleu.metrics import BLEU

from parlai_empathy.ratings.stats.overlap import coco_bleu_4, coco_rouge_l, reply_scores

REPLY = "a b c d y e h"
REFERENCES = ["a b c d e f g h", "z a b c d x q r s t u v"]


def test_coco_bleu_is_sacrebleus_where_every_order_matches():
    expected = BLEU(tokenize="none").corpus_score([REPLY], [[text] for text in REFERENCES])
    assert expected.bp < 1
    assert coco_bleu_4(REPLY, REFERENCES) == pytest.approx(expected.score / 100)


def test_coco_rouge_takes_the_best_precision_and_recall():
    precision, recall = 6 / 7, 6 / 8
    expected = 2.44 * precision * recall / (recall + 1.44 * precision)
    assert coco_rouge_l(REPLY, REFERENCES) == pytest.approx(expected)


def test_without_references_a_reply_has_only_a_length():
    assert reply_scores(REPLY, []) == {"length": 7}
    assert reply_scores(REPLY, REFERENCES)["coco_rouge_l"] == coco_rouge_l(REPLY, REFERENCES)


@pytest.mark.parametrize("text", ["今天真是辛苦你了。", "ฉันเสียใจด้วยนะครับ", "Qué día más difícil"])
def test_any_script_scores_in_full_against_itself(text):
    scores = reply_scores(unicodedata.normalize("NFD", text), [text])
    assert [scores["coco_bleu_4"], scores["coco_rouge_l"]] == pytest.approx([1, 1])
    assert scores["length"] >= 4


def test_the_spaces_between_letters_are_no_match():
    assert coco_rouge_l("今天辛苦", ["明日再见"]) == 0
