"""A metric: its columns, its scores for each record, and its figures over all of them."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure, pooled_figure
from parlai_empathy.core.samples import Record, any_reply
from parlai_empathy.core.settings import Configured, Settings
from parlai_empathy.errors import EmpathyError


@dataclass(frozen=True)
class Column:
    #: The figure's name in a run's report, and for `--metrics`.
    key: str
    heading: str
    #: A report multiplies the figure by this: 100 for a share from 0 to 1.
    scale: float = 1
    #: If each record's score is either 0 or one other value, that value. It keeps the interval
    #: from having no width when all records agree.
    whole: float | None = None
    #: Fields of a signature that bear on this figure and not on all. Runs that differ in one
    #: can still be compared on their other figures.
    barred_by: Sequence[str] = ()
    #: Whether leaderboards and the short table show it.
    is_shown: bool = True
    #: Whether a comparison tests it unless told otherwise. Each test more costs the rest power.
    is_tested: bool = True
    #: Whether a report tests it too.
    is_headline: bool = True
    #: Whether more is better and runs may be ranked on it. The first such column ranks them.
    ranks: bool = False
    #: Whether it is the figure of the task's baseline, which a comparison has as a system.
    is_baseline: bool = False
    #: Whether a breakdown by group has it beside the headline figures.
    in_breakdown: bool = False
    #: What a leaderboard must say wherever it shows the figure.
    note: str = ""
    #: 1 if more is better, and -1 if less is. With 0 it only describes, unless it `ranks`.
    direction: int = 0
    #: Whether some records may lack the score. The figure is then the mean over the others.
    is_partial: bool = False
    #: In a profile: the key of the same figure for the gold replies; the key of the score that
    #: numbers the reply's sentence behind this one, from 1; and how well it agrees with people.
    human_key: str = ""
    evidence_key: str = ""
    agreement: str = ""

    @property
    def better_sign(self) -> int:
        """The `direction`, which is 1 for a column that `ranks` and states none."""
        return self.direction or int(self.ranks)

    @property
    def places(self) -> int:
        """The decimals that the unscaled figure is printed with."""
        return 4 if self.scale == 100 else 2


def minor_column(key: str, heading: str, **fields: Any) -> Column:
    """A column that is saved with a run, but neither shown nor tested unless `fields` say so."""
    flags: dict[str, Any] = {"is_shown": False, "is_tested": False, "is_headline": False}
    return Column(key, heading, **(flags | fields))


class Metric(Configured):
    """A subclass gives `columns` and `score`. Each column's figure is then the mean score."""

    columns: Sequence[Column] = ()
    #: Raise it with any change that can change a figure.
    version: ClassVar[int] = 1
    #: Whether `score` needs more of an answer than its text, such as its ranking. Scoring a file
    #: then keeps the scores that its logs have, and makes none.
    needs_model: ClassVar[bool] = False
    #: Whether `score` may be given several records at once, to save time. Batches differ from
    #: command to command, so by default it gets one: a score then cannot depend on the others.
    takes_batches: ClassVar[bool] = False

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        """Learn what `score` needs of the whole split, from each sample's references."""

    def score(self, records: Sequence[Record]) -> Sequence[Mapping[str, float]]:
        """Score each record, by column key."""
        return [{} for _ in records]

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        """Turn the records into figures. A column that any record lacks has none, unless partial.

        The records may come from a run's logs, which keep turns, replies, references and scores.
        """
        if not self.needs_model and not any_reply(records):
            return {}  # The model only ranked, as ours do while they train.
        figures = {column.key: _mean_score(column, records, resampler) for column in self.columns}
        return {key: figure for key, figure in figures.items() if figure}

    def notes(self, records: Sequence[Record]) -> list[str]:
        """Say what a reader of the figures must know, such as why one is missing."""
        if self.signature_field not in self.signature() or not self.has_plain_means:
            return []
        if not self.needs_model and not any_reply(records):
            return [f"{self.name} is left out: the model wrote no replies."]
        keys = [column.key for column in self.columns if not column.is_partial]
        lacking = {key: sum(key not in record.scores for record in records) for key in keys}
        return [
            f"{key} is left out: {self.name} gave {count:,} of {len(records):,} records "
            "no such score."
            for key, count in lacking.items()
            if count
        ]

    @property
    def has_plain_means(self) -> bool:
        return type(self).figures is Metric.figures

    @property
    def signature_field(self) -> str:
        return f"metric_{self.name}"

    def signature(self) -> dict[str, Any]:
        """The fields that it adds to a run's signature."""
        settings = {"version": self.version, **self.settings.beyond(Settings)}
        return {self.signature_field: "|".join(f"{k}:{v}" for k, v in settings.items())}


