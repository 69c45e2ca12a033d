"""Our metrics' figures as ParlAI's metrics, which add up exactly across batches and workers."""

import functools
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from parlai.core import metrics as parlai_metrics
from parlai.core.metrics import AverageMetric, SumMetric

from parlai_empathy.core.intervals import MIN_RESAMPLES, Figure, Resampler
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.samples import Record


class LazyFigures:
    """One metric's, computed only when read: ParlAI asks for a report after every batch."""

    def __init__(self, metric: Metric, records: list[Record]) -> None:
        self.metric = metric
        self._growing, self.count = records, len(records)

    @property
    def records(self) -> list[Record]:
        return self._growing[: self.count]

    @functools.cached_property
    def by_key(self) -> dict[str, Figure]:
        records = self.records
        # Only the values are read, and they do not depend on the resamples.
        resampler = Resampler([record.sample.cluster for record in records], MIN_RESAMPLES)
        return self.metric.figures(records, resampler)


class FigureMetric(parlai_metrics.Metric):
    """One figure over all records at once. Adding two joins their records."""

    macro_average = True

    def __init__(self, key: str, figures: LazyFigures) -> None:
        self._key, self._figures = key, figures

    @property
    def metric(self) -> Metric:
        return self._figures.metric

    @property
    def records(self) -> list[Record]:
        return self._figures.records

    def covers(self, examples: int) -> bool:
        return self._figures.count >= examples

    def means_the_same(self, other: Any, is_pooled: bool) -> bool:
        """Whether two tasks' figures may be averaged or, if `is_pooled`, their records joined."""
        # Two metrics may share a key, as the robot's ROUGE-L and that of replies do.
        if type(self.metric) is not type(other.metric):
            return False
        ours, theirs = self.metric.settings, other.metric.settings
        if not is_pooled:
            return bool(ours.flag_values() == theirs.flag_values())
        return all(_is_same(getattr(ours, name), getattr(theirs, name)) for name in ours.names())

    def __add__(self, other: "FigureMetric | None") -> "FigureMetric":
        if other is None:
            return self
        return type(self)(self._key, LazyFigures(self.metric, self.records + other.records))

    def value(self) -> float:
        figure = self._figures.by_key.get(self._key)
        return figure.value if figure else math.nan


def _is_same(first: Any, second: Any) -> bool:
    """The order of a setting's members, such as labels, does not matter."""
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return set(first) == set(second)
    return bool(first == second)


class Ledger:
    """The records of one pass over a task. A teacher and its clones share it."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self._metrics = metrics
        self._start()

    def _start(self) -> None:
        self.scored: list[Record] = []
        self.skipped: list[Record] = []
        self._is_closed = False
        self._counts: Counter[str] = Counter()
        # Which figures exist depends only on which kinds of record there are, so one of each
        # kind answers that after every batch, at no cost that grows with the pass.
        self._kinds: dict[Hashable, Record] = {}
        self._keys: list[list[str]] = [[] for _ in self._metrics]

    def close(self) -> None:
        """End the pass. Its records stay until the next: ParlAI resets before a run is signed."""
        self._is_closed = True

    def add(self, record: Record) -> None:
        if self._is_closed:
            self._start()
        if record.answer.is_skipped:
            self.skipped.append(record)
            return
        self.scored.append(record)
        self._counts.update(filter(is_count, record.scores))
        if (kind := (frozenset(record.scores), record.answer.text is None)) not in self._kinds:
            self._kinds[kind] = record
            self._keys = [self._keys_of(metric) for metric in self._metrics]

    def _keys_of(self, metric: Metric) -> list[str]:
        figures = LazyFigures(metric, list(self._kinds.values())).by_key
        return [column.key for column in metric.columns if column.key in figures]

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = {}
        for metric, keys in zip(self._metrics, () if self._is_closed else self._keys, strict=False):
            figures = LazyFigures(metric, self.scored)
            for key in keys:
                is_counted = key in self._counts
                report[key] = (
                    SumMetric(self._counts[key]) if is_counted else FigureMetric(key, figures)
                )
        return report


def is_count(key: str) -> bool:
    """ParlAI's convention: a key that ends so counts examples."""
    return key.endswith("_exs")


def logged_scores(record: Record) -> dict[str, Any]:
    """The record's own scores, as a message's metrics."""
    return {
        key: SumMetric(int(score)) if is_count(key) else AverageMetric(score)
        for key, score in record.scores.items()
    }


def drop_partial(report: dict[str, Any]) -> None:
    """From the sum of several workers' reports, drop each figure that one of them lacked."""
    examples = int(report.get("exs", 0))
    for key, metric in list(report.items()):
        if isinstance(metric, FigureMetric) and not metric.covers(examples):
            del report[key]
