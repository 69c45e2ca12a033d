import pytest
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.train_model import TrainModel
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from parlai_empathy.corpora import labelled
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.classifier import LinearClassifier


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
