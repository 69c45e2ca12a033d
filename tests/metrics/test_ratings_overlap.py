import pytest
from sacrebleu.metrics import BLEU

from parlai_empathy.metrics.ratings_overlap import coco_bleu_4, coco_rouge_l, reply_scores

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
