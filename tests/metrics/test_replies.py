import math

import pytest
import sacrebleu

from parlai_empathy.core.signature import make_signature, signature_line
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.protocols import protocol_named
from parlai_empathy.metrics.replies import reply_stats, summarise, token_stats
from parlai_empathy.metrics.tokens import Form


def test_the_standard_figures_of_one_reply():
    reply, reference = "The cats sat on the mat.", "the cat sat on the mat."
    figures = summarise([reply_stats(reply, [reference])])
    precisions = [6 / 7, 4 / 6, 3 / 5, 2 / 4]
    bleu = [100 * math.prod(precisions[:order]) ** (1 / order) for order in (1, 2, 3, 4)]
    assert figures["avg_bleu"] == pytest.approx(sum(bleu) / 4)
    assert figures["rouge_l_f"] == pytest.approx(100 * 5 / 6)  # No stems, and no full stop.
    assert (figures["dist_1"], figures["mean_length"]) == pytest.approx((100 * 6 / 7, 7))


def test_a_short_reply_is_scored_on_the_orders_that_it_has():
    expected = sacrebleu.sentence_bleu("oh no", ["oh no dear"]).score
    assert expected > 0
    assert reply_stats("Oh no", ["oh no dear"]).sentence_bleu == pytest.approx(expected)
    assert token_stats(["oh", "no"], [["oh", "no", "dear"]]).sentence_bleu == expected


@pytest.mark.parametrize("references", ["one text", []])
def test_references_nested_the_wrong_way_are_refused(references):
    with pytest.raises(EmpathyError, match="a list of one or more references"):
        reply_stats("one text", references)


@pytest.mark.parametrize(
    ("name", "text", "form", "tokens"),
    [
        ("standard", "I do n't know.", Form.RAW, "i do n't know ."),
        ("standard", "I do n't know .", Form.TOKENISED, "i don't know ."),
        ("paper", "I don't know.", None, "I don ' t know ."),
        ("moel", "I don't know.", Form.RAW, "i do not know ."),
        ("moel", "I don't know.", Form.EXPANDED, "i don't know."),
    ],
)
def test_each_protocol_cuts_its_own_tokens(name, text, form, tokens):
    protocol = protocol_named(name)
    assert protocol.stats(protocol.prepare(text, form), ["a"]).tokens == tuple(tokens.split())


def test_each_bleu_has_its_own_signature():
    assert len({protocol_named(name).settings for name in ("standard", "paper", "moel")}) == 3
    signature = make_signature({"split": "test", "seed": 0, "subset": None}, {"agent": "a"})
    line = signature_line(signature)
    assert line.startswith("format=1 split=test seed=0 model.agent=a versions.parlai_empathy=")
    assert f"versions.sacrebleu={sacrebleu.__version__}" in line
