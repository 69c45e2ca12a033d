import math

import pytest
import torch
import transformers
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.scripts.train_model import TrainModel
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import corpus_hash, listener_examples
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.generation.decoding import Decoding, Sampler

GENERATOR = {"model": "empathy/generator"}


@pytest.fixture(params=["t5", "gpt2"], scope="module")
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def trained(kind, tiny_language_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generator")
    options = {
        "base_model": tiny_language_models[kind],
        "learningrate": 0.01,
        "max_train_steps": 60,
    }
    TrainModel.main(
        task="empathy_sample", model_file=folder / "old" / "model", **GENERATOR, **options
    )
    return (folder / "old").rename(folder / "moved") / "model"


def replies_of(run):
    return {(logged.conv_id, logged.turn): logged.reply for logged in run.replies()}


def test_perplexity_equals_the_models_own_loss(kind, tiny_language_models, evaluated):
    folder = tiny_language_models[kind]
    loader = (
        transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    )
    model, tokenizer = (
        loader.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    total = tokens = words = 0
    for example in listener_examples(catalog.load("sample", "test")):
        labels = [*tokenizer(example.reply, add_special_tokens=False)["input_ids"], 3]
        ids = tokenizer((" | " if kind == "t5" else "\n").join(example.context[-4:]))["input_ids"]
        given = (ids, labels) if kind == "t5" else (ids + labels, [-100] * len(ids) + labels)
        loss = model(input_ids=torch.tensor([given[0]]), labels=torch.tensor([given[1]])).loss
        total, tokens = total + loss.item() * len(labels), tokens + len(labels)
        words += len(Tokenizer13a()(example.reply).split()) + 1
    report = evaluated(
        base_model=folder, batchsize=16, skip_generation=True, text_truncate=140, **GENERATOR
    ).report
    assert report["ppl"] == pytest.approx(math.exp(total / tokens), rel=1e-5)
    assert report["ppl_word"] == pytest.approx(math.exp(total / words), rel=1e-5)
    assert "avg_bleu" not in report


def test_a_trained_and_moved_model_is_better_and_chats(
    kind, tiny_language_models, trained, evaluated
):
    before = evaluated(
        base_model=tiny_language_models[kind], skip_generation=True, batchsize=32, **GENERATOR
    )
    after = evaluated(model_file=trained, skip_generation=True, batchsize=32)
    assert after.report["ppl"] < before.report["ppl"] / 2
    agent = create_agent_from_model_file(str(trained), {"label_truncate": 10})
    assert all(agent.respond(text) for text in ("My dog died.", "", "word " * 50_000))


@pytest.mark.parametrize(
    "decoding",
    [{}, {"inference": "beam", "beam_size": 3, "beam_block_ngram": 2}, {"inference": "nucleus"}],
    ids=["greedy", "beam", "nucleus"],
)
def test_a_reply_does_not_depend_on_its_batch(trained, evaluated, decoding, monkeypatch):
    monkeypatch.setattr("parlai_empathy.models.generation.decoding._FIRST_ROUND_TOKENS", 3)
    options = {"model_file": trained, "subset": 12, "label_truncate": 12, **decoding}
    alone = replies_of(evaluated(**options))
    assert len(alone) >= 12 and all(alone.values())
    assert "beam_size" in decoding or any(len(reply.split()) > 3 for reply in alone.values())
    assert replies_of(evaluated(batchsize=5, **options)) == alone
    if decoding.get("inference") == "nucleus":
        assert replies_of(evaluated(batchsize=5, sampling_seed=1, **options)) != alone


def test_the_gold_reply_changes_no_reply(trained):
    agent = create_agent_from_model_file(str(trained), {"label_truncate": 10})
    assert agent.respond("I won!", eval_labels=["Well done"], emotion="proud") == agent.respond(
        "I won!"
    )


def test_candidates_are_ranked_by_mean_likelihood(trained, evaluated):
    agent = create_agent_from_model_file(
        str(trained), {"rank_candidates": True, "skip_generation": True}
    )
    candidates = ["zebra cake window", "That is good."]
    agent.observe({"text": "I won!", "label_candidates": candidates, "eval_labels": candidates[1:]})
    answer = agent.act()
    assert answer["text_candidates"] == candidates[::-1]
    assert answer["sorted_scores"][0] == pytest.approx(-answer["metrics"]["loss"].value(), rel=1e-5)
    assert (
        "p@1,100"
        in evaluated(model_file=trained, rank_candidates=True, subset=2, label_truncate=30).report
    )


@pytest.mark.parametrize(
    ("decoding", "shares"),
    [(Decoding("nucleus", topp=0.7), [0, 5 / 8, 3 / 8]), (Decoding("topk", topk=1), [0, 1, 0])],
)
def test_sampling_keeps_the_head_of_the_distribution(decoding, shares):
    logits = torch.tensor([[0.2, 0.5, 0.3]] * 2000).log()
    picked = Sampler(decoding, range(2000))(None, logits).argmax(dim=1)
    assert (picked.bincount(minlength=3) / 2000).tolist() == pytest.approx(shares, abs=0.03)


def test_wrong_options_get_one_line(tiny_encoder, tiny_language_models):
    for options, message in [
        ({"encoder": tiny_encoder}, "does not write text"),
        ({"beam_size": 5}, "needs --inference beam"),
        ({"encoder": tiny_language_models["gpt2"], "text_truncate": 500}, "positions"),
    ]:
        with pytest.raises(EmpathyError, match=message):
            create_agent(GENERATOR | options)


def test_no_gold_field_changes_perplexity_and_training_is_on_record(trained):
    agent = create_agent_from_model_file(str(trained), {"skip_generation": True})
    found = set()
    for gold in ({}, {"emotion": "proud", "situation": "I won a race"}, {"emotion": "sad"}):
        agent.observe({"text": "I won!", "eval_labels": ["Good"], "episode_done": True, **gold})
        found.add(agent.act()["metrics"]["ppl"].value())
    assert len(found) == 1
    stage = agent.signature()["training"]["1"]
    assert stage["seed"] == 0 and corpus_hash(catalog.load("sample", "train")) in str(stage)
