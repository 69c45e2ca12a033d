"""Encoders in ONNX Runtime, against transformers' own forward pass."""

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from parlai_empathy.models.cpu.compiled import CompiledLayers, compiled
from parlai_empathy.models.cpu.int8 import Int8Linear, quantised
from parlai_empathy.models.encoders.encoder import TextEncoder, Tokens

SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}


@pytest.fixture
def encoder_of(tiny_encoder):
    def make(kind, **settings):
        torch.manual_seed(0)
        config = transformers.CONFIG_MAPPING[kind](**SIZES, intermediate_size=48, **settings)
        model = transformers.AutoModel.from_config(config)
        for weights in model.parameters():  # Biases start at 0, where a lost one would not show.
            weights.data += 0.15 * torch.randn_like(weights)
        tokenizer = Tokenizer.from_file(f"{tiny_encoder}/tokenizer.json")
        return TextEncoder(model, tokenizer, {"encoder": kind}).eval().requires_grad_(False)

    return make


def texts_of(*lengths):
    return [Tokens(tuple(torch.randint(3, 50, (n,)).tolist()), (0,) * n) for n in lengths]


def by_transformers(encoder, texts):
    states = (encoder.transformer(input_ids=torch.tensor([text.ids]))[0] for text in texts)
    return torch.cat([text_states.mean(dim=1) for text_states in states])


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "mpnet"])
def test_vectors_equal_those_of_transformers(encoder_of, kind):
    encoder = encoder_of(kind)
    texts, twin = texts_of(1, 4, 9, 4, 40, 4, 9, 1), compiled(encoder)
    assert twin.compiled_layers and not encoder.compiled_layers
    torch.testing.assert_close(twin(texts), by_transformers(encoder, texts), atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", ["bert", "mpnet", "electra"])
def test_int8_is_close_and_no_text_changes_anothers_vector(encoder_of, kind):
    encoder = encoder_of(kind)
    twin = quantised(encoder, lambda model: model(texts_of(*range(3, 20))))
    assert any(isinstance(part, Int8Linear) for part in twin.modules()) == (kind == "electra")
    texts = texts_of(6, 6, 6, 15)
    exact, vectors = by_transformers(encoder, texts), twin(texts)
    assert 1e-4 < ((vectors - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.03
    if kind != "electra":  # In torch, padding changes the rounding before an int8 layer.
        torch.testing.assert_close(twin(texts[:1]), vectors[:1], atol=1e-6, rtol=0)


def test_threads_change_no_vector(encoder_of, monkeypatch):
    twin, texts = compiled(encoder_of("bert")), texts_of(*range(1, 30), *range(1, 30))
    alone = twin(texts)
    monkeypatch.setattr("torch.get_num_threads", lambda: 4)
    assert torch.equal(twin(texts), alone)


def test_what_the_graph_would_get_wrong_is_left_to_torch(encoder_of, monkeypatch):
    class Adapted(torch.nn.Linear):
        pass

    adapted = encoder_of("bert")
    adapted.transformer.encoder.layer[0].output.dense = Adapted(48, 32)
    for encoder in (adapted, encoder_of("bert", hidden_act="relu"), encoder_of("electra")):
        assert compiled(encoder) is encoder
    monkeypatch.setenv("EMPATHY_CPU_TUNING", "0")
    assert compiled(plain := encoder_of("bert")) is plain


@given(st.lists(st.sampled_from([1, 7, 300, 600, 2000]), max_size=40))
def test_every_text_is_in_one_pass_with_texts_of_its_length(lengths):
    groups = CompiledLayers.passes(lengths)
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    for group in groups:
        [length] = {lengths[index] for index in group}
        assert (len(group) - 1) * length < 1024
