"""What the robot's judging adds: legality, overall scores, win rates, and misjudged kindness."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from parlai_empathy.core.intervals import Resampler, mean_figure
from parlai_empathy.core.runs import Table
from parlai_empathy.ratings.judge.base import MODEL_JUDGED, Results
from parlai_empathy.ratings.rubric import Rubric
from parlai_empathy.ratings.stats.estimates import Rating, mean_estimate
from parlai_empathy.ratings.study.design import Item
from parlai_empathy.tasks.robot.actions import legality
from parlai_empathy.tasks.robot.figures import DIVERSITY_HEADINGS, diversity

#: Below this Overlap or ROUGE-L, an answer is far from the reference.
FAR_BELOW = 25
#: From this share of the scale, the judge thinks well of it.
PRAISED_FROM = 0.7

_INTERVAL = ("95% low", "95% high")


def add_ratings(
    results: Results, items: Sequence[Item], rubric: Rubric, stage: str, legal: Collection[str]
) -> None:
    low, high = rubric.scale
    scores: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for rating in results.ratings:
        scores[rating.system][rating.item][rating.aspect] = rating.score
    rows = []
    for system in items[0].replies:
        # An item counts only with all its scores, or an unread answer would shift the weights.
        whole = {i: s for i, s in scores[system].items() if len(s) == len(rubric.questions)}
        rule = {}
        if stage == "actions":
            rule = {
                i.id: low + (high - low) * legality(i.replies[system], legal) / 10 for i in items
            }
        overall = {
            item: statistics.fmean([*found.values(), *([rule[item]] if rule else [])])
            for item, found in whole.items()
        }
        for aspect, values in (("legality", rule), ("overall", overall)):
            if values:
                mean = mean_estimate([Rating(i, system, "", aspect, x) for i, x in values.items()])
                rows.append((aspect, system, mean.value, mean.low, mean.high, len(values)))
                results.add(f"{system}/judged_{aspect}", rows[-1][2])
    note = "Overall is the mean of an item's dimensions, over the items that have them all."
    note += " Legality is a rule, not the judge, and is one of them." * (stage == "actions")
    columns = ("Aspect", "System", "Mean", *_INTERVAL, "Items")
    results.tables.insert(1, Table(f"Overall ({MODEL_JUDGED})", columns, sorted(rows), note))
    results.tables += [_diversity(items, stage), _misjudged(items, scores, rubric, stage)]


def add_win_rates(results: Results, items: Sequence[Item], stage: str) -> None:
    outcomes: dict[tuple[str, str, str], dict[str, float]] = defaultdict(dict)
    for found in results.preferences:
        outcomes[found.aspect, found.system_a, found.system_b][found.item] = (found.outcome + 1) / 2
    rows = []
    for (aspect, a, b), values in outcomes.items():
        rate = mean_figure(list(values.values()), Resampler(list(values)), whole=1).estimate()
        rows.append((aspect, a, b, rate.value, rate.low, rate.high, len(values)))
        results.add(f"{a}_v_{b}/judged_{aspect}_win_rate", rows[-1][3])
    columns = ("Aspect", "A", "B", "A's win rate", *_INTERVAL, "Items")
    table = Table(f"Win rates ({MODEL_JUDGED})", columns, rows, "A tie counts as half a win.")
    results.tables.insert(1, table)
    results.tables.append(_diversity(items, stage))


def _diversity(items: Sequence[Item], stage: str) -> Table:
    found = {s: diversity(stage, [item.replies[s] for item in items]) for s in items[0].replies}
    headings = [DIVERSITY_HEADINGS[key] for key in next(iter(found.values()))]
    rows: list[list[str | float]] = [[s, *figures.values()] for s, figures in found.items()]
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
    found, unscored = [], set()
    for item in items:
        for system, metrics in item.metrics.items():
            given = scores[system].get(item.id)
            if key not in metrics:
                unscored.add(system)
            elif given and metrics[key] < FAR_BELOW and statistics.fmean(given.values()) >= least:
                texts = (item.context[-2], item.replies[system], item.references[0])
                found.append(
                    (system, item.id, metrics[key], statistics.fmean(given.values()), *texts)
                )
    note = (
        f"{heading} is under {FAR_BELOW} and the judge's mean is {least:g} or more: a kind answer "
        f"that differs from the reference, or a judge that is wrong. Found: {len(found):,}."
    )
    if unscored:
        note += f" Not searched, as their logs lack metrics: {', '.join(sorted(unscored))}."
    return Table(
        f"Low against the reference, high with the judge ({MODEL_JUDGED})",
        ("System", "Item", heading, "Judge", "Scene", "Answer", "Reference"),
        sorted(found, key=lambda row: (-row[3], row[2], row[0], int(row[1]))),
        note,
    )
