"""Tables of people's ratings combined with a model's scores, beside people's alone."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy import stats

from parlai_empathy.core.runs import Table
from parlai_empathy.ratings.rating_set import Rating, RatingSet, conversation_of
from parlai_empathy.ratings.stats import estimates, prediction_powered
from parlai_empathy.ratings.stats.agreement import correlation
from parlai_empathy.ratings.stats.estimates import MeanEstimate
from parlai_empathy.ratings.stats.prediction_powered import FEWEST_CONVERSATIONS, Scored

#: Over all systems and aspects together: how rare a sample must be to be called not random.
_NOT_RANDOM_LEVEL = 0.01
_WIDTH_COLUMNS = ("people alone", "width / alone", "ratings saved")
_SAVED = (
    "Ratings saved is how many more people alone would need for the same standard error, from "
    "new raters on new items. It is rough with few raters, and below 0 where the model only "
    "added noise."
)

_LEAD = (
    "The lead is A's win % less its lose %. Its p is that of this interval, which allows for who "
    "rated; the sign test of people alone does not, so the two cannot be compared."
)

_Cells = list[str | float | None]
#: By (aspect, system), or by (aspect, "A v B") where people compared.
_Groups = Mapping[tuple[str, str], Scored]


def tables(ratings: RatingSet) -> list[Table]:
    """Give nothing where the ratings come without a model's scores."""
    if not (model := ratings.model_scores):
        return []
    scored, compared = _groups(ratings, pairs=False), _groups(ratings, pairs=True)
    method = " ".join(
        [
            f"Prediction-powered estimates of what people would give over all the items that "
            f"{model.name} scores. They hold only if people rated a random sample of those.",
            *_warnings({**scored, **compared}, ratings),
            *model.notes,
        ]
    )
    return [
        _means(scored, ratings, f"{method} {_SAVED}"),
        _differences(scored),
        _leads(compared, f"{method} {_LEAD} {_SAVED}"),
        _evidence({**scored, **compared}),
    ]


def figures(ratings: RatingSet) -> dict[str, float]:
    """Give the combined means and leads, by their keys in a run."""
    means = {
        f"{system}/{aspect}_combined": _mean(group, ratings.scales[aspect]).value
        for (aspect, system), group in _groups(ratings, pairs=False).items()
    }
    leads = {
        f"{pair}/{aspect}_lead_combined": 100 * _mean(group, (-1, 1)).value
        for (aspect, pair), group in _groups(ratings, pairs=True).items()
    }
    return means | leads


def _groups(ratings: RatingSet, pairs: bool) -> _Groups:
    answers = [p.as_pair_rating() for p in ratings.preferences] if pairs else ratings.ratings
    scores = ratings.model_scores.scores if ratings.model_scores else {}
    rated: dict[tuple[str, str], list[Rating]] = defaultdict(list)
    for rating in answers:
        rated[rating.aspect, rating.system].append(rating)
    return {key: Scored(group, scores[key]) for key, group in rated.items() if key in scores}


def _mean(group: Scored, scale: tuple[int, int]) -> MeanEstimate:
    """Cut the estimate and its interval at the ends of the scale."""
    mean = prediction_powered.mean_estimate(group)
    ends = {name: getattr(mean, name) for name in ("value", "low", "high")}
    return replace(mean, **{k: float(np.clip(v, *scale)) for k, v in ends.items() if v is not None})


def _means(groups: _Groups, ratings: RatingSet, note: str) -> Table:
    rows: list[_Cells] = []
    for (aspect, system), group in groups.items():
        mean, alone = _mean(group, ratings.scales[aspect]), estimates.mean_estimate(group.ratings)
        figures = [mean.value, mean.low, mean.high, alone.value]
        gain = _gain(mean, alone, len(group.ratings))
        rows.append([aspect, system, len(group.ratings), *figures, *gain])
    columns = ("aspect", "system", "ratings", "mean", "95% low", "95% high")
    return Table("Mean ratings, people and a model", (*columns, *_WIDTH_COLUMNS), rows, note)


def _differences(groups: _Groups) -> Table:
    pairs = [(a, b) for a, b in itertools.combinations(groups, 2) if a[0] == b[0]]
    gaps = [prediction_powered.difference_estimate(groups[a], groups[b]) for a, b in pairs]
    corrected = estimates.holm_adjusted([gap.p for gap in gaps])
    rows: list[_Cells] = []
    for (a, b), gap, holm_p in zip(pairs, gaps, corrected, strict=True):
        first, second = groups[a].ratings, groups[b].ratings
        alone = estimates.difference_estimate(first, second)
        figures = [gap.value, gap.low, gap.high, gap.p, holm_p, alone.value]
        rows.append([*a, b[1], *figures, *_gain(gap, alone, len(first) + len(second))])
    return Table(
        "Differences between systems, people and a model",
        ("aspect", "A", "B", "A - B", "95% low", "95% high", "p", "Holm p", *_WIDTH_COLUMNS),
        rows,
        "Ratings saved counts both systems'. Holm p allows for all the tests in this table.",
    )


