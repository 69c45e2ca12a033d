"""Which differences between runs are more than chance."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from parlai_empathy import progress
from parlai_empathy.core.display import Grid, cell_text, p_text, to_text
from parlai_empathy.core.intervals import (
    ALPHA,
    RESAMPLES,
    Estimate,
    Figure,
    Fixed,
    Resampler,
    holm,
    paired_test,
)
from parlai_empathy.core.metric import Column
from parlai_empathy.core.review import SafetyReview
from parlai_empathy.core.runs import Run, llm_trouble_note
from parlai_empathy.errors import EmpathyError, counted, import_extra, printable
from parlai_empathy.metrics.meteor import Meteor
from parlai_empathy.metrics.supplied import EMOTION_KEY, PPL_FIELD, PPL_KEY, ppl_advice
from parlai_empathy.scoring.answers import AnswerSet, Key, current_signature, outdated_note
from parlai_empathy.scoring.comparing.comparability import (
    fairness_note,
    hold_own_conversations,
    keys_apart,
    on_shared_examples,
    refuse_conflicts,
    shared_conversations_note,
    voided_keys,
)
from parlai_empathy.scoring.comparing.logs import LogCheck, check_logs
from parlai_empathy.scoring.comparing.named_runs import NamedRun, Runs, named_runs
from parlai_empathy.scoring.comparing.partial import paired_means, scores_in

_FRAME_COLUMNS = (
    *("metric", "first", "second", "first_value", "second_value"),
    *("difference", "low", "high", "p_value", "p_corrected", "significant"),
)


@dataclass(frozen=True)
class Difference:
    metric: str
    first: str
    second: str
    #: `first` less `second`. The interval is for this difference alone.
    difference: Estimate
    p_value: float
    #: By Holm's method, over all the differences of the comparison.
    p_corrected: float
    #: The conversations in which the two runs differ.
    differing: int = 0
    #: What was tested: the conversations, and the two figures on them. Where some replies lack
    #: the score, these are of what both runs have a score for.
    conversations: int = 0
    values: tuple[float, ...] = ()

    @property
    def significant(self) -> bool:
        return self.p_corrected < ALPHA


@dataclass(frozen=True)
class Comparison:
    #: By run, then by metric, on the shared examples.
    figures: Mapping[str, Mapping[str, Estimate]]
    differences: Sequence[Difference]
    examples: int
    conversations: int
    notes: Sequence[str]
    columns: Mapping[str, Column] = field(default_factory=dict, repr=False)
    #: By run, on all its examples, if the task is a test of safety.
    reviews: Mapping[str, SafetyReview] = field(default_factory=dict, repr=False)
    #: What the task calls its conversations.
    unit: str = "conversation"

    def to_frame(self) -> Any:
        """Give a DataFrame with a row for each figure and pair of runs."""
        rows = [
            (
                *(d.metric, d.first, d.second, *d.values),
                *(d.difference.value, d.difference.low, d.difference.high),
                *(d.p_value, d.p_corrected, d.significant),
            )
            for d in self.differences
        ]
        return import_extra("pandas", "pandas").DataFrame(rows, columns=_FRAME_COLUMNS)

    def __str__(self) -> str:
        rows = []
        for d in self.differences:
            places = self.columns.get(d.metric, Column(d.metric, d.metric)).places
            values = [f"{value:.{places}f}" for value in d.values]
            tests = [p_text(d.p_value), p_text(d.p_corrected), "yes" if d.significant else "no"]
            gap = cell_text(d.difference, places)
            rows.append([d.metric, d.first, d.second, *values, gap, *tests])
        columns = ["metric", "A", "B", "A's", "B's", "A - B [95%]", "p", "p (Holm)", "significant"]
        title = (
            f"{counted(self.examples, 'shared example')} in "
            f"{counted(self.conversations, 'conversation')}"
        )
        note = "Paired by conversation. Holm's correction is for the whole table."
        return "\n".join([to_text(Grid(title, columns, rows, note)), *map(printable, self.notes)])


def compare(
    runs: Runs,
    *,
    metrics: Sequence[str] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Comparison:
    """Test every pair of runs on the examples that all of them have.

    `runs` are saved runs or results, in a list or in a dict by name.
    """
    return compare_named(named_runs(runs), metrics, resamples, seed)


def compare_named(
    named: Sequence[NamedRun], metrics: Sequence[str] | None, resamples: int, seed: int
) -> Comparison:
    if len(named) < 2:
        raise EmpathyError("a comparison needs two or more runs")
    metrics = [metrics] if isinstance(metrics, str) else metrics
    saved_metrics = [metric for given in named for metric in given.run.saved_metrics]
    signatures = [(given.place, current_signature(given.run)) for given in named]
    refuse_conflicts(signatures, metrics, saved_metrics)
    systems, testable = [], []
    notes: list[str] = []
    for given in progress.track(named, "Checking the logs", unit="runs"):
        answers = AnswerSet.of_run(given.run, given.name)
        check = check_logs(given.run, answers)
        systems.append(answers)
        testable.append(_testable_keys(answers, check))
        notes += _log_notes(given.run, answers, check)
    if any(voided_keys(system.signature, system.columns.values()) for system in systems):
        notes.append("gold_on_offer is true, so BLEU, ROUGE and Dist are not comparable.")
    keys = _chosen_keys(metrics, set.intersection(*testable), systems[0].columns, notes)
    notes += [llm_trouble_note(given.run, given.name) for given in named]
    if not metrics:
        # Few systems supply these, so one that does not must not keep the others from a test.
        keys += [key for key in (EMOTION_KEY, PPL_KEY) if sum(key in of for of in testable) > 1]
    barred = {
        (system.name, key)
        for system, of_system in zip(systems, testable, strict=True)
        for key in keys
        if key not in of_system
    }
    return compare_answers(systems, keys, resamples, seed, notes, barred)


def _testable_keys(answers: AnswerSet, check: LogCheck) -> set[str]:
    columns = answers.columns.values()
    left_out = {column.key for column in columns if column.is_baseline}
    left_out |= voided_keys(answers.signature, columns)
    # A part of the examples cannot give the figures of all, so only whole logs are held to them.
    if check.is_whole:
        left_out.update(check.disagreeing)
    return check.figures.keys() - left_out


def _log_notes(run: Run, answers: AnswerSet, check: LogCheck) -> Iterator[str]:
    name = answers.name
    if outdated := outdated_note(run):
        yield f"{outdated} The figures here are from scoring it again."
    elif answers.task_type.has_older_metrics(run.signature):
        yield f"{name}: follows older metrics; empathy score gives it today's."
    if not check.is_whole:
        logged, evaluated = len(answers.examples), run.signature["examples"]
        yield f"{name}: its logs hold {logged:,} of its {evaluated} examples."
    elif check.disagreeing:
        yield f"{name}: its logs do not give the saved {' '.join(check.disagreeing)}; left out."
    needing_code = [
        column.key
        for metric in run.saved_metrics
        for column in metric.columns
        if column.key in run.intervals and column.key not in check.figures
    ]
    if needing_code:
        yield f"{name}: {' '.join(needing_code)} is no mean of logged scores, so it is not tested."


def _chosen_keys(
    asked: Sequence[str] | None,
    testable: set[str],
    columns: Mapping[str, Column],
    notes: Sequence[str],
) -> list[str]:
    """The figures to test: those asked for, or else those that their columns say to."""
    usual = [key for key, column in columns.items() if column.is_tested and key in testable]
    keys = list(dict.fromkeys(asked or usual))
    if keys and testable.issuperset(keys):
        return keys
    cause = f"--metrics {min(set(keys) - testable)}: not" if keys else "no figure is"
    choice = f"; choose from {' '.join(sorted(testable))}" if testable else ""
    message = f"{cause} in the logs of all these runs with an interval{choice}."
    raise EmpathyError(" ".join([message, *notes]))


def compare_answers(
    systems: Sequence[AnswerSet],
    keys: Sequence[str],
    resamples: int = RESAMPLES,
    seed: int = 0,
    notes: Sequence[str] = (),
    barred: Collection[tuple[str, str]] = (),
) -> Comparison:
    """Test `keys` for each pair of the systems and their task's baseline.

    `barred` names (system, key) pairs not to test.
    """
    shared = on_shared_examples(systems)
    notes = [*notes, *_shared_notes(systems, shared)]
    # Each run logs the baseline's scores beside its own, so take those of the fullest.
    fullest = max(shared, key=lambda system: len(system.records[0].scores))
    if baseline := fullest.baseline():
        shared.append(baseline)
    resampler = shared[0].resampler(resamples, seed)

    def resampler_of(system: AnswerSet) -> Resampler:
        # The same conversations and seed give the same draws, whatever turns each one has.
        is_alike = list(system.examples) == list(shared[0].examples)
        return resampler if is_alike else system.resampler(resamples, seed)

    figures = {
        system.name: _own_figures(system, resampler_of(system))
        for system in progress.track(shared, "Comparing", unit="runs")
    }

    def is_testable(name: str, key: str) -> bool:
        figure = figures[name].get(key)
        return figure is not None and not isinstance(figure, Fixed) and (name, key) not in barred

    @functools.lru_cache(maxsize=8)
    def resampler_over(scored: Sequence[Key]) -> Resampler:
        return Resampler([key[0] for key in scored], resamples, seed)

    by_conversation = hold_own_conversations(shared)

    def paired(key: str, *both: AnswerSet) -> list[Figure]:
        if not any(_lacks_scores(system, key) for system in both):
            return [figures[system.name][key] for system in both]
        first, second = (scores_in(system, key) for system in both)
        return paired_means(first, second, by_conversation, resampler_over)

    tests = [
        _difference(key, first.name, second.name, *pair)
        for key in keys
        for first, second in combinations(shared, 2)
        if is_testable(first.name, key) and is_testable(second.name, key)
        if key not in keys_apart(first, second)
        if (pair := paired(key, first, second))
    ]
    corrected = holm([test.p_value for test in tests])
    if partial := dict.fromkeys(t.metric for t in tests if t.conversations < resampler.size):
        notes.append(f"Tested only where both runs have a score: {' '.join(partial)}.")
    return Comparison(
        figures={
            name: {key: figure.estimate() for key, figure in of_system.items()}
            for name, of_system in figures.items()
        },
        differences=[replace(t, p_corrected=p) for t, p in zip(tests, corrected, strict=True)],
        examples=len(set.intersection(*(set(system.examples) for system in shared))),
        conversations=resampler.size,
        notes=list(dict.fromkeys(filter(None, notes))),
        columns={key: column for system in shared for key, column in system.columns.items()},
        reviews={
            system.name: review
            for system in systems
            if (review := system.task_type.review_safety(system.signature, system.records))
        },
        unit=systems[0].task_type.cluster_name,
    )


def _lacks_scores(system: AnswerSet, key: str) -> bool:
    """Whether it is a measure of the profile that some of the replies were not scored on."""
    is_of_profile = bool(system.columns[key].human_key)
    return is_of_profile and 0 < len(scores_in(system, key)) < len(system.examples)


def _difference(key: str, first: str, second: str, a: Figure, b: Figure) -> Difference:
    gap, p_value = paired_test(a, b)
    extent = differing_conversations(a, b), a.conversations
    return Difference(key, first, second, gap, p_value, p_value, *extent, (a.value, b.value))


def differing_conversations(first: Figure, second: Figure) -> int:
    return int((~np.isclose(first.footprint, second.footprint, 0, 1e-9)).any(axis=1).sum())


def _own_figures(system: AnswerSet, resampler: Resampler) -> dict[str, Figure]:
    of_baseline = {key for key, column in system.columns.items() if column.is_baseline}
    return {key: f for key, f in system.figures(resampler).items() if key not in of_baseline}


def _shared_notes(systems: Sequence[AnswerSet], shared: Sequence[AnswerSet]) -> Iterator[str]:
    task_type = systems[0].task_type
    for system in shared:
        if description := task_type.describe(system.signature, system.records):
            yield f"{system.name}: {description}"
    yield fairness_note(systems)
    for whole, cut_to_shared in zip(systems, shared, strict=True):
        if scores_in(whole, Meteor.name) and not scores_in(cut_to_shared, Meteor.name):
            yield (
                f"{whole.name}: meteor is left out. Another run spells the references otherwise, "
                "and scoring them again needs WordNet."
            )
    for first, second in combinations(systems, 2):
        for name in dict.fromkeys(keys_apart(first, second).values()):
            yield (
                f"{first.name} and {second.name} differ in {name}, so the figures that rest on "
                "it are not tested between them."
            )
            if name == PPL_FIELD:
                yield f"For {PPL_KEY}: {ppl_advice(first.signature, second.signature)}."
    count = len(shared[0].examples)
    if hold_own_conversations(systems):
        sizes = ", ".join(f"{system.name} {len(system.examples):,}" for system in shared)
        yield f"Each run held its own conversations, and all their replies count: {sizes}."
        yield shared_conversations_note({s.name: {key[0] for key in s.examples} for s in systems})
    elif cut := [f"{s.name} has {len(s.examples):,}" for s in systems if len(s.examples) > count]:
        yield (
            f"Only the {counted(count, 'shared example counts', 'shared examples count')}; "
            f"{', '.join(cut)}."
        )
    yield from task_type.caveats(systems[0].signature)
