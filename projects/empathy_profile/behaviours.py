"""The five behaviours against people's labels in each corpus, and a model's ratings of chats."""

import csv
import itertools
from pathlib import Path

import numpy as np
from common import correlated, spearman, table, with_interval
from sklearn.metrics import roc_auc_score

from parlai_empathy import profile
from parlai_empathy.core.samples import ASSISTANT, USER
from parlai_empathy.corpora import annomi, catalog, epitome, intents
from parlai_empathy.corpora.files.textfiles import read_json, read_json_lines
from parlai_empathy.metrics.profiled import BEHAVIOURS, Reply, over_conversation
from parlai_empathy.models.profile import lessons
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.behaviours import BehaviourModel
from parlai_empathy.ratings.files.public_sources import PUBLIC_SETS

VERSIONS = {
    "corpora": {"profile_fit": "corpora"},
    "examples": {"profile_fit": "examples"},
    "words": {"profile_encoder": "none"},
}
NAMES = {"esconv": "ESConv", "annomi": "AnnoMI", "intents": "Intents", "epitome": "EPITOME"}
#: The labels that come nearest to each behaviour.
STRATEGIES = {
    "asking": {"Question"},
    "validating": {"Reflection of feelings", "Affirmation and Reassurance"},
    "restating": {"Restatement or Paraphrasing"},
    "advising": {"Providing Suggestions"},
    "self_disclosing": {"Self-disclosure"},
}
INTENTS = {
    "asking": {"questioning"},
    "validating": {"acknowledging", "sympathizing"},
    "advising": {"suggesting", "advising"},
    "self_disclosing": {"sharing_experience"},
}


def labelled_replies(corpus, location):
    """Each as (conversation, reply, labels by behaviour). None is in any fitting."""
    if corpus == "esconv":
        return [
            (
                c.id,
                lessons.reply_at(c, t),
                {k: c.strategies[t - 1] in s for k, s in STRATEGIES.items()},
            )
            for c in catalog.load("esconv", "test", location)
            for t in c.listener_turns
        ]
    if corpus == "annomi":
        shares = {"asking": "question", "restating": "reflection", "advising": "advice"}
        return [
            (
                t.conversation,
                Reply(t.text, (t.context,)),
                {k: getattr(t, s) >= 0.5 for k, s in shares.items()},
            )
            for t in annomi.load(location)
        ]
    if corpus == "intents":
        return [
            (text, Reply(text), {key: intent in names for key, names in INTENTS.items()})
            for intent, text in intents.labelled(location)
        ]
    return [
        (
            e.post,
            Reply(e.response, (e.post,)),
            {"asking": e.levels[2] > 0, "validating": e.levels[0] > 0},
        )
        for e in epitome.load(location)
        if e.split == "test"
    ]


def each_corpus_left_out(profilers):
    """Give the table, and by version and behaviour the AUCs in each corpus."""
    full, rows = profilers["corpora"], []
    areas = {version: {key: [] for key in BEHAVIOURS} for version in VERSIONS}
    for corpus, name in NAMES.items():
        others = [other for other in lessons.CORPORA if other != corpus]
        if corpus == "intents":
            others.remove("ed")  # Its sentences are ED's.
        labelled, taught = lessons.from_corpora(full.location, others)
        models = {v: p.part("behaviours").model for v, p in profilers.items() if v != "corpora"}
        models["corpora"] = BehaviourModel.fit(
            labelled + lessons.written_sentences(), taught, full.encoder
        )
        ids, replies, labels = zip(*labelled_replies(corpus, full.location), strict=True)
        scores = {
            v: 100 * m.shares(Batch(replies, profilers[v].encoder)) for v, m in models.items()
        }
        baselines = [
            np.array([len(r.text.split()) for r in replies]),
            np.array(["?" in r.text for r in replies]),
        ]
        for key in labels[0]:
            truth = np.array([of_reply[key] for of_reply in labels])
            own = {version: scores[version][:, BEHAVIOURS.index(key)] for version in VERSIONS}
            for version in VERSIONS:
                areas[version][key].append(roc_auc_score(truth, own[version]))
            row = [
                name,
                key,
                f"{truth.sum():,} of {len(truth):,}",
                _area(truth, own["corpora"], ids),
            ]
            row += [
                f"{roc_auc_score(truth, v):.2f}"
                for v in (own["examples"], own["words"], *baselines)
            ]
            is_whole = corpus in ("esconv", "annomi")
            rows.append(row + [_by_conversation(truth, own["corpora"], ids) if is_whole else ""])
    columns = ["Left out", "Behaviour", "Labelled so", "AUC", "Examples only", "Words only"]
    columns += ["Length", "Question mark", "Spearman by conversation"]
    note = (
        "The model was fitted again without the corpus, its model-labelled sentences included. "
        "The labels are people's. The last column sets a conversation's score against its count of "
        "the label, over the root of its replies."
    )
    return table("Behaviours, each corpus left out in turn", columns, rows, note), areas


