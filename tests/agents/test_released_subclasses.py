"""Subclasses as they were written when the agents held their own models."""

from dataclasses import replace

import pytest
import torch
from parlai.core import loader
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.scripts.train_model import TrainModel

from parlai_empathy.agents.generator import GeneratorAgent
from parlai_empathy.agents.lexical import LexicalAgent
from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.agents.pooled import PooledAgent
from parlai_empathy.agents.retriever import RetrieverAgent
from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.retrieval.biencoder import BiEncoder
from parlai_empathy.models.retrieval.ranker import Ranking
from parlai_empathy.plugin import registry

SHORT_RUN = {"task": "empathy_sample", "batchsize": 8, "max_train_steps": 3, "label_truncate": 9}


class LengthAgent(TrainableAgent):
    """It learns how many words a reply has."""

    name = "empathy/length"
    model_options = (*TrainableAgent.model_options, "word")
    fixed_options = ("word",)
    default_learning_rate = 0.5
    training_defaults = {"validation_metric": "f1"}

    @classmethod
    def add_flags(cls, group):
        group.add_argument("--word", default="la")

    def build_model(self, checkpoint):
        self.saved_note = checkpoint and checkpoint.header["note"]
        model = torch.nn.Embedding(1, 1)
        torch.nn.init.zeros_(model.weight)
        return model

    def header(self):
        return {"note": f"after {self.stages[-1]['steps']} steps"}

    def losses(self, requests, messages):
        lengths = torch.tensor([len(message["labels"][0].split()) for message in messages])
        guesses = self.rows(lambda own: self.model.weight.expand(len(own), 1), requests)
        errors = (guesses[:, 0] - lengths).abs()
        return errors.mean(), {"loss": errors}

    def answer(self, requests):
        words = [self.opt["word"]] * round(self.model.weight.item())
        return [{"text": " ".join(words)} for _ in requests]


class ShortestRanker:
    def __init__(self, texts):
        self.best = sorted(range(len(texts)), key=lambda index: len(texts[index]))

    def rank(self, contexts, candidates, top):
        return [Ranking([-len(text) for text in own], self.best[:top]) for own in candidates]


class ShortestAgent(PooledAgent):
    name = "empathy/shortest"

    def build(self):
        self._ranker = ShortestRanker(self.pool.texts)

    def ranker(self):
        return self._ranker


class OwnListenerAgent(PooledAgent, ListenerAgent):
    name = "empathy/own_listener"
    default_learning_rate = 0.003
    training_defaults = {"validation_metric": "p@1,100"}

    @classmethod
    def add_flags(cls, group):
        super().add_flags(group)
        group.add_argument("--encoder")

    def build_model(self, checkpoint):
        return BiEncoder(TextEncoder.pretrained(self.opt["encoder"]), *self.parts(checkpoint))

    def ranker(self):
        return ShortestRanker(self.pool_texts())

    def losses(self, requests, messages):
        contexts = [request.context for request in requests]
        prefixes = self.training_prefixes(contexts, messages)
        assert all(prefixes) and all(self.head_gold(messages))
        return self.model.loss(
            list(map(self.model.context_tokens, contexts, prefixes)),
            [self.model.reply_tokens(message["labels"][0]) for message in messages],
            0.05,
            self.head_gold(messages),
        )


class StillRetrieverAgent(RetrieverAgent):
    name = "empathy/still"

    def losses(self, requests, messages):
        loss, figures = super().losses(requests, messages)
        return 0 * loss, figures


class PoliteGeneratorAgent(GeneratorAgent):
    name = "empathy/polite"

    def answer(self, requests):
        return [{"text": "Thank you."} for _ in requests]


class ZebraAgent(LexicalAgent):
    name = "empathy/zebra"

    @classmethod
    def add_flags(cls, group):
        super().add_flags(group)
        group.add_argument("--weighting", choices=("tfidf", "stripes"), default="stripes")

    def answer(self, requests):
        return super().answer([replace(request, context=("zebra",)) for request in requests])


