"""Folders that sentence-transformers saves, against the vectors that it gives for them."""

import json
import shutil

import huggingface_hub
import pytest
import torch
from huggingface_hub.utils import LocalEntryNotFoundError
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.scripts.train_model import TrainModel
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import ByteLevelBPETokenizer
from transformers import BertForSequenceClassification, PreTrainedTokenizerFast

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import tensors_hash
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.encoders.sentence_folder import SentenceFolder
from parlai_empathy.models.encoders.sentence_modules import POOLING_MODES
from parlai_empathy.ratings.judge.features import Features
from parlai_empathy.ratings.judge.rater import Rater
from parlai_empathy.ratings.rating_set import RatedText

TEXTS = ["My dog died last week and I miss him.", "Oh no!", "Good luck with the new job"]
PROMPTS = {"query": "my story: ", "document": "a good answer: "}


@pytest.fixture
def saved(tiny_encoder, tmp_path):
    """Save a model with these modules after the transformer, and give its folder."""

    # sentence-transformers measures a prompt by which tokens the tokenizer declares special.
    bert = shutil.copytree(tiny_encoder, tmp_path / "bert")
    rewrite(bert / "tokenizer_config.json", cls_token="[CLS]", sep_token="[SEP]")

    def save(*later_modules, transformer=bert, **settings):
        folder = tmp_path / f"model{len(list(tmp_path.glob('model*')))}"
        first = modules.Transformer(str(transformer))
        model = SentenceTransformer(modules=[first, *later_modules], device="cpu", **settings)
        model.save(str(folder), create_model_card=False)
        return folder

    torch.manual_seed(0)
    return save


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def vectors(encoder):
    """Of TEXTS as contexts, and then as replies."""
    contexts = [encoder.context_tokens([text], 50) for text in TEXTS]
    replies = [encoder.reply_tokens(text, 50) for text in TEXTS]
    return encoder.eval()(contexts + replies).detach()


def assert_as_the_package(folder, has_roles=True):
    model = SentenceTransformer(str(folder), device="cpu")
    ways = (model.encode_query, model.encode_document) if has_roles else (model.encode,) * 2
    expected = torch.cat([encode(TEXTS, convert_to_tensor=True) for encode in ways])
    encoder = TextEncoder.pretrained(str(folder))
    ours = vectors(encoder)
    assert encoder.width == expected.shape[1]
    unit = torch.nn.functional.normalize
    torch.testing.assert_close(unit(ours), unit(expected), atol=1e-5, rtol=0)


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("mode", [*POOLING_MODES, ("max", "mean_sqrt_len_tokens", "cls")])
def test_pooling_and_prompts(saved, mode, include_prompt):
    assert_as_the_package(saved(modules.Pooling(32, mode, include_prompt), prompts=PROMPTS))


@pytest.mark.parametrize("is_packed", [True, False])
def test_layers_run_in_their_order(saved, monkeypatch, is_packed):
    monkeypatch.setattr("parlai_empathy.models.encoders.encoder.can_pack", lambda model: is_packed)
    norm = modules.LayerNorm(16)
    norm.norm.weight.data.normal_()
    layers = [modules.Normalize(), modules.Dense(32, 16), modules.Dropout(), norm]
    layers += [modules.Dense(16, 8, bias=False, activation_function=None), modules.Normalize()]
    assert_as_the_package(saved(modules.Pooling(32, "cls"), *layers, truncate_dim=6))


def test_a_default_prompt_goes_before_every_text(saved):
    settings = {"prompts": {"chat": "we talk: "}, "default_prompt_name": "chat"}
    assert_as_the_package(saved(modules.Pooling(32), **settings), has_roles=False)


def test_a_reply_takes_a_passage_prompt(saved):
    folder = saved(modules.Pooling(32), prompts={"query": "my story: ", "passage": "an answer: "})
    model = SentenceTransformer(str(folder), device="cpu")
    expected = [model.encode(TEXTS, name, convert_to_tensor=True) for name in ("query", "passage")]
    torch.testing.assert_close(vectors(TextEncoder.pretrained(str(folder))), torch.cat(expected))


def test_prompts_that_no_text_takes_are_named(saved, caplog):
    assert_as_the_package(saved(modules.Pooling(32), prompts={"clustering": "a group: "}))
    assert "its prompts (clustering) are not used" in caplog.text


@pytest.mark.parametrize("prompt", ["query: ", "query:", "the "])
def test_a_cased_byte_level_tokenizer_joins_prompt_and_text(saved, tiny_encoder, tmp_path, prompt):
    tokenizer = ByteLevelBPETokenizer()
    corpus = [*TEXTS, *(prompt + text.lower() for text in TEXTS)]
    tokenizer.train_from_iterator(corpus, 320, 1, False, ["[PAD]"])
    base = shutil.copytree(tiny_encoder, tmp_path / "base")
    fast = PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer, pad_token="[PAD]")
    fast.save_pretrained(base)
    folder = saved(modules.Pooling(32), transformer=base, prompts={"query": prompt})
    assert_as_the_package(folder)
    rewrite(folder / "sentence_bert_config.json", do_lower_case=True)
    assert_as_the_package(folder)


