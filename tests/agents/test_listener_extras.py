"""Prepended labels, the multitask head and the ensemble, on retriever and generator."""

import json
import shutil

import pytest
import torch
import transformers
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.scripts.train_model import TrainModel

from parlai_empathy.agents.labellers import TrainingLabels, make_prepender
from parlai_empathy.corpora import catalog, labelled
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import load_checkpoint
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.generation.generator import Generator

TINY_PARLAI = {"n_layers": 1, "n_heads": 1, "embedding_size": 16, "ffn_size": 16, "batchsize": 16}


@pytest.fixture(params=["empathy/retriever", "empathy/generator"])
def train(request, tiny_encoder, tiny_language_models, tmp_path):
    encoder = tiny_encoder if "retriever" in request.param else tiny_language_models["t5"]

    def run(name="model", **options):
        defaults = {
            "task": "empathy_sample",
            "batchsize": 16,
            "max_train_steps": 3,
            "label_truncate": 30,
        }
        TrainModel.main(
            model=request.param, encoder=encoder, model_file=tmp_path / name, **defaults | options
        )
        return tmp_path / name

    run.kind = request.param
    return run


@pytest.fixture(scope="module")
def labellers(tmp_path_factory, tiny_encoder, sample_as_ed):
    """One of each origin."""
    folder = tmp_path_factory.mktemp("labellers")
    task = {"task": "empathy_situations", "empathy_data": sample_as_ed, "max_train_steps": 2}
    TrainModel.main(
        model="empathy/classifier",
        backend="encoder",
        encoder=tiny_encoder,
        model_file=folder / "empathy",
        **task,
    )
    classes = {"classes": labelled.ED_EMOTIONS}
    TrainModel.main(
        model="transformer/classifier",
        model_file=folder / "parlai",
        **classes,
        **TINY_PARLAI,
        **task,
    )
    shutil.copytree(tiny_encoder, folder / "huggingface")
    transformers.BertForSequenceClassification.from_pretrained(
        tiny_encoder, id2label=dict(enumerate(["good", "bad", "calm"]))
    ).save_pretrained(folder / "huggingface")
    return folder


def weights(train, path):
    return load_checkpoint(path, train.kind).part("model")


def test_an_ensemble_leaves_its_encoders_bit_identical(train, labellers):
    base = train("base")
    joined = weights(
        train, train(init_model=base, ensemble=labellers / "empathy", learningrate=0.01)
    )
    before = weights(train, base)
    classifier = load_checkpoint(labellers / "empathy", "empathy/classifier").part("model")
    before |= {
        f"ensemble.{name}": tensor
        for name, tensor in classifier.items()
        if name.startswith("encoder")
    }
    changed = {name for name, tensor in before.items() if not torch.equal(joined[name], tensor)}
    assert all(name.startswith(("transformer.decoder", "transformer.lm_head")) for name in changed)
    assert bool(changed) == (train.kind == "empathy/generator")
    assert joined["ensemble.projections.0"][:, 32:].abs().min() > 0  # The second encoder is heard.
    assert create_agent_from_model_file(str(base.with_name("model"))).respond("Hi") is not None


def test_the_emotion_head_learns(train, evaluated):
    is_generator = "generator" in train.kind
    listener = {"train_experiencer_only": True}
    model = train(
        multitask="emotion",
        max_train_steps=100,
        learningrate=0.01 if is_generator else 0.002,
        **listener,
    )
    skip = {"skip_generation": True} if is_generator else {}
    report = evaluated(
        model_file=model, datatype="train:evalmode", batchsize=64, **listener, **skip
    ).report
    assert report["emotion_accuracy"] > 0.4  # Chance is 1 in 32.


def test_a_head_without_labels_is_refused(train):
    with pytest.raises(EmpathyError, match="has no such labels"):
        train(multitask="strategy")


