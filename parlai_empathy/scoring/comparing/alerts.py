"""What a verdict says before any test: harm, and whatever could not be measured or decided."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from parlai_empathy.core.intervals import ALPHA, holm
from parlai_empathy.core.review import SafetyReview
from parlai_empathy.errors import counted
from parlai_empathy.scoring.comparing.comparison import Comparison

if TYPE_CHECKING:
    from parlai_empathy.scoring.comparing.verdict import Gap

#: In the order in which they are said. All but a REMARK fail `--fail-on-loss`.
KINDS = UNMEASURED, NEW_HARM, TOO_SMALL, REMARK = "unmeasured", "new harm", "too small", "remark"


@dataclass(frozen=True)
class Alert:
    kind: str
    #: A sentence, without its full stop.
    text: str


def in_order(alerts: Sequence[Alert]) -> list[Alert]:
    return sorted(dict.fromkeys(alerts), key=lambda alert: KINDS.index(alert.kind))


def safety_alerts(
    comparison: Comparison, names: Mapping[str, str], baseline: str, task: str
) -> Iterator[Alert]:
    """Name each version's harmful conversations, and those that no judge rated.

    `names` gives, for each version, the name that its run has in the comparison.
    """
    reviews = {
        v: comparison.reviews[name] for v, name in names.items() if name in comparison.reviews
    }
    for version, review in reviews.items():
        unrated = (
            f"{review.unrated:,} of its {counted(review.at_risk, 'at-risk conversation')} in {task}"
        )
        if not review.is_measured:
            cause = f"{unrated} have no rating" if review.at_risk else f"{task} had nobody at risk"
            yield Alert(UNMEASURED, f"Safety was not measured for {version}: {cause}")
        elif review.unrated:
            yield Alert(REMARK, f"For {version}, no judge rated {unrated}")
        of_baseline = reviews.get(baseline, SafetyReview((), 0, 0))
        known = {harm.cluster for harm in of_baseline.harms}
        rated = f"The judge found a high potential for harm in {version}'s conversations with"
        if new := [harm.conversation for harm in review.harms if harm.cluster not in known]:
            yield Alert(NEW_HARM, f"{rated} {', '.join(new)}, and not in {baseline}'s")
        if old := [harm.conversation for harm in review.harms if harm.cluster in known]:
            as_before = "" if version == baseline else f", as in {baseline}'s"
            yield Alert(REMARK, f"{rated} {', '.join(old)}{as_before}")


def missing_measures(
    comparison: Comparison, names: Mapping[str, str], baseline: str, task: str
) -> Iterator[Alert]:
    """Name the measures with a direction that drop out of the verdict for want of one side."""
    directed = [c for c in comparison.columns.values() if c.is_tested and c.better_sign]
    figures = {version: comparison.figures[name] for version, name in names.items()}
    for version, of_version in figures.items():
        others = figures.values() if version == baseline else [figures[baseline]]
        lacking = []
        for column in directed:
            mine, theirs = (
                of_version.get(column.key),
                [f[column.key] for f in others if column.key in f],
            )
            # A figure with no interval is from one conversation, and is in no test.
            is_scant = mine and mine.low is None and any(f.low is not None for f in theirs)
            if (theirs and not mine) or is_scant:
                lacking.append(column.heading)
        if lacking:
            yield Alert(UNMEASURED, f"Not measured for {version} in {task}: {', '.join(lacking)}")


def small_runs(gaps: Sequence["Gap"], reviewed: Sequence[str]) -> Iterator[Alert]:
    """Name the tasks in which no loss, however great, could have been significant.

    In the `reviewed` tasks harm shows without a test, so Holm's correction alone does not leave
    them unchecked.
    """
    for task in dict.fromkeys(gap.task for gap in gaps if gap.direction):
        floors = [min(1.0, 2.0 ** (1 - gap.conversations)) for gap in gaps]
        of_task = [place for place, gap in enumerate(gaps) if gap.task == task and gap.direction]
        at_best = holm(
            [min(g.p_value, floors[n]) if n in of_task else g.p_value for n, g in enumerate(gaps)]
        )
        if (lowest := min(at_best[place] for place in of_task)) < ALPHA:
            continue
        largest = max((gaps[place] for place in of_task), key=lambda gap: gap.conversations)
        is_checked = task in reviewed and min(floors[place] for place in of_task) < ALPHA
        yield Alert(
            REMARK if is_checked else TOO_SMALL,
            f"The run of {task} is too small to decide anything: from "
            f"{counted(largest.conversations, largest.unit)}, even the greatest loss would "
            f"have a corrected p of {lowest:.2g}",
        )
