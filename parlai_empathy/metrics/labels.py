"""Accuracy, F1 and confusions of a label task, and the accuracy of its top three and five."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from parlai_empathy.core.intervals import Bootstrapped, Figure, Fixed, Resampler, mean_figure
from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Record, any_reply
from parlai_empathy.core.settings import Settings

#: How F1 is taken, as it stands in signatures.
LABEL_SETTINGS = "macro-over:labels-seen|out-of-set:miss"
#: It opens the key of each of the commonest confusions.
CONFUSED = "confused_"

#: How often each gold label got each answer. None is an answer outside the label set.
Confusion = Mapping[tuple[str, str | None], int]

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ARTICLES = re.compile(r"\b(a|an|the)\b")


class LabelReader:
    """Like ParlAI's `accuracy`, it ignores case, punctuation and articles. The label A stays."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = set(labels)
        self._by_spelling = {_spelling(label): label for label in labels}

    def label_of(self, answer: str | None) -> str | None:
        """The label that the answer names; None for one outside the set."""
        if answer is None or answer in self._labels:
            return answer
        spelling = _spelling(answer)
        return self._by_spelling.get(spelling) if spelling else None


def _spelling(text: str) -> str:
    words = _ARTICLES.sub(" ", _PUNCTUATION.sub(" ", text.lower())).split()
    return " ".join(words) or "".join(filter(str.isalnum, text.lower()))


class LabelSettings(Settings):
    """The task gives these, or a run's signature does."""

    #: Where there are none, the gold labels stand in.
    labels: Sequence[str] = ()
    #: A label that the literature leaves out of micro F1.
    micro_without: str | None = None
    #: Those whose own F1 is reported. By default both of two labels, as in papers, or else none.
    single_labels: Sequence[str] = ()


class Labels(Metric):
    name = "labels"
    Settings = LabelSettings
    settings: LabelSettings

    def __init__(self, settings: Any = None, **keywords: Any) -> None:
        super().__init__(settings, **keywords)
        pair = self.settings.labels if len(self.settings.labels) == 2 else ()
        self._single_labels = self.settings.single_labels or pair
        self.columns = (
            Column("accuracy", "Accuracy (%)", scale=100, whole=1, ranks=True, direction=1),
            Column("f1_weighted", "Weighted F1", ranks=True, direction=1),
            Column("f1_micro", "Micro F1", direction=1),
            Column("f1_macro", "Macro F1", direction=1),
            *(
                minor_column(f"f1_{label}", f"F1 of {label}", direction=1)
                for label in self._single_labels
            ),
            minor_column("out_of_set", "Outside the set (%)", scale=100, direction=-1),
        )

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        """A missing answer is a wrong one, unless all are missing."""
        if not any_reply(records):
            return {}
        gold = [record.references[0] for record in records]
        labels = self.settings.labels or sorted(set(gold))
        reader = LabelReader(labels)
        predicted = [reader.label_of(record.answer.text) for record in records]
        figures = label_figures(gold, predicted, labels, resampler, self.settings.micro_without)
        confusion = Counter(zip(gold, predicted, strict=True))
        for label in self._single_labels:
            figures[f"f1_{label}"] = Fixed(label_f1(confusion, label))
        figures["out_of_set"] = Fixed(predicted.count(None) / len(records))
        for label, answer, count in commonest_confusions(confusion):
            figures[f"{CONFUSED}{label}_as_{answer}".replace(" ", "_")] = Fixed(count)
        return figures

    def signature(self) -> dict[str, Any]:
        return {
            "labels": list(self.settings.labels),
            "micro_without": self.settings.micro_without,
            "metrics": LABEL_SETTINGS,
        }


class TopLabels(Metric):
    """Whether the gold label is among the best of those that the model ranked."""

    name = "top_labels"
    needs_model = True
    Settings = LabelSettings

    def __init__(self, settings: Any = None, **keywords: Any) -> None:
        super().__init__(settings, **keywords)
        self._reader = LabelReader(self.settings.labels)
        self._cutoffs = [cutoff for cutoff in (3, 5) if cutoff < len(self.settings.labels)]
        self.columns = [
            minor_column(
                f"top_{cutoff}_accuracy",
                f"Top-{cutoff} accuracy (%)",
                scale=100,
                whole=1,
                direction=1,
            )
            for cutoff in self._cutoffs
        ]

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        return [self._score(record) for record in records]

    def _score(self, record: Record) -> dict[str, float]:
        ranked = list(dict.fromkeys(map(self._reader.label_of, record.answer.ranking)))
        if len(ranked) < max(self._cutoffs, default=0):
            return {}
        gold = record.references[0]
        return {f"top_{cutoff}_accuracy": gold in ranked[:cutoff] for cutoff in self._cutoffs}

    def signature(self) -> dict[str, Any]:
        return {}


def label_figures(
    gold: Sequence[str],
    predicted: Sequence[str | None],
    labels: Sequence[str],
    resampler: Resampler,
    micro_without: str | None = None,
) -> dict[str, Figure]:
    """Accuracy from 0 to 1, and F1 from 0 to 100.

    F1 is scikit-learn's `f1_score(labels=...)` over those of `labels` that occur, as gold or
    as an answer. An answer outside the set is thus a miss for its gold label, and no class.
    """
    classes = np.array(labels, dtype=object)
    is_gold = np.array(gold, dtype=object)[:, None] == classes
    is_said = np.array(predicted, dtype=object)[:, None] == classes
    sums = resampler.by_conversation(np.hstack([is_gold & is_said, is_gold, is_said]))
    # Row 0 is the whole sample, and each further row a resample.
    rows = np.vstack([sums.sum(axis=0), resampler.resampled_sums(sums)])
    right, support, said = np.split(rows, 3, axis=1)
    either, kept = support + said, [label != micro_without for label in labels]
    f1 = 200 * right / np.maximum(either, 1)
    averages = {
        "f1_weighted": (f1 * support).sum(axis=1) / np.maximum(support.sum(axis=1), 1),
        "f1_micro": 200 * right[:, kept].sum(axis=1) / np.maximum(either[:, kept].sum(axis=1), 1),
        "f1_macro": f1.sum(axis=1) / np.maximum((either > 0).sum(axis=1), 1),
    }
    hits = [float(label == answer) for label, answer in zip(gold, predicted, strict=True)]
    return {"accuracy": mean_figure(hits, resampler, whole=1)} | {
        key: Bootstrapped(float(row[0]), sums, row[1:]) for key, row in averages.items()
    }


def label_f1(confusion: Confusion, label: str) -> float:
    """The F1 of one label, from 0 to 100."""
    as_gold = sum(n for (gold, _), n in confusion.items() if gold == label)
    as_answer = sum(n for (_, answer), n in confusion.items() if answer == label)
    hits = confusion.get((label, label), 0)
    return 200 * hits / (as_gold + as_answer) if hits else 0.0


def commonest_confusions(confusion: Confusion, count: int = 5) -> list[tuple[str, str, int]]:
    """(gold, answer, how often), among answers inside the set. Ties go by the alphabet."""
    wrong = [
        (label, answer, n)
        for (label, answer), n in confusion.items()
        if answer is not None and answer != label
    ]
    return sorted(wrong, key=lambda entry: (-entry[2], entry[:2]))[:count]
