"""The tables of `analyze` on how well automatic metrics follow the ratings."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import astuple

from parlai_empathy.core import registry
from parlai_empathy.core.metric import Column, columns_of
from parlai_empathy.core.runs import Table, run_metrics
from parlai_empathy.ratings.rating_set import RatedText, RatingSet, Unit
from parlai_empathy.ratings.scheme import all_schemes
from parlai_empathy.ratings.stats.agreement import correlation, scores_by_unit
from parlai_empathy.ratings.stats.overlap import HEADINGS, reply_scores

_COLUMNS = ("Pearson", "Pearson p", "Spearman", "Spearman p", "heading")
_FEWEST_POINTS = 3

_Cells = list[str | float | None]
#: Figures by metric, and the rating that they are set against.
_Point = tuple[Mapping[str, float], float]


def tables(found: RatingSet) -> list[Table]:
    """Correlate the ratings with the figures of single replies, and of whole runs."""
    ratings = found  # The argument's name is fixed: callers pass it by keyword.
    columns = _task_columns(ratings)
    headings = HEADINGS | {key: column.heading for key, column in columns.items()}
    main_keys = [key for key, column in columns.items() if column.is_shown or column.is_tested]
    figures = {
        unit: _reply_figures(text, main_keys)
        for unit, text in ratings.texts.items()
        if text.reply is not None
    }
    by_reply, by_system = [], []
    for aspect in ratings.aspects:
        units = scores_by_unit(ratings.ratings, aspect)
        points = [(figures.get(unit, {}), statistics.fmean(units[unit])) for unit in units]
        by_reply += _rows(aspect, points, headings)
        by_system += _rows(aspect, _system_points(ratings, units, columns), headings)
    for aspect in dict.fromkeys(preference.aspect for preference in ratings.preferences):
        by_reply += _rows(aspect, _pair_points(ratings, aspect, figures), headings)
    subject = "Against the mean rating of each reply."
    if ratings.preferences:
        subject = "A metric's difference within a pair, against the pair's mean verdict."
    return [
        Table(
            "Automatic metrics and ratings, by reply",
            ("aspect", "metric", "items", *_COLUMNS),
            by_reply,
            f"{subject} Gold replies are not scored against themselves. The p-values take items "
            "as independent.",
        ),
        Table(
            "Automatic metrics and ratings, by system",
            ("aspect", "metric", "systems", *_COLUMNS),
            by_system,
            "The figures of each system's whole run, against its mean rating.",
        ),
        *(table for scheme in all_schemes() for table in scheme.analysis_tables(ratings)),
    ]


def _task_columns(ratings: RatingSet) -> dict[str, Column]:
    """Give the columns of the rated runs' task; or of all tasks, if the set names no run."""
    has_reply_figures = any(text.metrics for text in ratings.texts.values())
    if not has_reply_figures and not any(ratings.system_metrics.values()):
        return {}
    signatures = [signature for signature in ratings.system_signatures.values() if signature]
    signatures = signatures or [{"task": name} for name in registry.TASKS.names()]
    columns = columns_of(metric for signature in signatures for metric in run_metrics(signature))
    return {key: column for key, column in columns.items() if not column.is_baseline}


def _reply_figures(text: RatedText, keys: Collection[str]) -> dict[str, float]:
    logged = {key: text.metrics[key] for key in keys if key in text.metrics}
    return logged | reply_scores(text.reply or "", text.references)


def _rows(aspect: str, points: Iterable[_Point], headings: Mapping[str, str]) -> list[_Cells]:
    pairs = defaultdict(list)
    for figures, rating in points:
        for metric, figure in figures.items():
            pairs[metric].append((figure, rating))
    rows: list[_Cells] = []
    for metric, both in sorted(pairs.items()):
        values, scores = zip(*both, strict=True)
        # Many of a task's columns, such as counts of faults, are the same for every run.
        is_idle = len(set(values)) == 1 and metric not in HEADINGS
        if len(both) >= _FEWEST_POINTS and not is_idle:
            rows.append([aspect, metric, *astuple(correlation(values, scores)), headings[metric]])
    return rows


def _system_points(
    ratings: RatingSet, units: Mapping[Unit, list[float]], keys: Collection[str]
) -> Iterator[_Point]:
    scores: dict[str, list[float]] = defaultdict(list)
    for (_, system), given in units.items():
        scores[system] += given
    for system, given in scores.items():
        report = ratings.system_metrics.get(system, {})
        yield {key: report[key] for key in keys if key in report}, statistics.fmean(given)


def _pair_points(
    ratings: RatingSet, aspect: str, figures: Mapping[Unit, Mapping[str, float]]
) -> Iterator[_Point]:
    outcomes = defaultdict(list)
    for p in ratings.preferences:
        if p.aspect == aspect:
            outcomes[p.item, p.system_a, p.system_b].append(p.outcome)
    for (item, first, second), given in outcomes.items():
        a, b = figures.get((item, first), {}), figures.get((item, second), {})
        gaps = {metric: a[metric] - b[metric] for metric in a if metric in b}
        yield gaps, statistics.fmean(given)