class SavedMetric(Metric):
    """Stands for another package's metric in a saved run, so that reading it needs no code."""

    name = "saved"

    def __init__(self, columns: Sequence[Column], mean_keys: Sequence[str]) -> None:
        """`mean_keys` are the columns whose figure is the mean of the logged scores."""
        super().__init__()
        self.columns, self.mean_keys = columns, mean_keys

    @classmethod
    def of(cls, metric: Metric) -> "SavedMetric":
        """What a run keeps of the metric. The last of each column's bars is the metric's field."""
        columns = [
            replace(column, barred_by=(*column.barred_by, metric.signature_field))
            for column in metric.columns
        ]
        return cls(columns, [column.key for column in columns if metric.has_plain_means])

    @property
    def signature_field(self) -> str:
        bars = [field for column in self.columns for field in column.barred_by]
        return bars[-1] if bars else ""

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        figures = super().figures(records, resampler)
        return {key: figure for key, figure in figures.items() if key in self.mean_keys}


def metrics_to_save(metrics: Iterable[Metric], signature: Mapping[str, Any]) -> list[SavedMetric]:
    """Stand-ins for those that signed under their own name: a reader may lack their code."""
    return [SavedMetric.of(metric) for metric in metrics if metric.signature_field in signature]


def scores_of(records: Sequence[Record], key: str) -> list[float]:
    """Each record's score; or none, if any record lacks it."""
    scores: list[Any] = [record.scores.get(key) for record in records]
    return scores if all(isinstance(score, numbers.Real) for score in scores) else []


def _mean_score(column: Column, records: Sequence[Record], resampler: Resampler) -> Figure | None:
    key = column.key
    if scores := scores_of(records, key):
        return mean_figure(scores, resampler, column.whole)
    if not column.is_partial or not any(key in record.scores for record in records):
        return None
    rows = [(record.scores.get(key, 0), key in record.scores) for record in records]
    return pooled_figure(rows, lambda mean: mean, resampler, column.whole)


def figures_of(
    metrics: Iterable[Metric], records: Sequence[Record], resampler: Resampler
) -> dict[str, Figure]:
    """The one way from records to figures, for evaluation, scoring, comparison and report."""
    if not records:
        return {}
    return {
        key: figure
        for metric in metrics
        for key, figure in metric.figures(records, resampler).items()
    }


def columns_of(metrics: Iterable[Metric]) -> dict[str, Column]:
    return {column.key: column for metric in metrics for column in metric.columns}


def refuse_shared_columns(metrics: Iterable[Metric], owner: str) -> None:
    keys = ["exs"]  # Every report counts its examples under this key.
    for metric in metrics:
        columns: Any = metric.columns
        if not isinstance(columns, list | tuple) or not all(isinstance(c, Column) for c in columns):
            raise EmpathyError(f"{metric.name}: `columns` must be a list of Column objects")
        keys += [column.key for column in columns]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise EmpathyError(f"{owner}: two metrics have the column {repeated[0]}")


def scored(records: Sequence[Record], metrics: Iterable[Metric]) -> list[Record]:
    """The records, with each metric's scores added to those that they have."""
    all_scores = [dict(record.scores) for record in records]
    for metric in metrics:
        batches = [records] if metric.takes_batches else [[record] for record in records]
        given = [scores for batch in batches for scores in _scores_from(metric, batch)]
        for record, scores, more in zip(records, all_scores, given, strict=True):
            scores |= {key: _number(value, metric, record) for key, value in more.items()}
    return [replace(r, scores=scores) for r, scores in zip(records, all_scores, strict=True)]


def _scores_from(metric: Metric, batch: Sequence[Record]) -> list[Mapping[str, float]]:
    given: Any = metric.score(batch)
    listed = list(given) if isinstance(given, Iterable) else []
    if len(listed) != len(batch) or not all(isinstance(scores, Mapping) for scores in listed):
        raise EmpathyError(f"{metric.name}: score() must give a list with a dict for each record")
    return listed


def _number(score: Any, metric: Metric, record: Record) -> float:
    score = score.item() if hasattr(score, "item") else score  # numpy's and torch's scalars.
    if not isinstance(score, numbers.Real) or not math.isfinite(score):
        raise EmpathyError(f"{metric.name}: gave {record.sample.id} the score {score!r:.40}")
    return float(score)
