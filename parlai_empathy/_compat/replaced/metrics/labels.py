"""The figures of labels from counts, without their intervals."""

from collections import Counter
from collections.abc import Sequence

from parlai_empathy.core.intervals import Resampler
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.labels import Confusion, label_figures

LABEL_KEYS = ("accuracy", "f1_weighted", "f1_micro", "f1_macro", "out_of_set")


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
    if not (pairs := list(Counter(confusion).elements())):
        raise EmpathyError("there are no answers to score")
    gold, answers = zip(*pairs, strict=True)
    resampler = Resampler([""] * len(pairs))
    figures = label_figures(gold, answers, list(labels), resampler, micro_without)
    values = {key: figure.value for key, figure in figures.items()}
    return values | {"out_of_set": answers.count(None) / len(pairs)}
