from pathlib import Path

import pytest
import torch
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.train_model import TrainModel
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from parlai_empathy.agents.classifier import ClassifierAgent
from parlai_empathy.corpora import labelled
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import load_checkpoint
from parlai_empathy.models.classification.classifier import LinearClassifier
from parlai_empathy.models.training import Trainer
from parlai_empathy.tasks.labels import LabelSetTask


@pytest.mark.parametrize("backend", ["linear", "encoder"])
def test_it_learns_moves_and_chats(backend, tiny_encoder, sample_as_ed, tmp_path, evaluated):
    task = {"task": "empathy_situations", "empathy_data": sample_as_ed}
    encoder = (
        {"encoder": tiny_encoder, "learningrate": 0.005, "num_epochs": 25}
        if backend == "encoder"
        else {}
    )
    TrainModel.main(
        model="empathy/classifier",
        backend=backend,
        model_file=tmp_path / "a" / "model",
        **task,
        **encoder,
    )
    moved = (tmp_path / "a").rename(tmp_path / "b") / "model"
    run = evaluated(model_file=moved, datatype="train:evalmode", batchsize=32, **task)
    assert run.report["top_5_accuracy"] >= run.report["accuracy"] > 0.8
    assert run.signature["model"]["backend"] == backend
    assert create_agent_from_model_file(str(moved)).respond("") in labelled.ED_EMOTIONS


@pytest.mark.parametrize("label_count", [2, 32])
def test_linear_scores_equal_scikit_learns(label_count):
    labels = labelled.ED_EMOTIONS[:label_count][::-1]
    examples = [e for e in labelled.situations("train", corpus="sample") if e.label in labels]
    texts, gold = [["Before this", e.text] for e in examples], [e.label for e in examples]
    classifier = LinearClassifier([*labels, "unseen"], 100)
    classifier.fit(texts, gold)
    vectorizer = TfidfVectorizer(analyzer=classifier._features, min_df=2, sublinear_tf=True).fit(
        texts
    )
    svm = LinearSVC(C=0.25, dual=True, tol=1e-2, random_state=0).fit(
        vectorizer.transform(texts), gold
    )
    new = [[e.text] for e in labelled.situations("test", corpus="sample")]
    scores, expected = classifier.scores(new), svm.decision_function(vectorizer.transform(new))
    last = expected if label_count == 2 else expected[:, -1]
    assert scores[:, 0].tolist() == pytest.approx(last.tolist(), abs=1e-5)
    assert [labels[best] for best in scores.argmax(dim=1)] == list(
        svm.predict(vectorizer.transform(new))
    )


def test_wrong_uses_get_one_line(tmp_path, sample_as_ed, evaluated):
    with pytest.raises(EmpathyError, match="needs a label task"):
        TrainModel.main(
            model="empathy/classifier", task="empathy_sample", model_file=tmp_path / "model"
        )
    with pytest.raises(EmpathyError, match="needs a model"):
        evaluated(model="empathy/classifier", task="empathy_situations", empathy_data=sample_as_ed)


@pytest.fixture
def train_on_skewed(tiny_encoder, tmp_path, monkeypatch):
    """One text, whose label is inform 9 times in 10."""
    examples = [
        labelled.LabelledText("my dog", "question" if turn % 10 == 0 else "inform", "a", turn)
        for turn in range(1, 201)
    ]
    monkeypatch.setattr(LabelSetTask, "examples", lambda self: examples)

    def train(**options):
        TrainModel.main(
            **{"model": "empathy/classifier", "backend": "encoder", "encoder": tiny_encoder}
            | {"task": "empathy_acts", "model_file": tmp_path / "model", "batchsize": 100}
            | {"label_smoothing": 0, "learningrate": 0.003, "max_train_steps": 60, **options}
        )
        return str(tmp_path / "model")

    return train


def chances(model_file, **options):
    agent = create_agent_from_model_file(model_file, options)
    agent.observe({"text": "my dog", "label_candidates": ["inform", "question"]})
    answer = agent.act()
    shares = torch.tensor(answer["sorted_scores"]).softmax(dim=0).tolist()
    return dict(zip(answer["text_candidates"], shares, strict=True))


def test_thinning_saves_work_and_keeps_the_odds_which_balance_takes_out(
    train_on_skewed, monkeypatch
):
    computed, rows = [], Trainer.rows
    monkeypatch.setattr(Trainer, "rows", lambda *a: computed.append(len(a[2])) or rows(*a))
    model_file = train_on_skewed(commonest_share=0.2)
    assert sum(computed) == pytest.approx(6000 * (0.1 + 0.9 * 0.2), rel=0.1)
    assert chances(model_file)["inform"] == pytest.approx(0.9, abs=0.03)
    assert chances(model_file, class_balance=1)["inform"] == pytest.approx(0.5, abs=0.08)


def test_the_balance_holds_in_train_models_own_last_evaluation(sample_as_ed, tmp_path, monkeypatch):
    counts, balanced = [], ClassifierAgent.balanced

    def noting(agent, *args):
        counts.append(agent.responder.label_counts.total())
        return balanced(agent, *args)

    monkeypatch.setattr(ClassifierAgent, "balanced", noting)
    task = {"task": "empathy_situations", "empathy_data": sample_as_ed, "class_balance": 0.5}
    for steps in (2, 3):  # The second run resumes the first.
        TrainModel.main(
            model="empathy/classifier", model_file=tmp_path / "model", max_train_steps=steps, **task
        )
    assert {64} <= set(counts) <= {64, 96}
    saved = load_checkpoint(tmp_path / "model.checkpoint", "empathy/classifier")
    assert sum(saved.header["label_counts"].values()) == 96


def test_pooling_is_saved_and_fixed(train_on_skewed):
    model_file = train_on_skewed(pooling="last", max_train_steps=1)
    agent = create_agent_from_model_file(model_file)
    assert agent.model.encoder.pooling == agent.signature()["pooling"] == "last"
    with pytest.raises(EmpathyError, match="--pooling last, which is fixed"):
        chances(model_file, pooling="mean")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_balance": 0.5}, "without its labels' counts"),
        ({"class_balance": float("nan")}, "from 0 to 1"),
        ({"commonest_share": 0}, "above 0"),
        ({"pooling": "last"}, "--pooling mean, which is fixed"),
    ],
)
def test_options_that_a_model_of_format_1_cannot_honour_are_refused(options, cause):
    with pytest.raises(EmpathyError, match=cause):
        chances(str(Path(__file__).parents[1] / "fixtures/format_1/classifier"), **options)
