import pytest
import torch
import transformers

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.base import LLMSettings, open_llm
from parlai_empathy.models.llm.in_process.prefill import Prefill

KINDS = ("chat", "plain", "seq2seq")


def prompt(*versions):
    return lambda: iter(versions)


def as_transformers_sees_it(folder, kind, text):
    loader = "AutoModelForSeq2SeqLM" if kind == "seq2seq" else "AutoModelForCausalLM"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(f"[USER] {text} [BOT]" if kind == "chat" else text)["input_ids"]
    return getattr(transformers, loader).from_pretrained(folder), tokenizer, ids


@pytest.mark.parametrize("kind", KINDS)
def test_a_padded_batch_gives_what_generate_gives_one_by_one(tiny_llms, kind):
    texts = ["A rather long prompt, this one.", "Hi", "Middling one"]
    llm = open_llm(LLMSettings(tiny_llms[kind], answer_tokens=6, batch_size=3))
    for text, done in zip(texts, llm.complete(list(map(prompt, texts))), strict=True):
        model, tokenizer, ids = as_transformers_sees_it(tiny_llms[kind], kind, text)
        [row] = model.generate(torch.tensor([ids]), max_new_tokens=6, do_sample=False).tolist()
        written = row[1:] if kind == "seq2seq" else row[len(ids) :]
        assert done.text == tokenizer.decode(written, skip_special_tokens=True).strip()
        assert (done.prompt_tokens, done.cut_off) == (len(ids), 1 not in written)


@pytest.mark.parametrize("kind", KINDS)
def test_likelihoods_equal_the_models_own_loss(tiny_llms, kind):
    choices = ["x" * size + "y" for size in range(20, 0, -1)]
    llm = open_llm(LLMSettings(tiny_llms[kind]))
    sums, means = (llm.score(prompt("Why?"), choices, mean).scores for mean in (False, True))
    model, tokenizer, ids = as_transformers_sees_it(tiny_llms[kind], kind, "Why?")
    for choice, total, mean in zip(choices, sums, means, strict=True):
        own = tokenizer(" " * (kind == "plain") + choice)["input_ids"]
        inputs, labels = (ids, own) if kind == "seq2seq" else (ids + own, [-100] * len(ids) + own)
        loss = model(input_ids=torch.tensor([inputs]), labels=torch.tensor([labels])).loss.item()
        assert (mean, total) == pytest.approx((-loss, -loss * len(own)), rel=1e-4)


def test_the_prompt_leaves_room_for_the_answer(tiny_llms):
    llm = open_llm(LLMSettings(tiny_llms["plain"], answer_tokens=6))
    done = llm.complete([prompt("a" * 251, "a" * 250), prompt("a" * 250)])
    assert [(d.prompt_tokens, d.shortened) for d in done] == [(250, True), (250, False)]
    with pytest.raises(EmpathyError, match="over 250 tokens"):
        llm.complete([prompt("a" * 251)])


def test_models_that_cannot_answer_are_refused(tiny_encoder, tmp_path):
    with pytest.raises(EmpathyError, match="BertModel does not write text"):
        open_llm(LLMSettings(tiny_encoder))
    with pytest.raises(EmpathyError, match="not a model folder"):
        open_llm(LLMSettings(str(tmp_path)))


@pytest.mark.parametrize("kind", ["chat", "plain"])
def test_a_shared_start_is_read_once_and_changes_no_answer(tiny_llms, kind):
    start = "Here are the instructions. "
    texts = [start + "One", start + "Two, at length", start + "Two", start + "Two", "Other"]
    llm = open_llm(LLMSettings(tiny_llms[kind], answer_tokens=6, batch_size=2))
    read = []
    llm._model.get_input_embeddings().register_forward_pre_hook(
        lambda layer, ids: read.append(ids[0].numel())
    )
    together = llm.complete(list(map(prompt, texts)))
    assert sum(read) - 6 * len(texts) < sum(d.prompt_tokens for d in together) - 3 * len(start)
    for text, done in zip(texts, together, strict=True):
        model, tokenizer, ids = as_transformers_sees_it(tiny_llms[kind], kind, text)
        [row] = model.generate(torch.tensor([ids]), max_new_tokens=6, do_sample=False).tolist()
        assert done.text == tokenizer.decode(row[len(ids) :], skip_special_tokens=True).strip()


def test_a_sliding_window_is_left_to_transformers():
    config = transformers.MistralConfig(
        vocab_size=9, hidden_size=64, intermediate_size=8, num_hidden_layers=1, sliding_window=4
    )
    assert Prefill.of(transformers.MistralForCausalLM(config), "cache") is None


def test_float32_widens_the_buffers_of_a_half_precision_model(tiny_llms, monkeypatch):
    load = transformers.AutoModelForCausalLM.from_pretrained

    def in_half(*args, **options):
        model = load(*args, **options)
        model.register_buffer("table", torch.ones(2))
        return model.bfloat16()

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", in_half)
    model = open_llm(LLMSettings(tiny_llms["plain"], precision="float32"))._model
    assert {own.dtype for own in (model.table, *model.parameters())} == {torch.float32}


@pytest.mark.parametrize("kind", KINDS)
def test_bfloat16_is_signed_and_close(tiny_llms, kind):
    exact, half = (
        open_llm(LLMSettings(tiny_llms[kind], answer_tokens=3, precision=precision))
        for precision in (None, "bfloat16")
    )
    expected, found = (llm.score(prompt("Why?"), ["yes", "no"]).scores for llm in (exact, half))
    assert found != expected
    assert found == pytest.approx(expected, rel=0.03)
    assert half.complete([prompt("Why?")])[0].requests == 1
    assert (exact.signature().get("precision"), half.signature()["precision"]) == (None, "bfloat16")
    assert all(b.dtype != torch.bfloat16 for b in half._model.buffers())
