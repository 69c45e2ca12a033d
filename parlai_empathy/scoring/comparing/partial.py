"""Pair a score that some replies lack, such as those in another language."""

from collections.abc import Callable, Mapping, Sequence

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure
from parlai_empathy.scoring.answers import AnswerSet, Key

Scores = Mapping[Key, float]


def scores_in(answers: AnswerSet, name: str) -> Scores:
    return {key: e.metrics[name] for key, e in answers.examples.items() if name in e.metrics}


def paired_means(
    first: Scores,
    second: Scores,
    by_conversation: bool,
    resampler_of: Callable[[Sequence[Key]], Resampler],
) -> list[Figure]:
    """Give the two means over the replies, or conversations, that both have a score for.

    The list is empty if there are none.
    """

    def unit(key: Key) -> object:
        return key[0] if by_conversation else key

    if not (shared := set(map(unit, first)) & set(map(unit, second))):
        return []
    figures = []
    for scores in (first, second):
        keys = tuple(sorted(key for key in scores if unit(key) in shared))
        figures.append(mean_figure([scores[key] for key in keys], resampler_of(keys)))
    return figures
