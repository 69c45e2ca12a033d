"""EPITOME's levels on our test split, and on the 50 items that experts rated again."""

import numpy as np
from common import table, with_interval
from sklearn.metrics import cohen_kappa_score, f1_score
from sklearn.tree import DecisionTreeClassifier

from parlai_empathy.corpora import epitome
from parlai_empathy.metrics.profiled import MECHANISMS
from parlai_empathy.models.profile.epitome import batch_of

LEVELS = [0, 1, 2]


def macro_f1(truth, levels):
    return 100 * f1_score(truth, levels, labels=LEVELS, average="macro", zero_division=0)


def kappa(truth, levels):
    return cohen_kappa_score(truth, levels, labels=LEVELS, weights="quadratic")


def measure(profiler, split="test"):
    """Give the table, and a sentence for each mechanism."""
    exchanges, rated = epitome.load(profiler.location), epitome.expert_ratings(profiler.location)
    train, test = ([e for e in exchanges if e.split == name] for name in ("train", split))
    medians = [np.median([by[name] for name in epitome.EXPERTS], axis=0) for by in rated.values()]
    sets = [
        ("Macro F1, our test split", macro_f1, 1, test, np.array([e.levels for e in test])),
        ("Kappa, experts' median", kappa, 2, [exchanges[n] for n in rated], np.array(medians, int)),
    ]
    model, rows, ours = profiler.part("epitome").model, [], []
    for title, statistic, places, chosen, truth in sets:
        scores = model.scores(batch_of(chosen, profiler.encoder), profiler.models())
        cells = []
        for column, key in enumerate(MECHANISMS):
            levels, true = np.array([own[key] for own in scores]), truth[:, column]
            posts = [exchange.post for exchange in chosen]
            cells.append(
                with_interval(lambda n, t=true, s=statistic, x=levels: s(t[n], x[n]), posts, places)
            )
        rows.append([f"{title} ({len(chosen)})", "Ours", *cells])
        ours.append([cell.split()[0] for cell in cells])
        for name, feature in (
            ("Length", lambda t: len(t.split())),
            ("Question mark", lambda t: "?" in t),
        ):
            guesses = _baseline(train, chosen, feature)
            figures = [statistic(true, own) for true, own in zip(truth.T, guesses.T, strict=True)]
            rows.append(["", name, *(f"{figure:z.{places}f}" for figure in figures)])
    sentences = {
        key: f"Macro F1 {f1} with EPITOME's labellers on Reddit posts; weighted kappa {agreed} "
        "with experts on 50 of them. It is untested on short chats."
        for key, f1, agreed in zip(MECHANISMS, *ours, strict=True)
    }
    note = (
        "Kappa is quadratic-weighted. Each baseline is a small tree, fitted on the training split."
    )
    return table("EPITOME", ["Figure", "Classifier", *MECHANISMS], rows, note), sentences


def _baseline(train, test, feature):
    seen, unseen = ([[feature(e.response)] for e in exchanges] for exchanges in (train, test))
    trees = [
        DecisionTreeClassifier(max_leaf_nodes=4, class_weight="balanced", random_state=0).fit(
            seen, levels
        )
        for levels in np.array([exchange.levels for exchange in train]).T
    ]
    return np.column_stack([tree.predict(unseen) for tree in trees])
