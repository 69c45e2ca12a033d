"""The ready rater against each public set of ratings, fitted again without that set."""

import statistics
import zlib

import numpy as np
from common import correlated, spearman, table

from parlai_empathy.metrics.profiled import ASPECTS
from parlai_empathy.metrics.replies import reply_stats
from parlai_empathy.models.profile import quality
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.ratings.files.public_ratings import public_set
from parlai_empathy.ratings.judge.base import conversation_key, family, length
from parlai_empathy.ratings.judge.ready_rater import FITTED_ON, RaterRecipe, replies_in
from parlai_empathy.ratings.stats.agreement import scores_by_unit

#: Each folder's main aspect. These make the mean.
MAIN = {
    "ieval": "empathy",
    "gpt4_vs_human": "empathy",
    "expert_crowd_llm": "empathy",
    "duo": "empathy",
    "empathetic_exchanges": "empathy",
    "esconv_feedback": "empathy",
    "grade": "coherence",
}
_AT_ONCE = 512


def model_without(name, profiler):
    # ESConv's two sets of ratings come from one study, so they are left out together.
    name = "esconv_failed" if name == "esconv_feedback" else name
    if name not in FITTED_ON:
        return profiler.part("rater").model
    recipe = RaterRecipe(profiler)
    recipe.sets = [other for other in FITTED_ON if other != name]
    return recipe.fit()[0]


def rate(model, texts, profiler):
    """(texts, aspects)."""
    means = []
    for start in range(0, len(texts), _AT_ONCE):
        replies = list(map(replies_in, texts[start : start + _AT_ONCE]))
        batch = Batch([reply for own in replies for reply in own], profiler.encoder)
        shares = np.split(
            model.shares(batch, profiler.models()), np.cumsum(list(map(len, replies)))[:-1]
        )
        means += [own.mean(axis=0) for own in shares]
    return np.array(means)


def measure(profiler):
    """Give the tables, and a sentence for each aspect."""
    profiler.part("rater")
    rows, main, bots = [], [], []
    by_aspect = {aspect: [] for aspect in ASPECTS}
    for name in MAIN:
        ratings = public_set(name, profiler.location)
        units, texts = list(ratings.texts), list(ratings.texts.values())
        rated = rate(model_without(name, profiler), texts, profiler)
        keys = [conversation_key(unit[0], text) for unit, text in ratings.texts.items()]
        # The measures and their starting weights were chosen on the other half.
        is_fresh = np.array([zlib.crc32(key.encode()) % 2 == 1 for key in keys])
        clusters = keys
        if name == "duo":
            raters = {(r.item, r.system): r.rater for r in ratings.ratings}
            clusters = [raters[unit] for unit in units]
        lengths = np.array(list(map(length, texts)))
        marks = [sum("?" in reply.text for reply in replies_in(text)) for text in texts]
        referenced = [
            n for n, text in enumerate(texts) if text.references and text.reply is not None
        ]
        bleu = [reply_stats(texts[n].reply, texts[n].references).sentence_bleu for n in referenced]
        for aspect in (a for a in ratings.aspects if family(a) in ASPECTS):
            scores = scores_by_unit(ratings.ratings, aspect)
            people = np.array([statistics.fmean(scores[unit]) for unit in units])
            own = rated[:, ASPECTS.index(family(aspect))]
            figures = [spearman(own, people), spearman(own[is_fresh], people[is_fresh])]
            figures += [spearman(lengths, people), spearman(marks, people)]
            cells = [f"{figure:z.2f}" for figure in figures]
            if name == "expert_crowd_llm":
                cells[1], figures[1] = "", np.nan  # All 50 were looked at.
            with_references = ""
            if referenced:
                pair = (spearman(side, people[referenced]) for side in (bleu, own[referenced]))
                with_references = "{:z.2f} (rater {:z.2f})".format(*pair)
            rows.append(
                [
                    name,
                    aspect,
                    f"{len(units):,}",
                    correlated(own, people, clusters),
                    *cells[1:],
                    with_references,
                ]
            )
            by_aspect[family(aspect)].append((figures[0], figures[2]))
            if aspect == MAIN[name]:
                main.append(figures)
            if aspect == "empathy" and name in ("ieval", "gpt4_vs_human"):
                bots += _by_system(name, [system for _, system in units], people, own)
    rows.append(
        ["Mean", "each set's first", "", *(f"{mean:.2f}" for mean in np.nanmean(main, axis=0)), ""]
    )
    columns = [
        "Left out",
        "Aspect",
        "Texts",
        "Rater",
        "On the fresh half",
        "Length",
        "Question marks",
        "BLEU",
    ]
    note = (
        "Spearman with people's mean rating. BLEU is on the texts that have a reference, beside "
        "the rater on the same texts. Its measures and starting weights were chosen on half of "
        "each set's conversations and on all of the experts'; the fresh half played no part."
    )
    tables = [
        table("The rater, each set of ratings left out in turn", columns, rows, note),
        table("The rater's order of systems", ["Left out", "System", "People", "Rater"], bots),
    ]
    return "\n\n".join(tables), {f"rated_{a}": _sentence(own) for a, own in by_aspect.items()}


def _by_system(name, systems, people, own):
    low, high = quality.SCALE
    chosen = {system: np.array(systems) == system for system in sorted(set(systems))}
    means = [(people[rows].mean(), system, own[rows].mean()) for system, rows in chosen.items()]
    return [
        [name, s, f"{p:.2f}", f"{low + (high - low) * r:.2f}"] for p, s, r in sorted(means)[::-1]
    ]


def _sentence(figures):
    (ours, of_length), count = np.mean(figures, axis=0), len(figures)
    sets = f"the mean of {count} sets" if count > 1 else "one set of 50 conversations"
    return (
        f"Spearman {ours:.2f} with people's ratings that it was not fitted on ({sets}); "
        f"length alone has {of_length:.2f}. That is weak: rank systems by it, not single replies."
    )
