import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from parlai_empathy.models.profile import quality, store
from parlai_empathy.models.profile.linear import Logistic, Ngrams


def test_soft_targets_give_what_scikit_learn_gives_on_weighted_rows():
    random = np.random.default_rng(0)
    dense, counts = random.normal(3, 2, (300, 4)), sparse.random(300, 9, 0.3, "csr", random_state=0)
    targets = random.random((300, 1)) * (dense[:, :1] > 3)
    ours = Logistic.fit([dense], counts, targets, 0.5)([dense], counts)
    scaled = (dense - dense.mean(axis=0)) / (dense.std(axis=0) + 0.02) / 2
    rows = np.hstack([scaled, counts.toarray()])
    weights = np.concatenate([targets[:, 0], 1 - targets[:, 0]])
    theirs = LogisticRegression(C=2, tol=1e-8).fit(
        np.vstack([rows, rows]), np.repeat([1, 0], 300), weights
    )
    assert ours[:, 0] == pytest.approx(theirs.predict_proba(rows)[:, 1], abs=1e-3)


def test_a_stored_model_is_fitted_once_and_again_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path))
    fits = []

    def load(key="key"):
        def fit():
            fits.append(key)
            return Ngrams.of(["é oh no", "é oh dear"]), "hash"

        model, data = store.fitted(Ngrams, "words", key, fit)
        return model(["é oh"]).toarray().tolist(), data

    first = load()
    assert load() == first and len(fits) == 1
    (path,) = tmp_path.glob("profile/*")
    content = path.read_bytes()
    for damaged in (b"", content[:200], content.replace(b"oh", b"ah")):
        path.write_bytes(damaged)
        assert load() == first
    assert load("other") == first and len(fits) == 5


def test_no_trick_pays_even_where_the_ratings_reward_it():
    rows = np.random.default_rng(0).random((200, len(quality.MEASURES)))
    rated = [quality.RatedRows(rows, rows[:, 0])]
    padding = np.zeros((1, len(quality.MEASURES)))
    padding[0, [0, list(quality.MEASURES).index("filler")]] = -1, -0.5
    free = quality.fit_head("empathy", rated, padding, np.array([-9.0]))
    held = quality.fit_head("empathy", rated, padding, np.array([0.1]))
    assert padding @ free.weights < 0
    assert padding @ held.weights == pytest.approx([0.1])