def _area(truth, scores, ids):
    def area(rows):
        return roc_auc_score(truth[rows], scores[rows]) if np.ptp(1 * truth[rows]) else np.nan

    return with_interval(area, ids)


def _by_conversation(truth, scores, ids):
    groups = [np.array(ids) == name for name in sorted(set(ids))]
    counts = [truth[group].sum() / group.sum() ** 0.5 for group in groups]
    return correlated([over_conversation(scores[g]) for g in groups], counts, range(len(groups)))


def rated_excerpts(location):
    """The excerpts as chat messages, their corpora, and a model's five ratings of each."""
    failed = read_json(PUBLIC_SETS["esconv_failed"].locate(location)[0])
    duo = [chat for _, chat in read_json_lines(PUBLIC_SETS["duo"].locate(location)[0])]
    corpora = {
        "esconv": [
            list(zip(map(bool, c.strategies), c.utterances, strict=True))
            for c in catalog.load("esconv", "test", location)
        ],
        "failed": [
            [(t["speaker"] == "listener", t["content"]) for t in c["dialog"]] for c in failed
        ],
        "duo": [[(t["speaker"] == "Bot", t["message"]) for t in c["dialogue"]] for c in duo],
    }
    with Path(__file__).with_name("rated_excerpts.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    chats = []
    for row in rows:
        turns = corpora[row["corpus"]][int(row["conversation"])][int(row["first_message"]) :]
        turns = itertools.islice(turns, int(row["messages"]))
        chats.append([{"role": ASSISTANT if own else USER, "content": text} for own, text in turns])
    ratings = np.array([[int(row[key]) for key in BEHAVIOURS] for row in rows])
    return chats, np.array([row["corpus"] for row in rows]), ratings


def against_a_models_ratings(location):
    chats, corpora, ratings = rated_excerpts(location)
    said = [" ".join(m["content"] for m in chat if m["role"] == ASSISTANT) for chat in chats]
    scores = {
        version: np.array([list(s.values()) for s in profile(chats, **settings)])
        for version, settings in VERSIONS.items()
    }
    everything, is_llm = np.full(len(chats), True), corpora == "duo"
    systems = [(version, scores[version], everything) for version in VERSIONS]
    systems += [("corpora, on people's chats", scores["corpora"], ~is_llm)]
    systems += [("corpora, on LLMs' chats", scores["corpora"], is_llm)]
    for name, count in (
        ("Length", lambda t: len(t.split())),
        ("Question marks", lambda t: t.count("?")),
    ):
        systems.append(
            (name, np.tile([[count(text)] for text in said], len(BEHAVIOURS)), everything)
        )
    rows = [[name, *_correlations(own[chosen], ratings[chosen])] for name, own, chosen in systems]
    note = (
        f"Spearman over {len(chats)} excerpts of 7 to 16 messages, from ESConv's test split, "
        f"FailedESConv and DUO ({is_llm.sum()}). **The ratings are a model's**, of the kind that "
        "labelled the fitting sentences, so experts would likely agree less. "
        "No setting was chosen on them."
    )
    return table("Behaviours over a conversation", ["Version", *BEHAVIOURS, "Mean"], rows, note)


def _correlations(scores, ratings):
    def each(rows):
        return [
            spearman(own, rated) for own, rated in zip(scores[rows].T, ratings[rows].T, strict=True)
        ]

    everything = np.arange(len(scores))
    mean = with_interval(lambda rows: np.mean(each(rows)), everything)
    return [*(f"{value:z.2f}" for value in each(everything)), mean]
