"""The tables of `analyze` on how far raters agree."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from parlai_empathy.core.runs import Table
from parlai_empathy.ratings.rating_set import Rating, RatingSet, Unit, given_by_raters
from parlai_empathy.ratings.stats import agreement
from parlai_empathy.ratings.stats.rater_pairs import RaterPairs, rater_pairs

#: Kappa on fewer items than this is noise.
MIN_SHARED_ITEMS = 10
_MAX_LISTED_PAIRS = 10
_MAX_LISTED_ITEMS = 10
_WORDS = {1: "win", 0: "tie", -1: "lose"}
_KAPPA_COLUMNS = ("items", "kappa", "kappa (observed categories)", "Spearman")
_KAPPA_NOTE = (
    "Kappa has quadratic weights, by distance on the scale. Over observed categories, distance is "
    "counted in positions among the scores that occur, as in scikit-learn."
)

_Cells = list[str | float | None]


def tables(found: RatingSet) -> list[Table]:
    """Give the tables of agreement. A pair of systems counts as one, and a verdict as a score."""
    verdicts = given_by_raters([preference.as_pair_rating() for preference in found.preferences])
    ratings = [*found.ratings, *verdicts]
    aspects = dict.fromkeys(rating.aspect for rating in ratings)
    units = {aspect: agreement.scores_by_unit(ratings, aspect) for aspect in aspects}
    pairs: dict[str, RaterPairs] = {}
    listed: list[_Cells] = []
    for aspect in aspects:
        scores = _by_rater(ratings, aspect)
        pairs[aspect] = rater_pairs(scores, MIN_SHARED_ITEMS, _MAX_LISTED_PAIRS)
        for first, second in pairs[aspect].names:
            listed.append([aspect, first, second, *_compared(scores[first], scores[second])])
    return [
        _overall(units, pairs),
        Table(
            "Agreement of two raters", ("aspect", "A", "B", *_KAPPA_COLUMNS), listed, _KAPPA_NOTE
        ),
        _outsiders(ratings, found.outsiders),
        _consensus(units, bool(found.preferences)),
        _disagreements(found, units),
    ]


def _compared(first: Mapping[Unit, float], second: Mapping[Unit, float]) -> _Cells:
    shared = sorted(first.keys() & second.keys())
    a, b = [first[unit] for unit in shared], [second[unit] for unit in shared]
    return [
        len(shared),
        agreement.weighted_kappa(a, b),
        agreement.weighted_kappa(a, b, observed_categories=True),
        agreement.correlation(a, b).spearman,
    ]


def _by_rater(ratings: Sequence[Rating], aspect: str) -> dict[str, dict[Unit, float]]:
    scores: dict[str, dict[Unit, float]] = defaultdict(dict)
    for rating in ratings:
        if rating.aspect == aspect and rating.rater:
            scores[rating.rater][rating.item, rating.system] = rating.score
    return scores


def _overall(
    units: Mapping[str, Mapping[Unit, list[float]]], pairs: Mapping[str, RaterPairs]
) -> Table:
    rows: list[_Cells] = []
    for aspect, scores in units.items():
        rows.append(
            [
                aspect,
                sum(len(given) > 1 for given in scores.values()),
                agreement.krippendorff_alpha(scores.values(), "ordinal"),
                agreement.krippendorff_alpha(scores.values(), "interval"),
                agreement.krippendorff_alpha(scores.values(), "nominal"),
                pairs[aspect].with_kappa,
                pairs[aspect].mean_kappa,
            ]
        )
    return Table(
        "Agreement",
        (
            *("aspect", "items rated twice", "alpha (ordinal)", "alpha (interval)"),
            *("alpha (nominal)", "rater pairs", "mean kappa"),
        ),
        rows,
        "Krippendorff's alpha needs items with two raters or more. Quadratic-weighted kappa is "
        f"averaged over the pairs of raters who share at least {MIN_SHARED_ITEMS} items.",
    )


def _outsiders(ratings: Sequence[Rating], outsiders: Sequence[Rating]) -> Table:
    rows: list[_Cells] = []
    for aspect in dict.fromkeys(rating.aspect for rating in ratings):
        medians = agreement.consensus(ratings, aspect)
        for name, scores in _by_rater(outsiders, aspect).items():
            rows.append([aspect, name, *_compared(medians, scores)])
    columns = ("aspect", "judge", *_KAPPA_COLUMNS)
    return Table("Agreement with the raters' median", columns, rows, _KAPPA_NOTE)


def _consensus(units: Mapping[str, Mapping[Unit, list[float]]], is_pairwise: bool) -> Table:
    rows: list[_Cells] = []
    for aspect, scores in units.items():
        by_system = defaultdict(list)
        for (_, system), given in scores.items():
            if len(given) > 1:
                by_system[system].append(given)
        for system, items in sorted(by_system.items()):
            shares = [max(Counter(given).values()) / len(given) for given in items]
            rows.append(
                [
                    *(aspect, system, len(items)),
                    statistics.fmean(statistics.median(given) for given in items),
                    100 * statistics.fmean(share > 0.5 for share in shares),
                    100 * statistics.fmean(share == 1 for share in shares),
                ]
            )
    return Table(
        "Consensus",
        ("aspect", "system", "items", "mean of medians", "majority %", "unanimous %"),
        rows,
        "Over items with two raters or more. An item's consensus is its median"
        + (", with win, tie and lose as 1, 0 and -1." if is_pairwise else "."),
    )


def _disagreements(ratings: RatingSet, units: Mapping[str, Mapping[Unit, list[float]]]) -> Table:
    spreads = sorted(
        (-statistics.pstdev(given), aspect, unit)
        for aspect, scores in units.items()
        for unit, given in scores.items()
        if len(set(given)) > 1
    )
    rows: list[_Cells] = []
    for spread, aspect, unit in spreads[:_MAX_LISTED_ITEMS]:
        given = sorted(units[aspect][unit])
        answers = (_WORDS[int(score)] if ratings.preferences else f"{score:g}" for score in given)
        reply = ratings.texts[unit].reply if unit in ratings.texts else None
        rows.append([aspect, *unit, " ".join(answers), -spread, reply])
    columns = ("aspect", "item", "system", "answers", "SD", "reply")
    return Table("Items that raters disagree on most", columns, rows)