@pytest.fixture
def registered(monkeypatch):
    """List a class as one of ours, as the released manual said to, and give its name."""

    def register(agent_type):
        monkeypatch.setitem(registry.AGENTS, agent_type.name, "")
        monkeypatch.setitem(loader.AGENT_REGISTRY, agent_type.name, agent_type)
        return agent_type.name

    return register


def test_a_trainable_agent_learns_resumes_and_keeps_its_own_options(registered, tmp_path):
    model_file = str(tmp_path / "model")
    run = SHORT_RUN | {"model": registered(LengthAgent), "model_file": model_file, "word": "do"}
    for steps in (3, 40):
        TrainModel.main(**run | {"max_train_steps": steps})
    agent = LengthAgent({"model_file": model_file})
    words = agent.respond("Hello").split()
    assert len(words) > 3 and set(words) == {"do"}
    assert agent.saved_note == "after 40 steps"
    [stage] = agent.signature()["training"].values()
    assert (stage["learning_rate"], stage["examples"]) == (0.5, 320)
    with pytest.raises(EmpathyError, match="--word do, which is fixed"):
        create_agent_from_model_file(model_file, {"word": "re"})


def test_a_pooled_agent_replies_through_its_own_ranker(registered, evaluated):
    run = evaluated(model=registered(ShortestAgent), batchsize=4)
    pool = ShortestAgent({"pool": "sample"}).pool
    assert {logged.reply for logged in run.replies()} == {min(pool.texts, key=len)}
    assert run.signature["model"]["pool_hash"] == pool.hash
    assert run.report["source_sample"] == 1


def test_a_pooled_listener_gets_labels_a_head_and_a_pool(registered, tiny_encoder, tmp_path):
    extras = {"prepend": "emotion", "multitask": "emotion", "encoder": tiny_encoder}
    model_file = str(tmp_path / "model")
    TrainModel.main(model=registered(OwnListenerAgent), model_file=model_file, **SHORT_RUN | extras)
    agent = create_agent_from_model_file(model_file)
    assert agent.respond("Hello") == min(agent.pool.texts, key=len)
    assert agent.model.encoder.turn_marks.abs().max() > 0
    assert agent.signature()["labeller"] == agent.prepender.labeller.hash


def test_training_minimises_an_overriding_loss(registered, tiny_encoder, tmp_path):
    model_file = str(tmp_path / "model")
    name = registered(StillRetrieverAgent)
    TrainModel.main(model=name, encoder=tiny_encoder, model_file=model_file, **SHORT_RUN)
    agent = create_agent_from_model_file(model_file)
    assert agent.stages[-1]["steps"] == 3 and agent.signature()["agent"] == name
    assert agent.model.encoder.turn_marks.abs().max() == 0


def test_an_overriding_answer_is_scored_beside_the_models_perplexity(
    registered, tiny_language_models, evaluated
):
    options = {"encoder": tiny_language_models["t5"], "subset": 8, "batchsize": 4}
    run = evaluated(model=registered(PoliteGeneratorAgent), **options)
    plain = evaluated(model="empathy/generator", skip_generation=True, **options)
    assert {logged.reply for logged in run.replies()} == {"Thank you."}
    assert run.report["ppl"] == pytest.approx(plain.report["ppl"])


def test_a_changed_request_and_a_new_choice_reach_the_model(tmp_path):
    (tmp_path / "pool.txt").write_text("a horse\na zebra\n")
    agent = ZebraAgent({"pool": str(tmp_path / "pool.txt"), "weighting": "stripes"})
    assert agent.respond("horse") == "a zebra"
    assert agent.signature()["weighting"] == "stripes"


def test_a_change_to_opt_takes_effect(tiny_language_models):
    agent = create_agent({"model": "empathy/generator", "encoder": tiny_language_models["t5"]})
    agent.opt["rank_candidates"] = agent.opt["skip_generation"] = True
    agent.observe({"text": "I won!", "label_candidates": ["good", "bad"]})
    answer = agent.act()
    assert "text" not in answer and set(answer["text_candidates"]) == {"good", "bad"}
