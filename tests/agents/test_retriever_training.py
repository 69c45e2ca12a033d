"""What a retriever may be trained with and without: turn marks, hard negatives, a teacher."""

import pytest
import torch
from parlai.scripts.train_model import TrainModel

from parlai_empathy.models.retrieval.model import Retriever

CONTEXT = ("My dog died.", "Oh no!", "I miss him.")


@pytest.fixture(scope="module")
def train(tiny_encoder, tmp_path_factory):
    def run(model_file=None, **options):
        model_file = model_file or tmp_path_factory.mktemp("retriever") / "model"
        defaults = {"task": "empathy_sample", "model": "empathy/retriever", "encoder": tiny_encoder}
        defaults |= {"batchsize": 8, "max_train_steps": 4, "learningrate": 0.01}
        defaults |= {"short_final_eval": True, "validation_max_exs": 1, "eval_batchsize": 1}
        TrainModel.main(model_file=model_file, **defaults | options)
        return model_file

    return run


@pytest.fixture(scope="module")
def plain(train):
    return train()


def reads_a_context_as_one_text(model):
    vectors = model.ranker().vectors
    as_reply = vectors.of_tokens(vectors.tokenise([" ".join(CONTEXT)]))
    return torch.allclose(vectors.of_contexts([CONTEXT]), as_reply, atol=1e-6)


def test_a_model_trained_without_turn_marks_has_none(train):
    model = Retriever(model_file=train(turn_marks=False))
    assert reads_a_context_as_one_text(model)
    assert model.signature()["turn_marks"] is False
    assert not Retriever(
        model_file=model.settings.model_file, turn_marks=True
    ).network.encoder.turn_marks.any()


def test_a_model_with_turn_marks_can_run_without_them(plain):
    marked, unmarked = Retriever(model_file=plain), Retriever(model_file=plain, turn_marks=False)
    assert not reads_a_context_as_one_text(marked) and reads_a_context_as_one_text(unmarked)
    assert "turn_marks" not in marked.signature()
    assert marked.signature()["weights"] != unmarked.signature()["weights"]
