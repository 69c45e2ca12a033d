"""The figures and paired tests of runs that one version of the profile scored."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from parlai_empathy.core.display import scaled
from parlai_empathy.core.intervals import (
    ALPHA,
    Estimate,
    Resampler,
    holm,
    paired_test,
    pooled_figure,
)
from parlai_empathy.core.metric import Column, columns_of
from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.core.samples import USER
from parlai_empathy.report.groups import Entry
from parlai_empathy.report.profile.columns import count_left_out, profile_metrics
from parlai_empathy.scoring.answers import AnswerSet, Key
from parlai_empathy.scoring.comparing.comparability import (
    hold_own_conversations,
    on_shared_examples,
)
from parlai_empathy.scoring.comparing.partial import Scores, paired_means, scores_in

#: The replies of a conversation, by their place in it. The last stands for all the rest.
TURNS = ("1st", "2nd", "3rd", "4th", "Later")


@dataclass(frozen=True)
class Contrast:
    """`first` less `second` on one measure. `second` is None for the gold replies."""

    column: Column
    first: str
    second: str | None
    difference: Estimate
    p_corrected: float
    #: The two figures, on what both have a score for.
    values: tuple[float | None, float | None] = (None, None)

    @property
    def is_significant(self) -> bool:
        return self.p_corrected < ALPHA

    @property
    def outcome(self) -> str:
        if not self.is_significant:
            return "undecided"
        return "more" if self.difference.value > 0 else "less"


class Profile:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        metrics = [metric for entry in entries for metric in profile_metrics(entry.run)]
        #: The columns of each of the profile's metrics.
        self.parts = [metric.columns for metric in metrics]
        self.columns = columns_of(metrics)
        #: Those that any run has a figure for, the behaviours first.
        self.measures = [
            column
            for key, column in self.columns.items()
            if column.human_key and any(key in entry.figures for entry in entries)
        ]
        self.measures.sort(key=lambda column: not column.evidence_key)
        logged = [entry.answers for entry in entries if entry.answers]
        self.has_own_conversations = bool(logged) and hold_own_conversations(logged)
        self.is_paired = bool(logged) and bool(set.intersection(*(set(a.examples) for a in logged)))
        if self.is_paired:
            # Only the choice of examples is taken: respelling references would drop their scores.
            shared = on_shared_examples(logged)
            logged = [whole.subset(cut.examples) for whole, cut in zip(logged, shared, strict=True)]
        #: By name, the runs that have logs; on the examples that they share, if there are any.
        self.systems = {answers.name: answers for answers in logged}
        # Drawing is the slow part, and most figures are over the same examples.
        self._resampler = functools.lru_cache(maxsize=8)(_resampler)

    def figure(self, entry: Entry, column: Column) -> Estimate | None:
        if answers := self.systems.get(entry.name):
            return self._mean(column, answers, scores_in(answers, column.key))
        saved = entry.figures.get(column.key)
        return scaled(saved, column.scale) if saved else None

    def gold_figure(self, column: Column) -> Estimate | None:
        """Give the gold replies' figure.

        None where there are no gold replies, or the runs do not answer the same ones.
        """
        if self.is_paired:
            return self._mean(column, next(iter(self.systems.values())), self._gold(column))
        key = column.human_key
        saved = [entry.figures[key] for entry in self.entries if key in entry.figures]
        is_one = len({figure.value for figure in saved}) == 1
        return scaled(saved[0], column.scale) if is_one else None

    def _gold(self, column: Column) -> Scores:
        """A run has no score for the gold reply beside one that it left out. Another run may."""
        return {
            key: score
            for answers in reversed(self.systems.values())
            for key, score in scores_in(answers, column.human_key).items()
        }

    def _mean(self, column: Column, answers: AnswerSet, scores: Scores) -> Estimate | None:
        rows = [(scores.get(key, 0), key in scores) for key in answers.examples]
        resampler = self._resampler(tuple(answers.examples))
        figure = pooled_figure(rows, lambda mean: mean, resampler, column.whole)
        return scaled(figure.estimate(), column.scale) if figure else None

    def by_turn(self, column: Column) -> dict[str, list[Estimate | None]]:
        """By run, a figure for each of TURNS. It is empty if no conversation has a second reply."""
        by_run = {}
        for name, answers in self.systems.items():
            turns: list[dict[Key, float]] = [{} for _ in TURNS]
            for key, score in scores_in(answers, column.key).items():
                turns[min(_reply_number(answers.examples[key]), len(TURNS)) - 1][key] = score
            if any(turns[1:]):
                by_run[name] = [self._mean(column, answers, scores) for scores in turns]
        return by_run

    def scored_conversations(self, answers: AnswerSet) -> int:
        return len({key[0] for column in self.measures for key in scores_in(answers, column.key)})

    def left_out(self, answers: AnswerSet) -> int:
        return count_left_out(answers.examples.values(), answers.columns.values())

    @cached_property
    def against_gold(self) -> list[Contrast]:
        return self._contrasts([(name, None) for name in self.systems])

    @cached_property
    def between_runs(self) -> list[Contrast]:
        return self._contrasts(list(itertools.combinations(self.systems, 2)))

    def _contrasts(self, pairs: Sequence[tuple[str, str | None]]) -> list[Contrast]:
        """Test the pairs on every measure, as one family."""
        if not self.is_paired:
            return []
        tests: list[Contrast] = []
        for column in self.measures:
            scores: dict[str | None, Scores] = {None: self._gold(column)}
            scores |= {name: scores_in(a, column.key) for name, a in self.systems.items()}
            for first, second in pairs:
                # Pair what both have scored: replies, or conversations if each went its own way.
                both = scores[first], scores[second]
                if means := paired_means(*both, self.has_own_conversations, self._resampler):
                    difference, p_value = paired_test(*means)
                    gap = scaled(difference, column.scale)
                    values = means[0].value * column.scale, means[1].value * column.scale
                    tests.append(Contrast(column, first, second, gap, p_value, values))
        corrected = holm([test.p_corrected for test in tests])
        return [replace(test, p_corrected=p) for test, p in zip(tests, corrected, strict=True)]


def _resampler(keys: Sequence[Key]) -> Resampler:
    return Resampler([conversation for conversation, _, _ in keys])


def _reply_number(example: LoggedReply) -> int:
    """From 1. Tasks number their turns in their own ways, so the speaker's turns are counted."""
    roles = (turn.role for turn in example.record.sample.prompt.turns)
    return max(1, sum(role == USER for role, _ in itertools.groupby(roles)))
