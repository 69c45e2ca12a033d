"""The metric hooks of label tasks. They read an agent's message, so they fit any agent."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from parlai.core.metrics import Metric, SumMetric, normalize_answer

from parlai_empathy.metrics.labels import commonest_confusions, label_f1, label_scores


@dataclass(frozen=True)
class _Answers:
    """Scored only when read: ParlAI asks for a report after every validation batch."""

    counts: Counter[tuple[str, str | None]]
    labels: tuple[str, ...]
    micro_without: str | None

    @functools.cached_property
    def figures(self) -> dict[str, float]:
        own = {f"f1_{label}": label_f1(self.counts, label) for label in self.labels}
        return own | label_scores(self.counts, self.labels, self.micro_without)


class LabelMetric(Metric):
    """A figure over all answers at once. Adding two joins their counts, so it stays exact."""

    macro_average = True

    def __init__(self, key: str, answers: _Answers) -> None:
        self._key, self._answers = key, answers

    def __add__(self, other: "LabelMetric | None") -> "LabelMetric":
        if other is None:
            return self
        ours, theirs = self._answers, other._answers
        if (ours.labels, ours.micro_without) == (theirs.labels, theirs.micro_without):
            return LabelMetric(
                self._key, _Answers(ours.counts + theirs.counts, ours.labels, ours.micro_without)
            )
        # --aggregate-micro over several tasks.
        labels = tuple(dict.fromkeys(ours.labels + theirs.labels))
        return LabelMetric(self._key, _Answers(ours.counts + theirs.counts, labels, None))

    def value(self) -> float:
        return self._answers.figures[self._key]

    def confusions(self) -> dict[str, Metric]:
        return {
            f"confused_{gold}_as_{answer}".replace(" ", "_"): SumMetric(count)
            for gold, answer, count in commonest_confusions(self._answers.counts)
        }


def _spelling(text: str) -> str:
    """Like ParlAI's `accuracy`, it ignores case, punctuation and articles. The label A stays."""
    return str(normalize_answer(text)) or "".join(filter(str.isalnum, text.lower()))


class LabelScorer:
    """Shared by a teacher and its clones."""

    def __init__(self, labels: Sequence[str], micro_without: str | None = None) -> None:
        self._labels, self._micro_without = tuple(labels), micro_without
        self._by_spelling = {_spelling(label): label for label in labels}
        self.clear()

    def clear(self) -> None:
        self._counts: Counter[tuple[str, str | None]] = Counter()
        self._has_answers = False

    def label_of(self, answer: str | None) -> str | None:
        if answer is None or answer in self._labels:
            return answer
        spelling = _spelling(answer)
        return self._by_spelling.get(spelling) if spelling else None

    def add(self, gold: str, answer: str | None) -> str | None:
        """Count the answer and give its label. A missing one is wrong, unless all are missing."""
        self._has_answers |= answer is not None
        label = self.label_of(answer)
        self._counts[gold, label] += 1
        return label

    def metrics(self, keys: Sequence[str]) -> dict[str, LabelMetric]:
        if not self._has_answers:
            return {}
        answers = _Answers(self._counts.copy(), self._labels, self._micro_without)
        return {key: LabelMetric(key, answers) for key in keys}