def test_predicted_labels_reach_the_model_and_no_reply(train, evaluated, monkeypatch, tmp_path):
    model = train(prepend="emotion", prepend_k=3)
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "another_cache"))
    seen = {}
    for owner, name in (
        (TextEncoder, "context_tokens"),
        (TextEncoder, "reply_tokens"),
        (Generator, "context_ids"),
    ):
        original = getattr(owner, name)

        def note(self, text, *rest, original=original):
            lines = [text] if isinstance(text, str) else text
            seen[" ".join(getattr(line, "text", line) for line in lines)] = rest[-1]
            return original(self, text, *rest)

        monkeypatch.setattr(owner, name, note)
    run = evaluated(model_file=model, batchsize=16, subset=16)
    assert not (tmp_path / "another_cache" / "labellers").exists()
    labeller = make_prepender({"prepend": "emotion", "task": "empathy_sample"}).labeller
    assert seen == {text: " ".join(labeller.top([[text]], 3)[0]) for text in seen}
    assert len(set(seen.values())) > 5
    assert run.signature["model"]["labeller"] == labeller.hash
    if "retriever" in train.kind:
        pool = {text for c in catalog.load("sample", "train") for text in c.utterances[1:]}
        assert {logged.reply for logged in run.replies()} <= pool <= seen.keys()
        assert {logged.references[0] for logged in run.replies()} <= seen.keys()


def test_a_prefix_survives_a_long_context(tiny_encoder):
    encoder = TextEncoder.pretrained(tiny_encoder)
    kept = encoder.context_tokens(["my dog"] * 50 + ["is old"], 3, "good")
    assert kept.ids == encoder.reply_tokens("good is old", 9).ids


@pytest.mark.parametrize("origin", ["empathy", "parlai", "huggingface"])
def test_any_labeller_travels_with_the_model(origin, labellers, tiny_encoder, tmp_path):
    copy = shutil.copytree(labellers, tmp_path / "labellers")
    texts = [["I won the race and I am so happy"], [""], ["oh no"]]
    original = make_prepender({"prepend": "emotion", "labeller": str(copy / origin)}).labeller
    TrainModel.main(
        task="empathy_sample",
        model="empathy/retriever",
        encoder=tiny_encoder,
        model_file=tmp_path / "model",
        prepend="emotion",
        labeller=copy / origin,
        max_train_steps=1,
        batchsize=4,
    )
    shutil.rmtree(copy)
    agent = create_agent_from_model_file(str(tmp_path / "model"), {"verbose": True})
    assert agent.prepender.labeller.top(texts, 3) == [original.top([text], 3)[0] for text in texts]
    agent.observe({"text": texts[0][0]})
    assert agent.act()["context_labels"] == original.top(texts, 1)[0][0]


def test_a_wrong_labeller_gets_one_line(labellers, tiny_encoder, tmp_path):
    (tmp_path / "cut").write_bytes((labellers / "empathy").read_bytes()[:500])
    retriever = {
        "model": "empathy/retriever",
        "encoder": tiny_encoder,
        "pool": "sample",
        "prepend": "emotion",
    }
    for options, message in [
        ({"labeller": tiny_encoder}, "not a text classifier"),
        ({"labeller": str(tmp_path / "cut")}, "cut: cut off"),
        ({"labeller": str(labellers / "empathy"), "prepend": "topic"}, "predicts emotions"),
        ({"labeller": str(labellers / "huggingface"), "prepend_k": 5}, "has 3 labels"),
    ]:
        with pytest.raises(EmpathyError, match=message):
            create_agent(retriever | options)


def test_training_text_is_labelled_by_a_copy_that_never_saw_it():
    opt = {"prepend": "emotion", "task": "empathy_sample"}
    labels = TrainingLabels(make_prepender(opt), opt, is_default=True)
    examples = labelled.situations("train", corpus="sample")
    assert sum(labels.top([e.text], None) == [e.label] for e in examples) > 120
    assert sum(labels.top([e.text], e.conv_id) == [e.label] for e in examples) < 40


def test_the_mutator_labels_a_stock_agents_input_and_nothing_else(evaluated):
    mutator = {"mutators": "empathy_prepend", "prepend_candidates": True, "prepend_k": 3}
    run = evaluated(model="repeat_label", batchsize=4, **mutator)
    plain = {(r.conv_id, r.turn): r.reply for r in evaluated(model="repeat_label").replies()}
    assert {(r.conv_id, r.turn): r.reply for r in run.replies()} == plain
    assert all(r.references == (r.reply,) for r in run.replies())
    assert run.report["avg_bleu"] == pytest.approx(100) and run.signature["prepend_k"] == 3
    for line in run.logs.read_text().splitlines():
        [[asked, _]] = json.loads(line)["dialog"]
        assert asked["text"].count("__label_") == 3 and asked["text"].startswith("__label_")
    echoed = evaluated(model="random_candidate", **mutator)
    assert "p@1,100" in echoed.report and not any("__label" in r.reply for r in echoed.replies())
