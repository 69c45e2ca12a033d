"""`analyze`: from a set of ratings to tables, and to a run that the report can show."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from pathlib import Path

from parlai_empathy import progress
from parlai_empathy.core.runs import Table, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.analysis import agreement, combined, correlations, summaries
from parlai_empathy.ratings.rating_set import (
    MODEL_JUDGED,
    Preference,
    Rating,
    RatingSet,
    given_by_raters,
)
from parlai_empathy.ratings.stats.estimates import ratings_needed

#: What the benchmark's protocol asks for, for each system.
LEAST_RATINGS = 100
DEFAULT_DIFFERENCE = 0.2

_Cells = list[str | float | None]


def analyze(found: RatingSet, difference: float = DEFAULT_DIFFERENCE) -> list[Table]:
    """Give the tables that the ratings allow. The first says what was and was not counted."""
    if not 0.001 <= difference <= 100:
        raise EmpathyError(f"--difference {difference}: give a number from 0.001 to 100")
    with progress.step("Analysing the ratings"):
        ratings = _in_fixed_order(found)
        tables = [
            _overview(ratings),
            _exclusions(ratings),
            _means(ratings),
            differences_table(ratings),
            _comparisons(ratings),
            *combined.tables(ratings),
            *agreement.tables(ratings),
            *correlations.tables(ratings),
            _sample_sizes(ratings, difference),
        ]
    if ratings.model_raters:
        tables = [as_model_judged(table) for table in tables]
    return [table for table in tables if table.rows]


def as_model_judged(table: Table) -> Table:
    """Say in the table's title that a model gave its ratings."""
    return replace(table, title=f"{table.title} ({MODEL_JUDGED})")


def save_analysis(
    path: Path, found: RatingSet, tables: Sequence[Table], sources: Sequence[Path] = ()
) -> None:
    """Save the tables as a run. It names its `sources`, so that no report replaces them."""
    ratings = _in_fixed_order(found)
    report = {
        f"{system}/{aspect}": mean.value
        for (aspect, system), mean in summaries.mean_scores(ratings).items()
    }
    for (aspect, first, second), comparison in summaries.comparisons(ratings).items():
        for outcome, percentage in comparison.shares(whole=100).items():
            report[f"{first} v {second}/{aspect}_{outcome}"] = percentage
    report |= combined.figures(ratings)
    scores = [(*astuple(rating)[:-1], float(rating.score)) for rating in ratings.ratings]
    choices = [astuple(preference) for preference in ratings.preferences]
    fields = {
        "task": "human_ratings",
        "source": ratings.name,
        "ratings_hash": fingerprint([sorted(scores), sorted(choices)]),
        "excluded_answers": sum(exclusion.answers for exclusion in ratings.exclusions),
        "interval": "95%|t|clusters:rater,item",
    }
    if model := ratings.model_scores:
        fields["model_scores_hash"] = fingerprint(sorted(model.scores.items()))
    if ratings.model_raters:
        fields |= {"task": "model_ratings", "kind": MODEL_JUDGED}
    agent = ", ".join(ratings.model_raters) or "raters"
    opt = {"ratings": list(map(str, sources)), "report_filename": str(path)} if sources else {}
    save_run(path, report, make_signature(fields, {"agent": agent}), opt, tables=tables)


def _in_fixed_order(answers: RatingSet) -> RatingSet:
    """Sort the answers, so that not even a figure's last digit depends on the order of rows."""
    pairs = [preference.in_name_order() for preference in answers.preferences]
    aspects = dict.fromkeys([*answers.aspects, *(pair.aspect for pair in pairs)])
    position = {aspect: number for number, aspect in enumerate(aspects)}
    return replace(
        answers,
        ratings=sorted(
            answers.ratings, key=lambda r: (position[r.aspect], r.system, r.item, r.rater, r.score)
        ),
        preferences=sorted(
            pairs,
            key=lambda p: (position[p.aspect], p.system_a, p.system_b, p.item, p.rater, p.outcome),
        ),
    )


