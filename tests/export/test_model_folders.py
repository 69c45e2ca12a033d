"""An exported model, loaded by the library that it is for, answers as ours does."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from parlai_empathy import Prompt, evaluate
from parlai_empathy.core import registry
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.generation.model import GenerativeListener
from parlai_empathy.models.llm.model import LanguageModel

RELEASED = Path(__file__).parents[1] / "fixtures" / "release_a31b2ac" / "models"
UNMEASURED = ("--measure", "false")


@pytest.fixture(scope="module")
def prompts():
    return [sample.prompt for sample in registry.TASKS.find("empathy_sample")("test").samples()][:8]


def run_card(folder, monkeypatch):
    """Run the card's example, and give its variables."""
    [code] = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    monkeypatch.chdir(folder.parent)
    exec(code, variables := {})
    return variables


def their_scores(model, messages, choices):
    context = " ".join(message["content"] for message in messages[-4:])
    return model.similarity(model.encode_query(context), model.encode_document(choices))[0].tolist()


def assert_same_scores(ours, theirs, prompts):
    for prompt, answer in zip(prompts, ours.answer(prompts), strict=True):
        scores = their_scores(theirs, prompt.messages, list(answer.ranking))
        assert scores == pytest.approx(answer.ranking_scores, abs=1e-5)


def test_a_retriever_without_marks_ranks_alike(
    trained, export, tiny_encoder, prompts, tmp_path, monkeypatch
):
    ours = trained("retriever", encoder=tiny_encoder, turn_marks=False, text_truncate=30)
    assert any(len(" ".join(turn.text for turn in p.turns).split()) > 30 for p in prompts)
    printed = export(ours.settings.model_file, "--out", tmp_path / "out", *UNMEASURED)
    assert "turn marks" not in printed and "--format two-encoders cuts each" in printed
    assert_same_scores(ours, run_card(tmp_path / "out", monkeypatch)["model"], prompts)
    back = TextEncoder.pretrained(str(tmp_path / "out"))
    tokens = [back.reply_tokens("That is good news!", 30)]
    assert torch.allclose(back(tokens), ours.network.encoder(tokens), atol=1e-6)


@pytest.mark.parametrize("format", ["single-encoder", "two-encoders"])
def test_an_encoders_own_modules_go_with_it(
    trained, export, tiny_encoder, prompts, tmp_path, format
):
    steps = [
        *(modules.Transformer(tiny_encoder), modules.Pooling(32, ["mean", "cls"])),
        *(modules.Dense(64, 16), modules.LayerNorm(16)),
    ]
    roles = {"query": "ask : ", "document": "say : "}
    SentenceTransformer(modules=steps, prompts=roles, truncate_dim=12).save(str(tmp_path / "base"))
    ours = trained("retriever", encoder=str(tmp_path / "base"), turn_marks=False)
    export(ours.settings.model_file, "--out", tmp_path / "out", "--format", format, *UNMEASURED)
    assert_same_scores(ours, SentenceTransformer(str(tmp_path / "out")), prompts[:2])


@pytest.mark.parametrize("format", ["single-encoder", "two-encoders"])
def test_the_printed_cost_of_turn_marks_is_the_real_one(
    trained, export, tiny_encoder, tmp_path, format
):
    ours = trained("retriever", encoder=tiny_encoder, steps=12)
    out, task = tmp_path / "out", {"task": "empathy_sample", "split": "valid", "subset": 30}
    flags = ("--out", out, "--format", format, "--subset", 30)
    printed = export(ours.settings.model_file, *flags)
    theirs = SentenceTransformer(str(out))
    before = evaluate(model=ours, **task).figures
    after = evaluate(
        model=lambda said, choices: their_scores(theirs, said, choices), **task
    ).figures
    for key in ("p@1,100", "p@10,100"):
        assert re.search(
            rf"{key} +{before[key].value:.4f} \[.*\] +{after[key].value:.4f} ", printed
        )
    cost = f"costs {before['p@1,100'].value - after['p@1,100'].value:z.4f} ["
    for text in (printed, (out / "README.md").read_text().replace("\\", "")):
        assert cost in text and "--turn-marks false" in text and "MIT; model-written" in text


def their_replies(variables, prompts, **settings):
    model, tokenizer, replies = variables["model"], variables["tokenizer"], []
    for prompt in prompts:
        text = tokenizer.apply_chat_template(
            prompt.messages, add_generation_prompt=True, tokenize=False
        )
        inputs = tokenizer(text, add_special_tokens=False, return_tensors="pt")
        start = 0 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        written = model.generate(**inputs, **settings)[0, start:]
        replies.append(tokenizer.decode(written, skip_special_tokens=True).strip())
    return replies


@pytest.mark.parametrize(
    ("base", "format"),
    [("instruct", "model"), ("instruct", "adapter"), ("t5", "model"), ("gpt2", "model")],
)
def test_a_lora_generator_writes_the_same_greedy_replies(
    trained,
    export,
    tiny_instruct,
    tiny_language_models,
    prompts,
    tmp_path,
    monkeypatch,
    base,
    format,
):
    pytest.importorskip("peft")
    folder = tiny_language_models.get(base, tiny_instruct)
    sizes = {"encoder": folder, "history_size": 8, "text_truncate": 200, "label_truncate": 8}
    ours = trained("generator", lora=True, steps=2, learningrate=0.003, **sizes)
    export(ours.settings.model_file, "--out", tmp_path / "out", "--format", format, *UNMEASURED)
    replies = [answer.text for answer in ours.answer(prompts)]
    assert replies != [answer.text for answer in GenerativeListener(**sizes).answer(prompts)]
    settings = {}
    if format == "adapter":
        settings["generation_config"] = transformers.GenerationConfig.from_pretrained(
            tmp_path / "out"
        )
    assert their_replies(run_card(tmp_path / "out", monkeypatch), prompts, **settings) == replies
    if base == "instruct":
        llm = LanguageModel(llm=str(tmp_path / "out"), llm_chat=True, label_truncate=8)
        assert [answer.text for answer in llm.answer(prompts)] == replies


