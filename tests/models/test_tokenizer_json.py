"""tokenizers 0.15 reads merges only as strings, and Metaspace only with `add_prefix_space`."""

import json

import pytest
from tokenizers import ByteLevelBPETokenizer, SentencePieceBPETokenizer, Tokenizer, models

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models import tokenizer_json
from parlai_empathy.models.encoders.encoder import TextEncoder

TEXTS = ["My dog died, and I miss my dog.", "  Oh no — déjà vu 😢", "oh no oh no"]


def trained(kind, **options):
    tokenizer = kind(**options)
    tokenizer.train_from_iterator(TEXTS, min_frequency=1, show_progress=False)
    return tokenizer


class OldTokenizer:
    """Refuses and forgets what release 0.15 does."""

    @staticmethod
    def from_str(text):
        content = json.loads(text)
        if not all(isinstance(merge, str) for merge in content["model"].get("merges", ())):
            raise Exception("data did not match any variant of untagged enum ModelWrapper")
        if '"Metaspace"' in text and "add_prefix_space" not in text:
            raise Exception("data did not match any variant of untagged enum DecoderWrapper")
        content["model"].pop("ignore_merges", None)
        return Tokenizer.from_str(json.dumps(content))


@pytest.fixture
def old_release(monkeypatch):
    monkeypatch.setattr(tokenizer_json.tokenizers, "Tokenizer", OldTokenizer)


@pytest.mark.parametrize("add_prefix_space", [True, False])
@pytest.mark.parametrize("kind", [ByteLevelBPETokenizer, SentencePieceBPETokenizer])
def test_a_tokenizer_is_respelt_and_stays_the_same(old_release, kind, add_prefix_space):
    tokenizer = trained(kind, add_prefix_space=add_prefix_space)
    assert tokenizer_json.read_tokenizer(tokenizer.to_str(), "mine").to_str() == tokenizer.to_str()


def test_a_model_is_saved_in_the_old_spelling_and_read_in_either(tiny_encoder, monkeypatch):
    stock, tokenizer = TextEncoder.pretrained(tiny_encoder), trained(ByteLevelBPETokenizer)
    encoder = TextEncoder(stock.transformer, Tokenizer.from_str(tokenizer.to_str()), stock.origin)
    description = encoder.description()
    assert OldTokenizer.from_str(description["tokenizer"]).to_str() == tokenizer.to_str()
    monkeypatch.setattr(tokenizer_json.tokenizers, "Tokenizer", OldTokenizer)
    loaded = TextEncoder.from_description(description | {"tokenizer": tokenizer.to_str()})
    assert loaded.context_tokens(TEXTS, 100) == encoder.context_tokens(TEXTS, 100)


def test_tokens_with_spaces_keep_their_pairs():
    text = Tokenizer(models.BPE({"a": 0, " ": 1, "a ": 2}, [("a", " ")])).to_str()
    assert tokenizer_json.read_tokenizer(text, "mine").encode("a a").ids == [2, 0]


@pytest.mark.parametrize(
    "model",
    [
        models.BPE({"a": 0, " ": 1, "a ": 2}, [("a", " ")]),
        models.BPE({"a": 0, "aa": 1}, [], ignore_merges=True),
    ],
)
def test_what_the_old_release_cannot_do_is_one_line(old_release, model):
    with pytest.raises(EmpathyError, match="tokenizer of mine needs a later release"):
        tokenizer_json.read_tokenizer(Tokenizer(model).to_str(), "mine")