def test_the_layout_of_early_releases(saved):
    folder = saved(modules.Pooling(32, ("cls", "max")), dense := modules.Dense(64, 8))
    (folder / "0_Transformer").mkdir()
    for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        (folder / name).rename(folder / "0_Transformer" / name)
    (folder / "sentence_bert_config.json").unlink()
    (folder / "0_Transformer/sentence_bert_config.json").write_text('{"max_seq_length": 128}')
    (folder / "config_sentence_transformers.json").unlink()
    switches = {"pooling_mode_max_tokens": True, "pooling_mode_cls_token": True}
    switches |= {"pooling_mode_mean_tokens": False, "word_embedding_dimension": 32}
    (folder / "1_Pooling/config.json").write_text(json.dumps(switches))
    (folder / "2_Dense/model.safetensors").unlink()
    torch.save(dense.state_dict(), folder / "2_Dense/pytorch_model.bin")
    listed = [
        {"idx": n, "name": str(n), "path": f"{n}_{k}", "type": f"sentence_transformers.models.{k}"}
        for n, k in enumerate(["Transformer", "Pooling", "Dense"])
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    assert_as_the_package(folder)


def test_a_long_context_keeps_its_prompt_and_fits_the_model(saved):
    encoder = TextEncoder.pretrained(str(saved(modules.Pooling(32), prompts=PROMPTS)))
    tokens = encoder.context_tokens(["my dog " * 200, "oh no"], encoder.max_tokens, "sad")
    words = encoder.tokenizer.decode(list(tokens.ids[1:-1]))
    assert words.startswith("my story : sad ") and words.endswith("dog oh no")
    assert len(tokens.ids) <= encoder.transformer.config.max_position_embeddings


def test_mean_pooling_and_a_last_normalize_are_the_bare_transformer(saved, tiny_encoder):
    plain = TextEncoder.pretrained(str(saved(modules.Pooling(32), modules.Normalize())))
    bare = TextEncoder.pretrained(tiny_encoder)
    assert torch.equal(vectors(plain), vectors(bare))
    assert tensors_hash(plain.state_dict()) == tensors_hash(bare.state_dict())
    assert plain.origin.keys() == {"encoder", "revision"}


def retriever(folder):
    return create_agent({"model": "empathy/retriever", "encoder": str(folder), "pool": "sample"})


def test_each_recipe_has_its_own_signature_and_cached_vectors(saved):
    folder, signatures = saved(modules.Pooling(32)), []
    for mode, prompts in (("mean", {}), ("cls", {}), ("cls", PROMPTS), ("cls", {"document": "a "})):
        rewrite(folder / "1_Pooling/config.json", pooling_mode=mode)
        rewrite(folder / "config_sentence_transformers.json", prompts=prompts)
        agent = retriever(folder)
        expected = SentenceTransformer(str(folder), device="cpu").encode_document(
            list(agent.pool.texts[:5]), convert_to_tensor=True, normalize_embeddings=True
        )
        torch.testing.assert_close(agent.ranker().pool_vectors[:5], expected, atol=1e-5, rtol=0)
        signatures.append(agent.signature())
    assert len({signature["weights"] for signature in signatures}) == 4
    assert "modules" not in signatures[0] and signatures[2]["modules"].startswith("prompts+cls:")


@pytest.mark.parametrize(
    "options",
    [
        {"model": "empathy/retriever", "task": "empathy_sample", "multitask": "emotion"},
        {"model": "empathy/classifier", "task": "empathy_situations", "backend": "encoder"},
    ],
)
def test_the_modules_are_trained_and_saved(saved, tmp_path, sample_as_ed, options):
    folder = saved(modules.Pooling(32, "cls", False), modules.Dense(32, 8), prompts=PROMPTS)
    before = TextEncoder.pretrained(str(folder))
    common = {"encoder": folder, "empathy_data": sample_as_ed, "max_train_steps": 2, **options}
    for rate in (0, 0.01):
        TrainModel.main(model_file=tmp_path / f"at{rate}", learningrate=rate, **common)
    shutil.rmtree(folder)
    still, moved = (
        create_agent_from_model_file(str(tmp_path / name)).model.encoder
        for name in ("at0", "at0.01")
    )
    assert torch.equal(vectors(still), vectors(before))
    assert still.origin == before.origin
    dense = [encoder.sentence_layers.layers[0].linear.weight for encoder in (still, moved)]
    assert not torch.equal(*dense)


@pytest.mark.parametrize(
    ("file", "changes", "complaint"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "the pooling mode median"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "max"]}, "2_Dense .* does not fit"),
        ("2_Dense/config.json", {"activation_function": "mine.Tanh"}, "the activation mine.Tanh"),
        ("2_Dense/config.json", {"use_residual": True}, "use_residual True in 2_Dense"),
        ("2_Dense/config.json", {"out_features": None}, "not as sentence-transformers writes"),
        ("sentence_bert_config.json", {"query_length": 32}, "query_length 32"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "SparseEncoder"),
        ("config_sentence_transformers.json", {"truncate_dim": -4}, "-4 is not a number of"),
        ("modules.json", ("dense.Dense", "lstm.LSTM"), "the module .*LSTM"),
        ("modules.json", ("]", ""), "modules.json is not valid JSON"),
        ("2_Dense/model.safetensors", None, "2_Dense/model.safetensors, which is missing"),
        ("1_Pooling/config.json", None, "1_Pooling/config.json, which is missing"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(saved, file, changes, complaint):
    folder = saved(modules.Pooling(32), modules.Dense(32, 8))
    path = folder / file
    if changes is None:
        path.unlink()
    elif isinstance(changes, dict):
        rewrite(path, **changes)
    else:
        path.write_text(path.read_text().replace(*changes))
    with pytest.raises(EmpathyError, match=f"--encoder {folder}: .*{complaint}"):
        retriever(folder)


def test_a_similarity_that_ranks_otherwise_than_the_cosine_is_named(saved, caplog):
    retriever(saved(modules.Pooling(32), modules.Normalize(), similarity_fn_name="dot"))
    assert "similarity" not in caplog.text
    retriever(saved(modules.Pooling(32), similarity_fn_name="dot"))
    assert "made for dot similarity" in caplog.text


def test_a_bare_encoder_has_the_hash_and_vectors_that_stored_raters_know(saved, tiny_encoder):
    folder = saved(modules.Pooling(32, "cls"), modules.Dense(32, 8), prompts=PROMPTS)
    bare = TextEncoder.pretrained(str(folder), is_bare=True)
    transformer = TextEncoder.pretrained(tiny_encoder)
    assert torch.equal(vectors(bare), vectors(transformer))
    assert tensors_hash(bare.state_dict()) == tensors_hash(transformer.state_dict())


def test_a_cross_encoder_is_refused_and_a_classifier_is_not(tiny_encoder, tmp_path, caplog):
    for name, labels in (("one_score", 1), ("three_labels", 3)):
        folder = shutil.copytree(tiny_encoder, tmp_path / name)
        classifier = BertForSequenceClassification.from_pretrained(folder, num_labels=labels)
        classifier.save_pretrained(folder)
    CrossEncoder(str(folder), device="cpu").save(str(tmp_path / "new"), create_model_card=False)
    marked = shutil.copytree(folder, tmp_path / "marked")
    rewrite(marked / "config.json", sbert_ce_default_activation_function="torch.nn.Identity")
    for name in ("one_score", "new", "marked"):
        with pytest.raises(EmpathyError, match=f"{name}: a cross-encoder"):
            retriever(tmp_path / name)
        assert TextEncoder.pretrained(str(tmp_path / name), may_be_classifier=True).width == 32
    assert TextEncoder.pretrained(str(folder)).width == 32
    assert caplog.text.count("Its head is not used") == 1


def test_a_hub_model_brings_its_modules_or_says_that_it_could_not(saved, monkeypatch, caplog):
    folder = saved(modules.Pooling(32, "cls"))

    def offline(*arguments, **options):
        raise LocalEntryNotFoundError("no network")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, file, **__: folder / file)
    assert SentenceFolder("some/model", "--encoder").recipe.pooling == ["cls"]
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    SentenceFolder("some/model", "--encoder").warn_of_unfetched_files()
    assert "the hub could not be asked for modules.json" in caplog.text


def test_a_rater_keeps_the_vectors_that_it_was_fitted_on(saved, tmp_path):
    folder = str(saved(modules.Pooling(32, "cls")))
    texts = [RatedText((TEXTS[0],), TEXTS[1])]
    with_modules, bare = Features(folder), Features(folder, is_bare=True)
    assert (with_modules(texts) != bare(texts)).any()
    Rater(with_modules, {}, [], frozenset()).save(path := tmp_path / "rater.json")
    assert (Rater.load(path).features(texts) == with_modules(texts)).all()
    released = json.loads(path.read_text()) | {"encoder_hash": bare.weights_hash}
    del released["encoder_modules"]
    path.write_text(json.dumps(released))
    assert (Rater.load(path).features(texts) == bare(texts)).all()