def _leads(groups: _Groups, note: str) -> Table:
    leads = [_mean(group, (-1, 1)) for group in groups.values()]
    corrected = estimates.holm_adjusted([lead.p for lead in leads])
    rows: list[_Cells] = []
    for (key, group), lead, holm_p in zip(groups.items(), leads, corrected, strict=True):
        alone = estimates.mean_estimate(group.ratings)
        points = [None if end is None else 100 * end for end in (lead.value, lead.low, lead.high)]
        gain = _gain(lead, alone, len(group.ratings))
        rows.append([*key, len(group.ratings), *points, lead.p, holm_p, 100 * alone.value, *gain])
    columns = ("aspect", "A v B", "answers", "lead", "95% low", "95% high")
    title = "Pairwise comparisons, people and a model"
    return Table(title, (*columns, "p", "Holm p", *_WIDTH_COLUMNS), rows, note)


def _evidence(groups: _Groups) -> Table:
    rows: list[_Cells] = []
    for key, group in groups.items():
        given = [rating.score for rating in group.ratings]
        predicted = [group.scores[rating.item] for rating in group.ratings]
        scores = list(group.scores.values())
        means = [statistics.fmean(scores), statistics.fmean(predicted)]
        fit = [prediction_powered.fitted_slope(group), correlation(given, predicted).pearson]
        rows.append([*key, len(scores), float(min(scores)), float(max(scores)), *means, *fit])
    columns = ("scored", "lowest", "highest", "mean of all", "mean of rated", "slope", "r")
    return Table(
        "The model's scores",
        ("aspect", "system", *columns),
        rows,
        "The combined mean is people's, plus the slope times (mean of all - mean of rated). r is "
        "the correlation with single ratings. Check that no code for a failure, such as -1, is "
        "among the scores: leave those cells blank.",
    )


def _gain(combined: MeanEstimate, alone: MeanEstimate, count: int) -> _Cells:
    """Give the interval's width as a share of people's alone, and the ratings that this saved."""
    if not (combined.error and alone.error):
        return [None, None]
    width = combined.error / alone.error
    return [width, round(count / width**2) - count]


def _warnings(groups: _Groups, ratings: RatingSet) -> Iterator[str]:
    def named(keys: list[tuple[str, str]]) -> str:
        return ", ".join(f"{aspect} of {system}" for aspect, system in keys)

    rated = dict.fromkeys((rating.aspect, rating.system) for rating in ratings.as_scores())
    if unscored := [key for key in rated if key not in groups]:
        yield f"The model has no scores for {named(unscored)}."
    items = {key: {rating.item for rating in group.ratings} for key, group in groups.items()}
    if few := [
        k for k in groups if len(set(map(conversation_of, items[k]))) < FEWEST_CONVERSATIONS
    ]:
        yield (
            f"People rated fewer than {FEWEST_CONVERSATIONS} conversations, so the model is not "
            f"used, for {named(few)}."
        )
    if whole := [key for key, group in groups.items() if len(items[key]) == len(group.scores)]:
        yield f"The model scored only what people rated, and so adds nothing, for {named(whole)}."
    level = _NOT_RANDOM_LEVEL / max(len(groups), 1)
    if odd := [key for key, group in groups.items() if _chance_of_sample(group) < level]:
        yield (
            "Warning: the model scores the rated items unlike the others, so they do not look "
            f"like a random sample, for {named(odd)}."
        )


def _chance_of_sample(group: Scored) -> float:
    """Give the p-value of the rated conversations' ranks by the model, had they been drawn."""
    by_conversation: dict[str, list[float]] = defaultdict(list)
    for item, score in group.scores.items():
        by_conversation[conversation_of(item)].append(score)
    rated = {conversation_of(rating.item) for rating in group.ratings}
    means = {key: statistics.fmean(scores) for key, scores in by_conversation.items()}
    others = [mean for key, mean in means.items() if key not in rated]
    if not others or len(set(means.values())) == 1:
        return 1.0
    return float(stats.mannwhitneyu([means[key] for key in rated], others).pvalue)
