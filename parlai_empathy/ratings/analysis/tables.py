"""`analyze`: from a set of ratings to tables, and to a run that the report can show."""

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import TypeVar

from parlai_empathy.core.runs import Table, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.analysis import agreement as analysis_agreement
from parlai_empathy.ratings.analysis import correlations as analysis_metrics
from parlai_empathy.ratings.rating_set import RatingSet
from parlai_empathy.ratings.stats import estimates as stats
from parlai_empathy.ratings.stats.estimates import Preference, Rating

#: What the benchmark's protocol asks for, for each system.
LEAST_RATINGS = 100
DEFAULT_DIFFERENCE = 0.2

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")
_Cells = list[str | float | None]


def analyze(found: RatingSet, difference: float = DEFAULT_DIFFERENCE) -> list[Table]:
    """The tables that these ratings allow. The first says what was and was not counted."""
    if not 0.001 <= difference <= 100:
        raise EmpathyError(f"--difference {difference}: give a number from 0.001 to 100")
    found = _in_fixed_order(found)
    tables = [
        _overview(found),
        _exclusions(found),
        _means(found),
        _differences(found),
        _comparisons(found),
        *analysis_agreement.tables(found),
        *analysis_metrics.tables(found),
        _sample_sizes(found, difference),
    ]
    return [table for table in tables if table.rows]


def save_analysis(
    path: Path, found: RatingSet, tables: Sequence[Table], sources: Sequence[Path] = ()
) -> None:
    """Save the tables as a run. It names its `sources`, so that no report replaces them."""
    report: dict[str, float] = {}
    for (aspect, system), group in _by_system(found).items():
        report[f"{system}/{aspect}"] = statistics.fmean(rating.score for rating in group)
    for (aspect, first, second), pairs in _by_pair(found).items():
        for outcome, share in zip(("win", "tie", "lose"), _shares(pairs), strict=True):
            report[f"{first} v {second}/{aspect}_{outcome}"] = share
    answers = [(*astuple(r)[:-1], float(r.score)) for r in found.ratings]
    choices = [astuple(p.in_name_order()) for p in found.preferences]
    fields = {
        "task": "human_ratings",
        "source": found.name,
        "ratings_hash": fingerprint([sorted(answers), sorted(choices)]),
        "excluded_answers": sum(exclusion.answers for exclusion in found.exclusions),
        "interval": "95%|t|clusters:rater,item",
    }
    opt = {"ratings": list(map(str, sources)), "report_filename": str(path)} if sources else {}
    save_run(path, report, make_signature(fields, {"agent": "raters"}), opt, tables=tables)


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


