"""Accuracy, F1 and confusions, from counts of (gold label, answer)."""

from collections import Counter
from collections.abc import Mapping, Sequence

from parlai_empathy.errors import EmpathyError

LABEL_KEYS = ("accuracy", "f1_weighted", "f1_micro", "f1_macro", "out_of_set")
#: How F1 is taken, as it stands in signatures.
LABEL_SETTINGS = "macro-over:labels-seen|out-of-set:miss"

#: How often each gold label got each answer. None is an answer outside the label set.
Confusion = Mapping[tuple[str, str | None], int]


def count_answers(
    gold: Sequence[str], answers: Sequence[str | None], labels: Sequence[str]
) -> Counter[tuple[str, str | None]]:
    if len(gold) != len(answers):
        raise EmpathyError(f"{len(answers):,} answers for {len(gold):,} gold labels")
    if unknown := set(gold).difference(labels):
        raise EmpathyError(f"the gold label {min(unknown)!r} is not in the label set")
    return Counter(zip(gold, (a if a in labels else None for a in answers), strict=True))


def label_scores(
    confusion: Confusion, labels: Sequence[str], micro_without: str | None = None
) -> dict[str, float]:
    """The figures of LABEL_KEYS: F1 from 0 to 100, the others from 0 to 1.

    F1 is scikit-learn's `f1_score(labels=...)` over those of `labels` that occur, as gold or
    as an answer. An answer outside the set is thus a miss for its gold label, and no class.
    """
    if not (total := sum(confusion.values())):
        raise EmpathyError("there are no answers to score")
    tallies = {label: row for label in labels if any(row := _tally(confusion, label))}
    rows = list(tallies.values())
    kept = [row for label, row in tallies.items() if label != micro_without]
    return {
        "accuracy": sum(n for (label, answer), n in confusion.items() if label == answer) / total,
        "f1_weighted": sum(_f1(*row) * row[1] for row in rows) / total,
        "f1_micro": _f1(*(sum(row[column] for row in kept) for column in range(3))),
        "f1_macro": sum(_f1(*row) for row in rows) / len(rows),
        "out_of_set": sum(n for (_, answer), n in confusion.items() if answer is None) / total,
    }


def label_f1(confusion: Confusion, label: str) -> float:
    return _f1(*_tally(confusion, label))


def commonest_confusions(confusion: Confusion, count: int = 5) -> list[tuple[str, str, int]]:
    """(gold, answer, how often), among answers inside the set. Ties go by the alphabet."""
    wrong = [
        (label, answer, n)
        for (label, answer), n in confusion.items()
        if answer is not None and answer != label
    ]
    return sorted(wrong, key=lambda entry: (-entry[2], entry[:2]))[:count]


def _tally(confusion: Confusion, label: str) -> tuple[int, int, int]:
    """How often the label was rightly given, was gold, and was given."""
    return (
        confusion.get((label, label), 0),
        sum(n for (gold, _), n in confusion.items() if gold == label),
        sum(n for (_, answer), n in confusion.items() if answer == label),
    )


def _f1(hits: int, gold: int, given: int) -> float:
    return 200 * hits / (gold + given) if hits else 0.0