def _overview(ratings: RatingSet) -> Table:
    answers: list[Rating | Preference] = [*ratings.ratings, *ratings.preferences]
    raters = {answer.rater for answer in given_by_raters(ratings.as_scores())}
    notes = [ratings.reading, *ratings.notes]
    if ratings.model_raters:
        notes.append(
            f"Ratings by {', '.join(ratings.model_raters)} are no person's. The intervals do not "
            "allow for a model's errors."
        )
    unnamed = sum(not answer.rater for answer in answers)
    if "" in raters and unnamed < len(answers):
        notes.append(
            f"Warning: {unnamed:,} of {len(answers):,} answers have no rater's id, and are each "
            "taken to be another person's. If the id is left blank where it repeats, or its cells "
            "were merged, fill it in: the intervals are then too narrow."
        )
    elif "" in raters:
        notes.append("Ratings without a rater's id are each taken to be another person's.")
    elif len(raters) == 1 and not ratings.model_raters:
        notes.append("There is one rater, so the intervals speak only of that person.")
    groups = summaries.by_system(ratings)
    if few := {system for (_, system), group in groups.items() if len(group) < LEAST_RATINGS}:
        notes.append(
            f"Fewer than the protocol's {LEAST_RATINGS} ratings: {', '.join(sorted(few))}."
        )
    row: _Cells = [
        ratings.name,
        len(answers),
        len({answer.item for answer in answers}),
        None if "" in raters else len(raters),
        sum(exclusion.answers for exclusion in ratings.exclusions),
    ]
    columns = ("source", "answers", "items", "raters", "answers excluded")
    return Table("Ratings analysed", columns, [row], " ".join(filter(None, notes)))


def _exclusions(ratings: RatingSet) -> Table:
    rows = [astuple(exclusion) for exclusion in ratings.exclusions]
    return Table("Exclusions", ("rater", "reason", "answers"), rows)


def _means(ratings: RatingSet) -> Table:
    rows: list[_Cells] = [
        [aspect, system, mean.count, mean.value, mean.standard_error, mean.low, mean.high]
        for (aspect, system), mean in summaries.mean_scores(ratings).items()
    ]
    return Table(
        "Mean ratings",
        ("aspect", "system", "ratings", "mean", "SE", "95% low", "95% high"),
        rows,
        "SE is the paper's, which takes ratings to be independent. The interval does not: it is "
        "clustered by rater and by item.",
    )


def differences_table(ratings: RatingSet) -> Table:
    """Set each two systems' mean scores against each other."""
    rows: list[_Cells] = [
        [*key, gap.value, gap.low, gap.high, gap.p, gap.holm_p]
        for key, gap in summaries.differences(ratings).items()
    ]
    return Table(
        "Differences between systems",
        ("aspect", "A", "B", "A - B", "95% low", "95% high", "p", "Holm p"),
        rows,
        "Clustered by rater and by item. Holm p allows for all the tests in this table.",
    )


def _comparisons(ratings: RatingSet) -> Table:
    rows: list[_Cells] = []
    for key, comparison in sorted(summaries.comparisons(ratings).items()):
        lead, items = comparison.lead, comparison.by_item
        percentages = comparison.shares(whole=100).values()
        ends = [None if end is None else 100 * end for end in (lead.low, lead.high)]
        verdicts = f"{items.wins}/{items.ties}/{items.losses}"
        rows.append([*key, lead.count, *percentages, *ends, verdicts, items.p, comparison.holm_p])
    return Table(
        "Pairwise comparisons",
        (
            *("aspect", "A", "B", "answers", "win %", "tie %", "lose %"),
            *("lead 95% low", "lead 95% high", "items", "p", "Holm p"),
        ),
        rows,
        "Win means that A was preferred. The lead is win % less lose %, clustered by rater and by "
        "item. Items are won/tied/lost on the balance of their raters; p is their exact sign test.",
    )


def _sample_sizes(ratings: RatingSet, difference: float) -> Table:
    rows: list[_Cells] = [
        [aspect, deviation, difference, ratings_needed(deviation, difference, groups)]
        for aspect, deviation, groups in _deviations(ratings)
        if deviation > 0
    ]
    return Table(
        "Ratings needed",
        ("aspect", "SD", "difference", "ratings"),
        rows,
        "For each system, or each pair, to show the difference 80% of the time at p < 0.05. For "
        "a pair the difference is the lead: 0.2 is 20 points. It takes ratings to be independent; "
        "with few raters or few items, more are needed.",
    )


def _deviations(ratings: RatingSet) -> Iterator[tuple[str, float, int]]:
    """Yield each aspect, its deviation within a system or pair, and the groups that a test has."""
    samples: dict[tuple[str, int], list[list[float]]] = defaultdict(list)
    for (aspect, _), scores in summaries.by_system(ratings).items():
        samples[aspect, 2].append([rating.score for rating in scores])
    for (aspect, _, _), preferences in sorted(summaries.by_pair(ratings).items()):
        samples[aspect, 1].append([preference.outcome for preference in preferences])
    for (aspect, groups), listed in samples.items():
        if spread := [sample for sample in listed if len(sample) > 1]:
            squares = sum(statistics.variance(sample) * (len(sample) - 1) for sample in spread)
            freedom = sum(len(sample) - 1 for sample in spread)
            yield aspect, math.sqrt(squares / freedom), groups
