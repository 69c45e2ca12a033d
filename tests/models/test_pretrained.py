import shutil

import pytest
from transformers import AutoTokenizer, T5Config

from parlai_empathy.models.pretrained import (
    ModelUnavailable,
    load_pretrained,
    with_logit_scale_kept,
)


@pytest.fixture(params=["bert", "t5", "gpt2"])
def folders(request, tiny_encoder, tiny_language_models, tmp_path):
    """A whole model, and its config alone, as the cache holds it once the weights are fetched."""
    whole = tiny_language_models.get(request.param, tiny_encoder)
    shutil.copy(f"{whole}/config.json", tmp_path)
    return whole, str(tmp_path)


def test_a_tokenizer_is_fetched_though_the_config_is_cached(folders):
    whole, cached = folders

    class Hub:
        def from_pretrained(name, local_files_only=False):
            return AutoTokenizer.from_pretrained(cached if local_files_only else whole)

    assert "dog" in load_pretrained(Hub, "some/model", "--llm").get_vocab()


def test_a_folder_without_a_tokenizer_is_refused(folders):
    with pytest.raises(ModelUnavailable, match="--llm"):
        load_pretrained(AutoTokenizer, folders[1], "--llm")


@pytest.mark.parametrize("is_scaled", [True, False])
def test_transformers_4_scales_a_t5s_logits_only_if_5_did(is_scaled):
    class ConfigOfTransformers4:
        """It has no scale_decoder_outputs."""

    saved = T5Config(tie_word_embeddings=is_scaled).to_dict()
    assert with_logit_scale_kept(saved, ConfigOfTransformers4)["tie_word_embeddings"] is is_scaled
    assert with_logit_scale_kept(saved, T5Config) == saved
