"""The methods paragraph of a table of ratings. It counts only the answers that the table shows."""

from collections.abc import Sequence
from typing import Literal

from parlai_empathy.errors import counted, listed
from parlai_empathy.ratings.analysis import summaries
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, Rating, RatingSet, given_by_raters
from parlai_empathy.ratings.stats import agreement
from parlai_empathy.report.paper.citations import phrase
from parlai_empathy.report.paper.methods import correction, not_tested, seeds_test
from parlai_empathy.report.paper.table import Heading, Prose, Row

_Level = Literal["ordinal", "nominal"]


def scales(ratings: RatingSet, headings: Sequence[Heading]) -> str:
    """Say "from 1 to 5", and name the aspects where their scales differ."""
    by_scale: dict[str, list[str]] = {}
    for heading in headings:
        low, high = ratings.scales[heading.key]
        by_scale.setdefault(f"from {low} to {high}", []).append(heading.text)
    if len(by_scale) == 1:
        return next(iter(by_scale))
    return "; ".join(f"{scale} for {listed(texts)}" for scale, texts in by_scale.items())


def of_scores(
    ratings: RatingSet, headings: Sequence[Heading], rows: Sequence[Row], baseline: str | None
) -> Prose:
    sizes = [len(group) for group in summaries.by_system(ratings).values()]
    prose: Prose = [
        f"{_who(ratings, ratings.ratings)} gave {counted(len(ratings.ratings), 'rating')} on "
        f"{_items(ratings.ratings)}, {scales(ratings, headings)}. "
        f"Each system has {_span(sizes, 'rating')} of each aspect. ",
        *_quality(ratings, ratings.ratings, headings, "ordinal"),
    ]
    if any(cell and cell.interval for row in rows for cell in row.cells):
        prose += phrase("rating_intervals")
    if baseline:
        prose += [*phrase("rating_test", baseline=baseline), *seeds_test(rows), *correction(rows)]
        prose += not_tested(headings, rows, baseline)
    return prose


def of_preferences(ratings: RatingSet, aspects: Sequence[Heading], rows: Sequence[Row]) -> Prose:
    answers = ratings.as_scores()
    asked = given_by_raters(answers)
    prose: Prose = [
        f"{_who(ratings, asked)} made {counted(len(asked), 'comparison')} on {_items(asked)}. "
    ]
    if unasked := len(answers) - len(asked):
        as_ties = "counts as a tie" if unasked == 1 else "count as ties"
        prose.append(f"Another {unasked:,}, between identical replies, {as_ties}. ")
    prose += _quality(ratings, asked, aspects, "nominal")
    return [*prose, *phrase("sign_test"), *correction(rows)]


def _who(ratings: RatingSet, answers: Sequence[Rating]) -> str:
    raters = {answer.rater for answer in answers}
    if models := ratings.model_raters:
        people = " and people" if raters - set(models) else ""
        return f"The ratings are {MODEL_JUDGED}: {listed(models)}{people}"
    if "" in raters:
        return "Raters, whose answers count as independent where they have no id,"
    return "One rater" if len(raters) == 1 else f"In all, {len(raters):,} raters"


def _items(answers: Sequence[Rating]) -> str:
    count = len({answer.item for answer in answers})
    return "one item" if count == 1 else f"{count:,} items"


def _span(counts: Sequence[int], noun: str) -> str:
    """Say "3 ratings", or "2 to 3 ratings" where the counts differ."""
    most = counted(max(counts), noun)
    return most if min(counts) == max(counts) else f"{min(counts):,} to {most}"


def _quality(
    ratings: RatingSet, answers: Sequence[Rating], aspects: Sequence[Heading], level: _Level
) -> Prose:
    prose: Prose = []
    if excluded := sum(exclusion.answers for exclusion in ratings.exclusions):
        prose.append(f"Of all the answers collected, {counted(excluded, 'was', 'were')} excluded. ")
    alphas = []
    for aspect in aspects:
        units = agreement.scores_by_unit(answers, aspect.key)
        if (alpha := agreement.krippendorff_alpha(units.values(), level)) is not None:
            alphas.append(f"{alpha:z.2f} for {aspect.text}")
    if alphas:
        prose.append(f"Krippendorff's alpha ({level}) is {listed(alphas)}. ")
    return prose