def test_a_released_generator_exports(export, tmp_path, monkeypatch):
    printed = export(RELEASED / "generator", "--out", tmp_path / "out", *UNMEASURED)
    assert "CC BY-NC 4.0" in printed
    asked = [Prompt.of("I feel lonely about my job.", "What made you lonely?", "I am weary.")]
    [answer] = GenerativeListener(model_file=str(RELEASED / "generator")).answer(asked)
    assert their_replies(run_card(tmp_path / "out", monkeypatch), asked) == [answer.text]


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "distilbert"])
def test_a_classifier_gives_the_same_scores_with_no_custom_code(
    trained, export, tiny_encoder, sample_as_ed, tmp_path, monkeypatch, kind
):
    base = shutil.copytree(tiny_encoder, tmp_path / "base")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 64, "hidden_dim": 64, "pad_token_id": 0}
    words = transformers.AutoConfig.from_pretrained(base).vocab_size
    config = transformers.AutoConfig.for_model(kind, vocab_size=words, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(base)
    settings = {"backend": "encoder", "encoder": str(base), "class_balance": 0.5}
    ours = trained("classifier", "empathy_situations", **settings)
    flags = ("-t", "empathy_situations", "--empathy-data", sample_as_ed, "--subset", 8)
    printed = export(ours.settings.model_file, "--out", tmp_path / "out", *flags)
    assert "costs 0.0000" in printed and "CC BY-NC 4.0" in printed
    classify = run_card(tmp_path / "out", monkeypatch)["classify"]
    texts = ["My dog died.", "I won a race at school, and my family was there.", "word " * 500]
    theirs = classify(texts, top_k=None, function_to_apply="none", batch_size=3)
    for answer, scores in zip(ours.answer(list(map(Prompt.of, texts))), theirs, strict=True):
        expected = dict(zip(answer.ranking, answer.ranking_scores, strict=True))
        assert {row["label"]: row["score"] for row in scores} == pytest.approx(expected, abs=2e-3)


def test_a_card_has_the_figures_of_this_models_runs_only(trained, export, tiny_instruct, tmp_path):
    ours = trained("generator", encoder=tiny_instruct, label_truncate=8)
    result = evaluate("empathy_sample", ours, subset=4)
    result.save(tmp_path / "run.json")
    flags = ("--runs", tmp_path / "run.json", "--subset", 4)
    export(ours.settings.model_file, "--out", tmp_path / "out", *flags)
    card = (tmp_path / "out" / "README.md").read_text()
    assert f"| ppl | {result.figures['ppl'].value:.2f} " in card
    # transformers 4 reads this name only, and would run the model with its own default.
    assert json.loads((tmp_path / "out" / "config.json").read_text())["rope_theta"] == 50
    assert ", valid: " in card and ", test: " in card and tiny_instruct not in card
    error = export(RELEASED / "generator", "--out", tmp_path / "other", *flags, fails=True)
    assert "is no run of this model" in error


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("retriever", (), "--habits cannot be exported"),
        ("linear", (), "--backend linear cannot be exported"),
        ("classifier", (), "--pooling last cannot be exported"),
        ("generator", ("--format", "adapter"), "a stage without --lora"),
        ("generator", ("--format", "two-encoders"), "takes model, adapter"),
        ("generator", ("--aspect", "empathy"), "--aspect does not go with"),
        ("generator.opt", (), "not a model saved by"),
        ("absent", (), "no such model file"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(export, tmp_path, name, flags, cause):
    assert cause in export(RELEASED / name, "--out", tmp_path / "out", *flags, fails=True)
    assert not list(tmp_path.iterdir())


def test_no_folder_is_written_over(export, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "notes.txt"):
        assert "exists already" in export(RELEASED / "generator", "--out", target, fails=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("has_marks", [True, False])
def test_a_small_log_says_why_it_has_no_figure(trained, export, tiny_encoder, tmp_path, has_marks):
    ours = trained("retriever", encoder=tiny_encoder, turn_marks=has_marks)
    rows = [("I am sad.", "Oh no."), ("I won!", "Well done!"), ("My dog died.", "I am sorry.")]
    log, out = tmp_path / "log.jsonl", tmp_path / "out"
    log.write_text("".join(json.dumps({"context": c, "reply": r}) + "\n" for c, r in rows))
    printed = export(ours.settings.model_file, "--out", out, "--file", log)
    for text in (printed, (out / "README.md").read_text()):
        assert "no P@1,100: the data gives 3 candidates" in text
        assert ("metric" in text) == has_marks
    if has_marks:
        theirs, replies = SentenceTransformer(str(out)), [reply for _, reply in rows]
        asked = [Prompt.of(context, choices=replies) for context, _ in rows]
        best = [torch.tensor(their_scores(theirs, p.messages, replies)).argmax() for p in asked]
        same = sum(
            a.ranking[0] == replies[n] for a, n in zip(ours.answer(asked), best, strict=True)
        )
        assert f"In {same} of 3 contexts" in printed
