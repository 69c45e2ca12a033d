"""What a retriever may be trained with and without: turn marks, hard negatives, a teacher."""

import pytest
import torch
from parlai.scripts.train_model import TrainModel
from scipy.special import softmax
from scipy.stats import entropy

from parlai_empathy import EmpathyError, Prompt, Sample
from parlai_empathy.models.retrieval.distillation import divergences
from parlai_empathy.models.retrieval.model import Retriever
from parlai_empathy.models.retrieval.negatives import RecentReplies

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


def weights(model_file):
    return Retriever(model_file=model_file).signature()["weights"]


def test_hard_negatives_are_the_best_scoring_replies_of_other_conversations():
    def sample(reply, cluster):
        return Sample(Prompt.of("Hi"), [reply], cluster)

    asking = sample("gold", "a")
    earlier = {("own", "a"): 9, ("gold", "b"): 8, ("near", "c"): 7, ("near", "d"): 6}
    earlier |= {("far", "e"): 1, ("next", "f"): 5}
    recent = RecentReplies(8)
    recent.add_samples([sample("forgotten", "g"), *(sample(*key) for key in earlier)])
    recent.add_vectors(torch.tensor([[99.0], *([score] for score in earlier.values())]))
    recent.add_samples([asking, sample("in the batch", "h")])
    recent.add_vectors(torch.tensor([[1.0], [50.0]]))

    def hardest(count, **options):
        [found] = recent.hardest(torch.ones(1, 1), [asking], count, **options)
        return [other.references[0] for other in found]

    assert hardest(2) == ["in the batch", "near"]
    assert hardest(2, skipped_newest=2) == ["near", "next"]
    assert hardest(9, skipped_newest=2) == ["near", "next", "far"]


def test_the_divergence_is_scipys_over_the_gold_reply_and_its_closest_rivals():
    class Teacher:
        def logits(self, contexts, candidates):
            return [[float(len(text)) for text in texts] for texts in candidates]

    replies, logits = ["a", "bb", "ccc", "dddd"], torch.tensor([[3.0, -1.0, 0.0, 2.0]])
    [found] = divergences(Teacher(), [("Hi",)], replies, logits, torch.tensor([1]), 3)
    assert found == pytest.approx(entropy(softmax([2, 1, 4]), softmax([-1, 3, 2])))


def test_negatives_and_a_teacher_change_the_model_and_survive_a_kill(
    train, plain, tmp_path, monkeypatch
):
    aids = {"hard_negatives": 2, "teacher": str(plain), "save_every_n_secs": 1e-6}
    whole = train(**aids)
    others = [plain, train(hard_negatives=2)]
    assert len(set(map(weights, [whole, *others]))) == 3
    [stage] = Retriever(model_file=whole).signature()["training"].values()
    assert (stage["hard_negatives"], stage["teacher"]) == (2, weights(plain))

    losses = Retriever.losses

    def dying(self, samples):
        if self.stages[-1]["steps"] == 2:
            raise RuntimeError("killed")
        return losses(self, samples)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="killed"):
        patch.setattr(Retriever, "losses", dying)
        train(tmp_path / "model", **aids)
    with pytest.raises(EmpathyError, match="a run with hard_negatives 2; repeat"):
        train(tmp_path / "model", **aids | {"hard_negatives": 0})
    assert weights(train(tmp_path / "model", **aids)) == weights(whole)
