"""What the robot's judging adds: legality, overall scores, win rates, and misjudged kindness."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from parlai_empathy.core.runs import Table
from parlai_empathy.ratings.analysis import summaries
from parlai_empathy.ratings.items import Item
from parlai_empathy.ratings.judge.base import Results
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, Rating, RatingSet
from parlai_empathy.ratings.rubric import Rubric
from parlai_empathy.tasks.robot.actions import legality
from parlai_empathy.tasks.robot.figures import DIVERSITY_HEADINGS, diversity

#: Below this Overlap or ROUGE-L, an answer is far from the reference.
FAR_BELOW = 25
#: From this share of the scale, the judge thinks well of it.
PRAISED_FROM = 0.7

_INTERVAL = ("95% low", "95% high")
#: Derived scores all have one rater, so that their intervals are over items alone.
_RATER = "judge"


def add_ratings(
    results: Results, items: Sequence[Item], rubric: Rubric, stage: str, legal: Collection[str]
) -> None:
    """Add legality, overall scores, diversity and misjudged answers to a judge's scores."""
    scores: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for rating in results.ratings:
        scores[rating.system][rating.item][rating.aspect] = rating.score
    low, high = rubric.scale
    derived = []
    for system, item in itertools.product(items[0].replies, items):
        dimensions = list(scores[system].get(item.id, {}).values())
        # An item counts only with all its scores, or an unread answer would shift the weights.
        is_complete = len(dimensions) == len(rubric.questions)
        if stage == "actions":
            by_rule = low + (high - low) * legality(item.replies[system], legal) / 10
            derived.append(Rating(item.id, system, _RATER, "legality", by_rule))
            dimensions.append(by_rule)
        if is_complete:
            derived.append(Rating(item.id, system, _RATER, "overall", statistics.fmean(dimensions)))
    scales = dict.fromkeys(("legality", "overall"), rubric.scale)
    rows = []
    for (aspect, system), mean in summaries.mean_scores(
        RatingSet("", derived, scales=scales)
    ).items():
        rows.append((aspect, system, mean.value, mean.low, mean.high, mean.count))
        results.add(f"{system}/judged_{aspect}", mean.value)
    note = "Overall is the mean of an item's dimensions, over the items that have them all."
    if stage == "actions":
        note += " Legality is a rule, not the judge, and is one of them."
    columns = ("Aspect", "System", "Mean", *_INTERVAL, "Items")
    results.tables.insert(1, Table(f"Overall ({MODEL_JUDGED})", columns, sorted(rows), note))
    results.tables += [_diversity(items, stage), _misjudged(items, scores, rubric, stage)]


def add_win_rates(results: Results, items: Sequence[Item], stage: str) -> None:
    """Add win rates and diversity to a judge's comparisons."""
    comparisons = summaries.comparisons(RatingSet("", preferences=results.preferences))
    rows = []
    for (aspect, a, b), comparison in comparisons.items():
        rate = comparison.win_rate
        rows.append((aspect, a, b, rate.value, rate.low, rate.high, comparison.lead.count))
        results.add(f"{a}_v_{b}/judged_{aspect}_win_rate", rate.value)
    columns = ("Aspect", "A", "B", "A's win rate", *_INTERVAL, "Items")
    table = Table(f"Win rates ({MODEL_JUDGED})", columns, rows, "A tie counts as half a win.")
    results.tables.insert(1, table)
    results.tables.append(_diversity(items, stage))


def _diversity(items: Sequence[Item], stage: str) -> Table:
    by_system = {
        system: diversity(stage, [item.replies[system] for item in items])
        for system in items[0].replies
    }
    headings = [DIVERSITY_HEADINGS[key] for key in next(iter(by_system.values()))]
    rows: list[list[str | float]] = [[s, *figures.values()] for s, figures in by_system.items()]
    return Table("Diversity of the judged answers", ("System", *headings), rows)


def _misjudged(
    items: Sequence[Item],
    scores: Mapping[str, Mapping[str, Mapping[str, float]]],
    rubric: Rubric,
    stage: str,
) -> Table:
    key, heading = ("overlap", "Overlap") if stage == "actions" else ("rouge_l_f", "ROUGE-L")
    low, high = rubric.scale
    least = low + PRAISED_FROM * (high - low)
    rows, unscored = [], set()
    for item in items:
        for system, metrics in item.metrics.items():
            given = scores[system].get(item.id)
            if key not in metrics:
                unscored.add(system)
            elif given and metrics[key] < FAR_BELOW and statistics.fmean(given.values()) >= least:
                texts = (item.context[-2], item.replies[system], item.references[0])
                rows.append(
                    (system, item.id, metrics[key], statistics.fmean(given.values()), *texts)
                )
    note = (
        f"{heading} is under {FAR_BELOW} and the judge's mean is {least:g} or more: a kind answer "
        f"that differs from the reference, or a judge that is wrong. Found: {len(rows):,}."
    )
    if unscored:
        note += f" Not searched, as their logs lack metrics: {', '.join(sorted(unscored))}."
    return Table(
        f"Low against the reference, high with the judge ({MODEL_JUDGED})",
        ("System", "Item", heading, "Judge", "Scene", "Answer", "Reference"),
        sorted(rows, key=lambda row: (-row[3], row[2], row[0], int(row[1]))),
        note,
    )
