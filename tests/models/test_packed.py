import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.models.cpu.packed import can_pack, packed_passes, packed_states
from parlai_empathy.models.cpu.products import FEWEST_ROWS
from parlai_empathy.models.encoders.encoder import TextEncoder

SIZES = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def model_of(kind, **settings):
    torch.manual_seed(0)
    config = transformers.CONFIG_MAPPING[kind](
        **SIZES, intermediate_size=32, initializer_range=0.3, **settings
    )
    return transformers.AutoModel.from_config(config).eval()


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "mpnet"])
def test_states_and_gradients_equal_those_of_transformers_own_forward(kind):
    model = model_of(kind)
    texts = [torch.randint(3, 50, (length,)) for length in (1, 4, 4, 40, 9)]
    direction = torch.randn(58, 16)

    def with_gradients(states):
        model.zero_grad()
        (states * direction).sum().backward()
        return states, {n: p.grad for n, p in model.named_parameters() if p.grad is not None}

    expected = with_gradients(torch.cat([model(input_ids=text[None])[0][0] for text in texts]))
    embedded = model.get_input_embeddings()(torch.cat(texts))
    assert can_pack(model)
    found = with_gradients(packed_states(model, embedded, list(map(len, texts))))
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-3)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("kind", ["bert", "mpnet"])
@pytest.mark.parametrize(
    ("rows", "learns", "through_onednn"),
    [(FEWEST_ROWS, False, True), (FEWEST_ROWS // 2, False, False), (FEWEST_ROWS, True, False)],
)
def test_long_passes_of_evaluation_give_the_same_states_through_onednn(
    monkeypatch, kind, rows, learns, through_onednn
):
    monkeypatch.setattr("parlai_empathy.models.cpu.products.has_wide_kernels", lambda: True)
    model, texts = model_of(kind), torch.randint(3, 50, (rows // 8, 8))
    with torch.set_grad_enabled(learns), torch.profiler.profile() as profile:
        embedded = model.get_input_embeddings()(texts.flatten())
        found = packed_states(model, embedded, [8] * len(texts))
    assert ("aten::mkldnn_linear" in {e.name for e in profile.events()}) == through_onednn
    torch.testing.assert_close(found, model(input_ids=texts)[0].flatten(0, 1), atol=2e-5, rtol=1e-4)


def test_other_models_and_dropout_are_left_to_transformers():
    assert not can_pack(model_of("bert").train())
    assert not can_pack(model_of("bert", is_decoder=True))
    assert not can_pack(model_of("electra"))


@given(st.lists(st.integers(1, 1000), max_size=40))
def test_every_text_is_in_one_pass_of_bounded_size(lengths):
    with torch.no_grad():
        groups = packed_passes(lengths)
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    assert all(len(g) == 1 or 0 < sum(lengths[index] for index in g) <= 768 for g in groups)


@pytest.mark.parametrize("is_packed", [True, False])
@pytest.mark.parametrize(("pooling", "counted"), [("mean", range(7)), ("last", [0, 4, 5, 6])])
def test_pooling_averages_the_right_tokens(tiny_encoder, monkeypatch, is_packed, pooling, counted):
    monkeypatch.setattr("parlai_empathy.models.encoders.encoder.can_pack", lambda model: is_packed)
    encoder = TextEncoder.pretrained(tiny_encoder)
    encoder.pooling = pooling
    tokens = encoder.context_tokens(["my dog died", "oh no"], 100)
    [states] = encoder.transformer(input_ids=torch.tensor([tokens.ids]))[0]
    found, _ = encoder([tokens, encoder.reply_tokens("no", 100)])
    torch.testing.assert_close(found, states[list(counted)].mean(dim=0))
    assert TextEncoder.from_description(encoder.description()).pooling == pooling
