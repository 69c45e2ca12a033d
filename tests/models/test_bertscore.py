import shutil

import pytest
import torch
import transformers

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.encoders.bertscore import BertScorer
from parlai_empathy.models.encoders.bertscore_layers import tuned_layer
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


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("microsoft/deberta-xlarge-mnli", 40),
        ("distilbert/distilroberta-base", 5),
        ("roberta-large", 17),
        ("models/bert-large-uncased/", 18),
        ("SpanBERT/spanbert-base-cased", 8),
        ("sentence-transformers/all-mpnet-base-v2", None),
    ],
)
def test_the_layers_are_those_of_bert_score(name, layer):
    assert tuned_layer(name) == layer


@pytest.mark.parametrize(
    ("name", "kind", "sizes", "layer"),
    [
        ("distilroberta-base", "roberta", {}, 5),
        ("longformer-base-4096", "longformer", {"attention_window": [4] * 8}, 7),
        ("xlnet-base-cased", "xlnet", {"d_head": 8, "d_inner": 16}, 5),
        ("bort", "bert", {}, 0),
    ],
)
def test_a_known_model_is_read_at_its_tuned_layer(
    tiny_encoder, tmp_path, caplog, name, kind, sizes, layer
):
    folder = shutil.copytree(tiny_encoder, tmp_path / name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder)
    sizes = sizes | {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 8}
    if kind == "xlnet":
        sizes |= {"d_model": 16, "n_head": 2}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **sizes)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    reply, reference = (
        model(torch.tensor([tokenizer.encode(text)]), output_hidden_states=True).hidden_states
        for text in (SHORT, LONG)
    )
    cosines = torch.cosine_similarity(reply[layer][0, 1:-1, None], reference[layer], dim=-1)
    scorer = BertScorer(str(folder))
    [(precision, _, _)] = scorer.score([SHORT], [[LONG]])
    assert precision == pytest.approx(100 * cosines.amax(dim=1).mean().item(), abs=1e-3)
    assert f"|layer:{layer}|" in scorer.settings and not caplog.text


def test_an_unknown_model_says_that_its_last_layer_is_used(tiny_encoder, caplog):
    BertScorer(tiny_encoder)
    assert "last layer, 1, is used" in caplog.text


def test_a_namesake_with_too_few_layers_is_refused(tiny_encoder, tmp_path):
    with pytest.raises(EmpathyError, match="read at layer 10, and this one has 1"):
        BertScorer(str(shutil.copytree(tiny_encoder, tmp_path / "roberta-base")))
