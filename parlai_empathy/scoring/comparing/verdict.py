"""Whether a candidate is better or worse than a baseline on each measure, or it is undecided.

`ratings.verdict.verdict` gives it for any runs, a judge's among them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy import special

from parlai_empathy.core.display import (
    Cell,
    Grid,
    marked_model_scored,
    negated,
    p_text,
    scaled,
    to_text,
)
from parlai_empathy.core.intervals import ALPHA, FEW_CONVERSATIONS, Estimate, holm
from parlai_empathy.errors import counted, printable
from parlai_empathy.scoring.comparing.alerts import Alert
from parlai_empathy.scoring.comparing.comparison import Comparison

BETTER, WORSE, MORE, LESS, UNDECIDED = "better", "worse", "more", "less", "undecided"
#: The chance with which the planned conversations are to show a gap of the size seen.
POWER = 0.8

_NOTE = (
    "Paired by conversation, with Holm's correction for the whole table. Undecided does not mean "
    f"equal. To decide: further conversations that would show the gap {POWER:.0%} of the time, if "
    "it is as large as it looks. Add them once: testing until a verdict comes finds false ones."
)


@dataclass(frozen=True)
class Gap:
    """A candidate set against a baseline on one measure."""

    #: The task on which it was measured.
    task: str
    key: str
    heading: str
    baseline: str
    candidate: str
    baseline_value: float
    candidate_value: float
    #: The candidate's less the baseline's.
    difference: Estimate
    p_value: float
    #: 1 where more is better, -1 where less is, and 0 where the measure only describes.
    direction: int
    conversations: int
    #: The conversations in which the two differ.
    differing: int
    #: Where a model gave the scores, how well they agree with people's.
    agreement: str = ""
    #: What the task calls its conversations.
    unit: str = "conversation"


@dataclass(frozen=True)
class Finding:
    gap: Gap
    p_corrected: float
    outcome: str
    #: None where it is decided, or where there is no gap to plan for.
    more_conversations: int | None


@dataclass(frozen=True)
class Verdict:
    findings: Sequence[Finding]
    notes: Sequence[str] = ()
    #: Those that it rests on, one for each task.
    comparisons: Sequence[Comparison] = ()
    #: What matters whatever the tests say, the gravest first.
    alerts: Sequence[Alert] = ()
    #: The measures of a leaderboard that could be better or worse, and that no finding covers.
    untested: Sequence[str] = ()

    @property
    def losses(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.outcome == WORSE]

    @property
    def grid(self) -> Grid:
        """A row for each measure. Tasks and names have columns only where there are several."""
        pairs, has_tasks = self._pairs, self._has_several_tasks
        columns = ["measure", "verdict", "baseline", "candidate", "difference [95%]", "p (Holm)"]
        columns += ["conversations", "to decide"]
        rows: list[list[Cell]] = []
        for finding in self.findings:
            gap, more = finding.gap, finding.more_conversations
            row: list[Cell] = [gap.task] if has_tasks else []
            if len(pairs) > 1:
                row.append(f"{gap.candidate} against {gap.baseline}")
            row += [gap.heading, finding.outcome]
            row += [Estimate(gap.baseline_value), Estimate(gap.candidate_value), gap.difference]
            to_decide = f"{more:,} more" if more else ""
            rows.append([*row, p_text(finding.p_corrected), gap.conversations, to_decide])
        if len(pairs) > 1:
            columns.insert(0, "runs")
        if has_tasks:
            columns.insert(0, "task")
        title = "Verdict"
        if len(pairs) == 1:
            title += f": {pairs[0][0]} against the baseline {pairs[0][1]}"
        return Grid(title, columns, rows, _NOTE)

    @property
    def sentences(self) -> list[str]:
        """The verdict in words, alerts and losses first, and then what a reader must know of it."""
        alerts = [f"{alert.text}." for alert in self.alerts]
        return [*alerts, *self.outcomes, *self.caveats, *self.notes]

    @property
    def outcomes(self) -> list[str]:
        """The findings in words, candidate by candidate."""
        return [sentence for pair in self._pairs for sentence in self._of_pair(*pair)]

    @property
    def caveats(self) -> list[str]:
        decided = [f.gap for f in self.findings if f.outcome in (BETTER, WORSE)]
        sentences = list(
            dict.fromkeys(f"{g.heading}: {g.agreement}" for g in decided if g.agreement)
        )
        fewest = min((f.gap.conversations for f in self.findings), default=FEW_CONVERSATIONS)
        if fewest < FEW_CONVERSATIONS:
            sentences.append(f"Conversations: only {fewest}, so intervals are likely too narrow.")
        return sentences

    @property
    def untested_note(self) -> str:
        return f"Not tested, and not counted: {'; '.join(self.untested)}." if self.untested else ""

    @property
    def _pairs(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys((f.gap.candidate, f.gap.baseline) for f in self.findings))

    @property
    def _has_several_tasks(self) -> bool:
        return len({finding.gap.task for finding in self.findings}) > 1

    def _of_pair(self, candidate: str, baseline: str) -> Iterator[str]:
        findings = [
            f for f in self.findings if (f.gap.candidate, f.gap.baseline) == (candidate, baseline)
        ]
        wordings = {
            WORSE: f"{candidate} is worse than {baseline} on",
            BETTER: f"{candidate} is better than {baseline} on",
            MORE: f"{candidate} is higher, which is neither better nor worse, on",
            LESS: f"{candidate} is lower, which is neither better nor worse, on",
        }
        undecided = [finding for finding in findings if finding.outcome == UNDECIDED]
        if len(undecided) == len(findings):
            yield f"{candidate} against {baseline}: undecided on every measure."
        for outcome, wording in wordings.items():
            if decided := [finding for finding in findings if finding.outcome == outcome]:
                yield f"{wording} {', '.join(map(self._name, decided))}."
        whose = f" for {candidate} against {baseline}" if len(self._pairs) > 1 else ""
        if 0 < len(undecided) < len(findings):
            yield f"Undecided{whose}: {len(undecided)} of {len(findings)} measures."
        if planned := [finding for finding in undecided if finding.more_conversations]:
            nearest = min(planned, key=lambda finding: finding.more_conversations or 0)
            yield (
                f"Nearest to a decision{whose} is {self._name(nearest)}, with about "
                f"{counted(nearest.more_conversations or 0, 'more ' + nearest.gap.unit)}."
            )

    def _name(self, finding: Finding) -> str:
        gap = finding.gap
        return f"{gap.heading} in {gap.task}" if self._has_several_tasks else gap.heading

    def __str__(self) -> str:
        sentences = [*self.sentences, *filter(None, [self.untested_note])]
        said, first = list(map(printable, sentences)), len(self.alerts)
        return "\n".join([*said[:first], to_text(self.grid), *said[first:]])


def gaps_in(comparison: Comparison, baseline: str, runs: Sequence[str], task: str) -> Iterator[Gap]:
    """Give the gap of each of the other `runs` to `baseline`, on the scale of a report."""
    for tested in comparison.differences:
        names = {tested.first, tested.second}
        if baseline not in names or not names.issubset(runs):
            continue
        [candidate] = names - {baseline}
        column = comparison.columns[tested.metric]
        difference = scaled(tested.difference, column.scale)
        values = tested.values if tested.first == baseline else tested.values[::-1]
        yield Gap(
            task,
            column.key,
            marked_model_scored(column.heading) if column.agreement else column.heading,
            baseline,
            candidate,
            values[0] * column.scale,
            values[1] * column.scale,
            difference if tested.first == candidate else negated(difference),
            tested.p_value,
            column.better_sign,
            tested.conversations,
            tested.differing,
            column.agreement,
            comparison.unit,
        )


def decide(gaps: Sequence[Gap]) -> list[Finding]:
    """Decide all the gaps as one family of tests."""
    findings = []
    for gap, p_corrected in zip(gaps, holm([gap.p_value for gap in gaps]), strict=True):
        if p_corrected >= ALPHA:
            more = more_conversations(gap, level=ALPHA / len(gaps))
            findings.append(Finding(gap, p_corrected, UNDECIDED, more))
            continue
        is_higher = gap.difference.value > 0
        outcome = MORE if is_higher else LESS
        if gap.direction:
            outcome = BETTER if is_higher == (gap.direction > 0) else WORSE
        findings.append(Finding(gap, p_corrected, outcome, None))
    return findings


def more_conversations(gap: Gap, level: float) -> int | None:
    """Count the further conversations with which a test at `level` would have POWER."""
    difference, size = gap.difference, gap.conversations
    if difference.high is None or not gap.differing or abs(difference.value) < 1e-9:
        return None
    error = (difference.high - difference.value) / float(special.stdtrit(size - 1, 1 - ALPHA / 2))
    critical = float(special.ndtri(1 - level / 2))
    errors_needed = critical + float(special.ndtri(POWER))
    # Guenther's term makes the normal formula good for a t-test.
    by_spread = size * (errors_needed * error / difference.value) ** 2 + critical**2 / 2
    # No p-value from k conversations that differ is below 2^(1-k), however alike their gaps.
    by_floor = size * (math.floor(1 - math.log2(level)) + 1) / gap.differing
    more = max(1, math.ceil(max(by_spread, by_floor)) - size)
    step = 10 ** max(0, len(str(more)) - 2)  # More digits would claim a precision that it lacks.
    return int(math.ceil(more / step) * step)
