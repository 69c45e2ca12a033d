"""`--blend` and `--hub-discount`, against the plain models' own scores."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.scripts.train_model import TrainModel
from scipy.special import logsumexp

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import load_tensors
from parlai_empathy.models.retrieval import hubs
from parlai_empathy.models.retrieval.contrast import Contrast

CONTEXT = ("My dog died.", "I am so sorry.", "He was old, but I miss him.")
FORMAT_1 = str(Path(__file__).parents[1] / "fixtures" / "format_1" / "retriever")


@pytest.fixture(scope="module")
def train(tiny_encoder, tmp_path_factory):
    def run(**options):
        path = str(tmp_path_factory.mktemp("blends") / "model")
        defaults = {"task": "empathy_sample", "batchsize": 16, "max_train_steps": 5}
        model = {"model": "empathy/retriever", "encoder": tiny_encoder, "learningrate": 0.003}
        TrainModel.main(model_file=path, **defaults | model | options)
        return path

    return run


@pytest.fixture(scope="module")
def first(train):
    return train(habits=True)


@pytest.fixture(scope="module")
def second(train):
    return train(seed=1, history_size=1, prepend="emotion")


def ranked(path, **options):
    """Every reply of the pool is a candidate too."""
    agent = create_agent_from_model_file(path, options)
    context = CONTEXT[-agent.opt["history_size"] :]
    [ranking] = agent.ranker().rank([context], [agent.pool.texts], 5)
    return np.array(ranking.scores), ranking.best


def appeal(path):
    agent = create_agent_from_model_file(path)
    contexts = load_tensors(Path(path))[0]["hubs/contexts"].double().numpy()
    scores = agent.ranker().pool_vectors.double().numpy() @ contexts.T
    return 0.05 * logsumexp(scores / 0.05, axis=1, b=1 / len(contexts))


@pytest.mark.parametrize(("weight", "discount"), [(0.7, 0), (0, 1), (2, 0.5)])
def test_scores_add_up_and_the_pool_is_searched_by_them(first, second, weight, discount):
    expected = ranked(first)[0] + weight * ranked(second)[0] - discount * appeal(first)
    scores, best = ranked(first, blend=second, blend_weight=weight, hub_discount=discount)
    assert scores == pytest.approx(expected, abs=1e-5)
    assert expected[best] == pytest.approx(np.sort(expected)[::-1][:5], abs=1e-5)


def test_each_mixture_has_an_index_of_its_own(first, second):
    mixtures = [{}, {"blend": second}, {"blend": FORMAT_1}, {"hub_discount": 1}]
    for mixture in mixtures:
        scores, best = ranked(first, pool_search="faiss", pool_search_share=1, **mixture)
        assert scores[best[0]] == pytest.approx(scores.max(), abs=0.01)


def test_texts_tie_only_if_neither_model_tells_them_apart(first, second):
    def scores(path, **options):
        ranker = create_agent_from_model_file(path, options).ranker()
        return ranker.rank([CONTEXT], [["oh no", "good", "OH NO"]], 0)[0].scores

    alone, blended = scores(second, hub_discount=1), scores(second, blend=first)
    assert alone[0] == alone[2] != alone[1]
    assert blended[0] != blended[2]


def test_the_signature_names_both_models_and_no_path(first, second):
    plain, other = (create_agent_from_model_file(path).signature() for path in (first, second))
    mixed = create_agent_from_model_file(first, {"blend": second, "hub_discount": 1}).signature()
    assert mixed.keys() - plain.keys() == {"blend", "hubs"}
    assert (mixed["weights"], mixed["blend"]["weights"]) == (plain["weights"], other["weights"])
    assert (mixed["blend"]["weight"], mixed["hubs"]["discount"]) == (0.25, 1)
    assert mixed["parameters"] == plain["parameters"] + other["parameters"]
    assert second not in json.dumps(mixed)


def test_a_model_keeps_the_last_contexts_of_its_own_stage(train, first, monkeypatch):
    seen, contrast_of = [], Contrast.of

    def watched(contexts, replies, encode):
        seen.append(encode(contexts).detach())
        return contrast_of(contexts, replies, encode)

    monkeypatch.setattr(Contrast, "of", watched)
    monkeypatch.setattr(hubs, "KEPT_CONTEXTS", 40)
    for steps in (1, 3):
        seen.clear()
        path = train(init_model=first, max_train_steps=steps, training_precision="float32")
        kept = load_tensors(Path(path))[0]["hubs/contexts"]
        torch.testing.assert_close(kept, torch.cat(seen)[-40:])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"blend": "nowhere/model"}, "nowhere/model: no such model file"),
        ({"blend": FORMAT_1.replace("retriever", "generator")}, "not of empathy/retriever"),
        ({"blend_weight": float("nan")}, "--blend-weight must be a number from 0 up"),
        ({"hub_discount": -1}, "--hub-discount must be a number from 0 up"),
        ({"hub_discount": 1}, "retriever holds no contexts from training"),
    ],
)
def test_bad_options_are_named(options, complaint):
    with pytest.raises(EmpathyError, match=complaint):
        create_agent_from_model_file(FORMAT_1, options)


def test_a_pretrained_model_has_no_hubs(tiny_encoder):
    options = {"model": "empathy/retriever", "encoder": tiny_encoder, "pool": "sample"}
    with pytest.raises(EmpathyError, match="holds no contexts from training"):
        create_agent(options | {"hub_discount": 1})


@pytest.mark.parametrize("options", [{"blend": FORMAT_1}, {"hub_discount": 1}])
def test_neither_is_for_training(train, options):
    with pytest.raises(EmpathyError, match="train without it"):
        train(**options)
