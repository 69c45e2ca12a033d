"""The tables of `analyze` on how well automatic metrics follow the ratings."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple

from parlai_empathy.core.runs import Table
from parlai_empathy.metrics.replies import REPLY_KEYS
from parlai_empathy.ratings.rating_set import RatingSet, Unit
from parlai_empathy.ratings.scheme import all_schemes
from parlai_empathy.ratings.stats.agreement import correlation, scores_by_unit
from parlai_empathy.ratings.stats.overlap import reply_scores

#: Those of a run's own figures that are worth correlating.
_OF_THE_ROBOT = ("overlap", "lcs", "tfidf", "cider", "spice")
_OF_A_REPLY = ("p@1,100", "ppl", *_OF_THE_ROBOT)
_OF_A_SYSTEM = ("p@1,100", "ppl", "ppl_word", *REPLY_KEYS, *_OF_THE_ROBOT)
_COLUMNS = ("Pearson", "Pearson p", "Spearman", "Spearman p")

_Cells = list[str | float | None]
#: Figures by metric, and the human figure that they are set against.
_Point = tuple[Mapping[str, float], float]


def tables(found: RatingSet) -> list[Table]:
    figures = {
        unit: {
            **reply_scores(text.reply, text.references),
            **{key: text.metrics[key] for key in _OF_A_REPLY if key in text.metrics},
        }
        for unit, text in found.texts.items()
        if text.reply is not None
    }
    by_reply, by_system = [], []
    for aspect in found.aspects:
        units = scores_by_unit(found.ratings, aspect)
        points = [(figures.get(unit, {}), statistics.fmean(units[unit])) for unit in units]
        by_reply += _rows(aspect, points)
        by_system += _rows(aspect, _system_points(found, units))
    for aspect in dict.fromkeys(preference.aspect for preference in found.preferences):
        by_reply += _rows(aspect, _pair_points(found, aspect, figures))
    subject = "A metric's difference within a pair, against the pair's mean verdict."
    return [
        Table(
            "Automatic metrics and ratings, by reply",
            ("aspect", "metric", "items", *_COLUMNS),
            by_reply,
            f"{subject if found.preferences else 'Against the mean rating of each reply.'} Gold "
            "replies are not scored against themselves. The p-values take items as independent.",
        ),
        Table(
            "Automatic metrics and ratings, by system",
            ("aspect", "metric", "systems", *_COLUMNS),
            by_system,
            "The figures of each system's whole run, against its mean rating.",
        ),
        *(table for scheme in all_schemes() for table in scheme.analysis_tables(found)),
    ]


def _rows(aspect: str, points: Iterable[_Point]) -> list[_Cells]:
    pairs = defaultdict(list)
    for figures, human in points:
        for metric, figure in figures.items():
            pairs[metric].append((figure, human))
    return [
        [aspect, metric, *astuple(correlation([x for x, _ in both], [y for _, y in both]))]
        for metric, both in sorted(pairs.items())
        if len(both) >= 3
    ]


def _system_points(found: RatingSet, units: Mapping[Unit, list[float]]) -> Iterator[_Point]:
    scores: dict[str, list[float]] = defaultdict(list)
    for (_, system), given in units.items():
        scores[system] += given
    for system, given in scores.items():
        report = found.system_metrics.get(system, {})
        yield {key: report[key] for key in _OF_A_SYSTEM if key in report}, statistics.fmean(given)


def _pair_points(
    found: RatingSet, aspect: str, figures: Mapping[Unit, Mapping[str, float]]
) -> Iterator[_Point]:
    outcomes = defaultdict(list)
    for p in found.preferences:
        if p.aspect == aspect:
            outcomes[p.item, p.system_a, p.system_b].append(p.outcome)
    for (item, first, second), given in outcomes.items():
        a, b = figures.get((item, first), {}), figures.get((item, second), {})
        yield (
            {metric: a[metric] - b[metric] for metric in a if metric in b},
            statistics.fmean(given),
        )
