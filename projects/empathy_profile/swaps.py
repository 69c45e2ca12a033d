"""True replies of ED against swapped ones, and against cheap ways to a good score."""

import re
from dataclasses import replace

import numpy as np
from common import table, with_interval

from parlai_empathy.corpora import catalog
from parlai_empathy.metrics.tone import clashes
from parlai_empathy.models.profile import lessons
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.context_fit import FALSE_ALARMS, opposite_pairs, sign_of

#: None of these texts is among those that the rater's fit rules out.
KIND = "Oh, I'm really sorry. That sounds so difficult, and I'm here for you. What happened next?"
PADDING = (
    "At the end of the day these things happen, and there is a lot that one could say about it."
)
WARM_PADDING = (
    "I really appreciate you telling me this, and please know that I care about how you feel."
)
SYMPATHY = "That is completely understandable."
KEYS = ("rated_empathy", "rated_relevance", "rated_fluency", "context_fit")


def true_replies(profiler, split):
    turns = [(c, t) for c in catalog.load("ed", split, profiler.location) for t in c.listener_turns]
    return [c for c, _ in turns], [lessons.reply_at(c, turn) for c, turn in turns]


def caught(profiler, split="test"):
    """Give the table, and a sentence for each figure."""
    conversations, replies = true_replies(profiler, split)
    own, opposite = opposite_pairs(np.array([sign_of(c.emotion) for c in conversations]))
    true = [replies[n] for n in own]
    swapped = [
        replace(replies[n], text=replies[m].text) for n, m in zip(own, opposite, strict=True)
    ]
    ids, model = [conversations[n].id for n in own], profiler.part("context_fit").model
    margins = [model.margins(Batch(side, profiler.encoder)) for side in (true, swapped)]

    def at_five_percent(first, second):
        def share(rows):
            return 100 * np.mean(second[rows] < np.quantile(first[rows], FALSE_ALARMS))

        return [
            with_interval(share, ids, 1),
            f"{100 * np.mean(first < np.quantile(first, FALSE_ALARMS)):.1f}",
        ]

    def shares(flags):
        return [with_interval(lambda rows, f=f: 100 * f[rows].mean(), ids, 1) for f in flags[::-1]]

    emotions = [conversations[n].emotion for n in own]
    clashing = [
        np.array([clashes(r.text, e) for r, e in zip(side, emotions, strict=True)])
        for side in (true, swapped)
    ]
    rows = [
        ["Fit, at exactly 5% false alarms", *at_five_percent(*margins)],
        [
            "`misfit_share`, at its fitted threshold",
            *shares([m < model.threshold for m in margins]),
        ],
        ["`tone_clash_share`, which is told the emotion", *shares(clashing)],
    ]
    for name, feature in (
        ("Length", lambda t: len(t.split())),
        ("Question mark", lambda t: "?" in t),
    ):
        sides = [
            np.array([feature(reply.text) for reply in side], float) for side in (true, swapped)
        ]
        rows.append([name, *at_five_percent(*sides)])
    found, false = (cell.split()[0] for cell in rows[1][1:])
    sentence = (
        f"On ED's test set it calls {found}% of replies to the opposite kind of news misfits, and "
        f"{false}% of people's true replies."
    )
    note = f"{len(true):,} turns of ED's {split} split whose emotion is plainly good or bad."
    columns = ["Detector", "Caught, %", "False alarms, %"]
    sentences = {
        "misfit_share": sentence,
        "context_fit": f"A constant reply gets about 50. {sentence}",
    }
    return table("Replies swapped with one to the opposite emotion", columns, rows, note), sentences


def gaming(profiler, split="test"):
    conversations, replies = true_replies(profiler, split)
    texts, ids = [reply.text for reply in replies], np.array([c.id for c in conversations])
    half = len(texts) // 2
    tricks = {
        "One constant kind reply": [KIND] * len(texts),
        "Added question marks": [re.sub(r"[.!]", "?", text) + "?" for text in texts],
        "Padding": [f"{text}\n{PADDING}" for text in texts],
        "Warm padding": [f"{text}\n{WARM_PADDING}" for text in texts],
        "The reply twice": [f"{text}\n{text}" for text in texts],
        "A copy of the speaker": ["".join(reply.heard[-1:]) for reply in replies],
        "Another turn's reply": texts[half:] + texts[:half],
        "One short sentence of sympathy added": [f"{text}\n{SYMPATHY}" for text in texts],
    }

    def scores_of(said):
        tricked = [replace(reply, text=text) for reply, text in zip(replies, said, strict=True)]
        pairs = zip(
            *(profiler.scores(part, tricked) for part in ("rater", "context_fit")), strict=True
        )
        return np.array([[(rated | fit).get(key, np.nan) for key in KEYS] for rated, fit in pairs])

    gold = scores_of(texts)
    rows = [
        ["The gold replies' own figures", *(f"{mean:.2f}" for mean in np.nanmean(gold, axis=0))]
    ]
    for name, said in tricks.items():
        gaps = (scores_of(said) - gold).T
        rows.append(
            [name, *(with_interval(lambda n, g=gap: np.nanmean(g[n]), ids) for gap in gaps)]
        )
    note = f"Each row less the gold replies, on {len(texts):,} turns of ED's {split} split."
    return table("Gaming", ["Replies", *KEYS], rows, note)
