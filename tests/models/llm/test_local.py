import pytest
import torch
import transformers

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.base import LLMSettings, open_llm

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