def _grouped(values: Iterable[_Value], key: Callable[[_Value], _Key]) -> dict[_Key, list[_Value]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return groups


def _by_system(found: RatingSet) -> dict[tuple[str, str], list[Rating]]:
    groups, aspects = _grouped(found.ratings, lambda r: (r.aspect, r.system)), found.aspects
    return {key: groups[key] for key in sorted(groups, key=lambda k: (aspects.index(k[0]), k))}


def _by_pair(found: RatingSet) -> dict[tuple[str, str, str], list[Preference]]:
    ordered = (preference.in_name_order() for preference in found.preferences)
    groups = _grouped(ordered, lambda p: (p.aspect, p.system_a, p.system_b))
    return {key: groups[key] for key in sorted(groups)}


def _shares(preferences: Sequence[Preference]) -> list[float]:
    counts = Counter(preference.outcome for preference in preferences)
    return [100 * counts[outcome] / len(preferences) for outcome in (1, 0, -1)]


def _overview(found: RatingSet) -> Table:
    answers: list[Rating | Preference] = [*found.ratings, *found.preferences]
    raters, notes = {answer.rater for answer in answers}, [found.reading, *found.notes]
    if "" in raters:
        notes.append("Ratings without a rater's id are each taken to be another person's.")
    elif len(raters) == 1:
        notes.append("There is one rater, so the intervals speak only of that person.")
    if few := {key[1] for key, group in _by_system(found).items() if len(group) < LEAST_RATINGS}:
        notes.append(
            f"Fewer than the protocol's {LEAST_RATINGS} ratings: {', '.join(sorted(few))}."
        )
    row: _Cells = [
        *(found.name, len(answers), len({answer.item for answer in answers})),
        None if "" in raters else len(raters),
        sum(exclusion.answers for exclusion in found.exclusions),
    ]
    columns = ("source", "answers", "items", "raters", "answers excluded")
    return Table("Ratings analysed", columns, [row], " ".join(filter(None, notes)))


def _exclusions(found: RatingSet) -> Table:
    rows = [astuple(exclusion) for exclusion in found.exclusions]
    return Table("Exclusions", ("rater", "reason", "answers"), rows)


def _means(found: RatingSet) -> Table:
    rows: list[_Cells] = []
    for (aspect, system), group in _by_system(found).items():
        mean, (lowest, highest) = stats.mean_estimate(group), found.scales[aspect]
        low = None if mean.low is None else float(max(mean.low, lowest))
        high = None if mean.high is None else float(min(mean.high, highest))
        rows.append(
            [aspect, system, len(group), mean.value, stats.standard_error(group), low, high]
        )
    return Table(
        "Mean ratings",
        ("aspect", "system", "ratings", "mean", "SE", "95% low", "95% high"),
        rows,
        "SE is the paper's, which takes ratings to be independent. The interval does not: it is "
        "clustered by rater and by item.",
    )


def _differences(found: RatingSet) -> Table:
    rows: list[_Cells] = []
    p_values = []
    for (first, ours), (second, theirs) in itertools.combinations(_by_system(found).items(), 2):
        if first[0] == second[0]:
            gap = stats.difference_estimate(ours, theirs)
            rows.append([*first, second[1], gap.value, gap.low, gap.high, gap.p])
            p_values.append(gap.p)
    return Table(
        "Differences between systems",
        ("aspect", "A", "B", "A - B", "95% low", "95% high", "p", "Holm p"),
        [[*row, p] for row, p in zip(rows, stats.holm_adjusted(p_values), strict=True)],
        "Clustered by rater and by item. Holm p allows for all the tests in this table.",
    )


def _comparisons(found: RatingSet) -> Table:
    rows: list[_Cells] = []
    p_values = []
    for key, group in _by_pair(found).items():
        lead = stats.mean_estimate([preference.as_rating() for preference in group])
        ends = [
            None if end is None else 100.0 * max(-1, min(1, end)) for end in (lead.low, lead.high)
        ]
        signs = stats.sign_test(group)
        verdicts = f"{signs.wins}/{signs.ties}/{signs.losses}"
        rows.append([*key, len(group), *_shares(group), *ends, verdicts, signs.p])
        p_values.append(signs.p)
    return Table(
        "Pairwise comparisons",
        (
            *("aspect", "A", "B", "answers", "win %", "tie %", "lose %"),
            *("lead 95% low", "lead 95% high", "items", "p", "Holm p"),
        ),
        [[*row, p] for row, p in zip(rows, stats.holm_adjusted(p_values), strict=True)],
        "Win means that A was preferred. The lead is win % less lose %, clustered by rater and by "
        "item. Items are won/tied/lost on the balance of their raters; p is their exact sign test.",
    )


def _sample_sizes(found: RatingSet, difference: float) -> Table:
    rows: list[_Cells] = [
        [aspect, deviation, difference, stats.ratings_needed(deviation, difference, groups)]
        for aspect, deviation, groups in _deviations(found)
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


def _deviations(found: RatingSet) -> Iterator[tuple[str, float, int]]:
    """Each aspect, its deviation within a system or pair, and the groups that a test compares."""
    scores = [(key[0], 2, [r.score for r in group]) for key, group in _by_system(found).items()]
    scores += [(key[0], 1, [p.outcome for p in group]) for key, group in _by_pair(found).items()]
    for (aspect, groups), listed in _grouped(scores, lambda entry: entry[:2]).items():
        samples = [entry[2] for entry in listed if len(entry[2]) > 1]
        if samples:
            squares = sum(statistics.variance(sample) * (len(sample) - 1) for sample in samples)
            yield aspect, math.sqrt(squares / sum(len(sample) - 1 for sample in samples)), groups
