"""The figures of the robot's stages: of each answer, and of all answers together."""

import functools
import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

import numpy as np

from parlai_empathy.core.intervals import Bootstrapped, Figure, Resampler, mean_figure
from parlai_empathy.metrics.bleu import corpus_bleu
from parlai_empathy.metrics.cider import Cider, cider_tokens
from parlai_empathy.metrics.replies import STANDARD_SETTINGS, reply_stats
from parlai_empathy.tasks.robot import actions

#: Before a key, it marks the constant baseline's figure on the same items.
CONSTANT = "constant_"
#: After a key, where an item has several references: the preferred one, their mean, the best.
MATCHES = ("", "_mean", "_best")

ACTION_KEYS = ("overlap", "lcs", "tfidf")
BLEU_KEYS = ("corpus_bleu_1", "corpus_bleu_4")
#: Every figure that sets an answer against a reference.
MATCHED_KEYS = (*ACTION_KEYS, *BLEU_KEYS, "rouge_l_f", "cider", "spice", "bertscore_f")
FAULT_KEYS = tuple(f"fault_{kind}" for kind in actions.FAULTS)
HEADINGS = {
    "overlap": "Overlap",
    "lcs": "LCS",
    "tfidf": "TF-IDF",
    "corpus_bleu_1": "BLEU-1",
    "corpus_bleu_4": "BLEU-4",
    "rouge_l_f": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "bertscore_f": "BERTScore",
    "legality": "Legality",
    "mean_length": "Length",
}
DIVERSITY_HEADINGS = {
    "distinct_actions": "Distinct actions",
    "distinct_answers": "Distinct answers (%)",
    "commonest_share": "Commonest answer (%)",
}
#: All that have an interval, in the order of a table.
FIGURE_KEYS = (
    *(key + match for match in MATCHES for key in MATCHED_KEYS),
    *("legality", "mean_length", *FAULT_KEYS),
)

#: An answer and its references, the preferred one first.
Pair = tuple[str, Sequence[str]]
_Value = TypeVar("_Value")


def metric_settings(stage: str) -> str:
    """As it stands in signatures. Change it with anything that can change a figure."""
    if stage == "actions":
        return "tags:all|utterance:unscored|overlap:clipped|idf:pair|empty:0"
    return f"{STANDARD_SETTINGS}|cider:d,no-punctuation,split-idf|empty:0"


def constant_part(figures: Mapping[str, _Value]) -> dict[str, _Value]:
    """The constant baseline's figures, under the plain keys."""
    return {k.removeprefix(CONSTANT): v for k, v in figures.items() if k.startswith(CONSTANT)}


def by_match(key: str, scores: Sequence[float], several: bool) -> dict[str, float]:
    """Give the score against the first reference; with `several`, the mean and the best too."""
    values = (scores[0], statistics.fmean(scores), max(scores)) if several else scores[:1]
    return {key + match: value for match, value in zip(MATCHES, values, strict=False)}


# The constant answer meets each reference again in every run of a report.
_stats = functools.lru_cache(maxsize=4096)(reply_stats)


class ItemScorer:
    def __init__(
        self, stage: str, preferred: Sequence[str], legal: Collection[str], several: bool = False
    ) -> None:
        """`preferred` holds the whole split's references, for CIDEr's idf."""
        self._is_actions, self._legal, self._several = stage == "actions", set(legal), several
        self._preferred = preferred

    @functools.cached_property
    def _cider(self) -> Cider:
        return Cider(self._preferred)

    def score(self, answer: str, references: Sequence[str]) -> dict[str, float]:
        each = [self._against(answer, reference) for reference in references]
        by_key: dict[str, float] = {}
        for key in each[0]:
            scores = [one[key] if answer.strip() else 0.0 for one in each]
            by_key |= by_match(key, scores, self._several)
        if not self._is_actions:
            length = float(len(_stats(answer, (references[0],)).tokens))
            return by_key | {"mean_length": length, "fault_empty": 100.0 * (not answer.strip())}
        kinds = {fault.kind for fault in actions.check(answer, self._legal)}
        faults = {f"fault_{kind}": 100.0 * (kind in kinds) for kind in actions.FAULTS}
        return by_key | {"legality": actions.legality(answer, self._legal), **faults}

    def _against(self, answer: str, reference: str) -> dict[str, float]:
        if not self._is_actions:
            rouge = float(_stats(answer, (reference,)).rouge_l)
            return {"rouge_l_f": rouge, "cider": self._cider.score(answer, reference)}
        lists = actions.parse_actions(answer), actions.parse_actions(reference)
        measures = (actions.overlap, actions.lcs, actions.tfidf)
        return {key: measure(*lists) for key, measure in zip(ACTION_KEYS, measures, strict=True)}


def _bleu_columns(pairs: Sequence[Pair], several: bool) -> dict[str, np.ndarray]:
    """For each way of matching, a row of BLEU's counts for each answer."""
    rows: list[tuple[np.ndarray, ...]] = []
    for answer, references in pairs:
        stats = [_stats(answer, (reference,)) for reference in references]
        counts = np.array([(*s.matches, *s.totals, s.reference_length) for s in stats], dtype=float)
        best = int(np.argmax([s.sentence_bleu for s in stats]))
        rows.append((counts[0], counts.mean(axis=0), counts[best]))
    matches = MATCHES if several else MATCHES[:1]
    return {match: np.array([row[n] for row in rows]) for n, match in enumerate(matches)}


def bleu_values(pairs: Sequence[Pair], several: bool) -> dict[str, float]:
    return {
        key + match: float(corpus_bleu(columns.sum(axis=0, keepdims=True))[0, int(key[-1]) - 1])
        for match, columns in _bleu_columns(pairs, several).items()
        for key in BLEU_KEYS
    }


def robot_figures(
    stage: str,
    pairs: Sequence[Pair],
    scores: Sequence[Mapping[str, float]],
    several: bool,
    resampler: Resampler,
) -> dict[str, Figure]:
    """`scores` are each answer's own, as ItemScorer gave them."""
    figures: dict[str, Figure] = {
        key: mean_figure(
            [one[key] for one in scores], resampler, 100 if key in FAULT_KEYS else None
        )
        for key in FIGURE_KEYS
        if all(isinstance(one.get(key), int | float) for one in scores)
    }
    if stage != "actions":
        values = bleu_values(pairs, several)
        for match, columns in _bleu_columns(pairs, several).items():
            sums = resampler.by_conversation(columns)
            replicates = corpus_bleu(resampler.resampled_sums(sums))
            for key in BLEU_KEYS:
                drawn = replicates[:, int(key[-1]) - 1]
                figures[key + match] = Bootstrapped(values[key + match], sums, drawn)
    return {key: figures[key] for key in FIGURE_KEYS if key in figures}


def diversity(stage: str, answers: Sequence[str]) -> dict[str, float]:
    """Answers are alike if their actions are, whatever is said; in prose, if their words are.

    These describe just these answers, and shift with their number, so they get no interval.
    """
    read = actions.parse_actions if stage == "actions" else cider_tokens
    counts = Counter(tuple(read(answer)) for answer in answers)
    by_key = {
        "distinct_answers": 100 * len(counts) / len(answers),
        "commonest_share": 100 * max(counts.values()) / len(answers),
    }
    if stage != "actions":
        return by_key
    names = {name for listed in counts for name in listed}.difference(actions.NO_ACTION)
    return {"distinct_actions": len(names), **by_key}
