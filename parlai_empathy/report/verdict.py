"""The verdict that opens a report: that of `empathy compare`, on the runs that allow one."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from parlai_empathy.core import registry
from parlai_empathy.core.display import SAMPLE_NOTE, Grid
from parlai_empathy.core.metric import columns_of
from parlai_empathy.core.results import Result
from parlai_empathy.core.runs import llm_trouble_note
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.rating_set import MODEL_JUDGED
from parlai_empathy.ratings.verdict import verdict
from parlai_empathy.report.profile.columns import count_left_out, profile_metrics, weaker_fits
from parlai_empathy.scoring.comparing.named_runs import NamedRun, Runs
from parlai_empathy.scoring.comparing.verdict import BETTER, LESS, MORE, UNDECIDED, WORSE, Verdict


class Opening:
    def __init__(
        self, given: Runs, runs: Sequence[NamedRun], baseline: str, metrics: Sequence[str] | None
    ) -> None:
        """`runs` are those that were `given`, loaded and named."""
        sources = _sources(given, runs)
        usable = [named for named in runs if _can_be_tested(named)]
        unusable = [named for named in runs if not _can_be_tested(named)]
        for named in unusable:
            if baseline == named.name or Path(baseline).resolve() == named.run.path.resolve():
                raise EmpathyError(
                    f"--baseline {baseline}: has no replies to test; evaluate one task with "
                    "--world-logs FILE.jsonl, and keep the logs beside the run"
                )
        decided = verdict(
            {named.name: sources[named.name] for named in usable},
            baseline=baseline,
            metrics=metrics,
            skip_lone_runs=True,
        )
        if not decided.findings:
            raise EmpathyError(f"--baseline {baseline}: no two of the runs answer the same task")
        compared = {name for comparison in decided.comparisons for name in comparison.figures}
        tested = [named for named in usable if named.name in compared]
        lone = [n.name for n in usable if n.name not in compared and not _is_judged(n)]
        self.alerts = [f"{alert.text}." for alert in decided.alerts]
        by_task = defaultdict(list)
        for finding in decided.findings:
            by_task[finding.gap.task].append(finding)
        parts = {task: Verdict(findings) for task, findings in by_task.items()}
        #: The verdict by task. Those with a loss come first.
        self.parts = {
            task: parts[task] for task in sorted(parts, key=lambda t: not parts[t].losses)
        }
        outcomes = Counter(finding.outcome for finding in decided.findings)
        self.summary = (
            f"Against the baseline: {outcomes[WORSE]} worse, {outcomes[BETTER]} better, "
            f"{outcomes[UNDECIDED]} undecided."
        )
        if described := outcomes[MORE] + outcomes[LESS]:
            self.summary += f" Neither better nor worse, but more or less: {described}."
        if decided.untested:
            self.summary += f" {decided.untested_note}"
        self.notes = [*decided.notes, *_caveats(tested)]
        if unusable:
            names = ", ".join(named.name for named in unusable)
            self.notes.append(f"In no verdict, for want of replies to test: {names}.")
        if lone:
            self.notes.append(f"In no verdict, as no other run has the task: {', '.join(lone)}.")
        self.grid = decided.grid
        if any(registry.task_of(named.run.signature).is_sample for named in tested):
            self.grid = replace(self.grid, title=f"{self.grid.title} ({SAMPLE_NOTE})")

    @property
    def whole_grid(self) -> Grid:
        """Away from the page, the table carries the words too."""
        words = [f"In {task}: {' '.join(part.sentences)}" for task, part in self.parts.items()]
        notes = [*self.alerts, self.summary, *words, self.grid.note, *self.notes]
        return replace(self.grid, note=" ".join(notes))


def listed(runs: Runs) -> Runs:
    """The runs in a form that can be read twice."""
    if isinstance(runs, str | os.PathLike | Result):
        return [runs]
    return runs if isinstance(runs, Mapping) else list(runs)


def _sources(given: Runs, runs: Sequence[NamedRun]) -> Mapping[str, str | Path | Result]:
    """The file or result behind each of the report's names."""
    if isinstance(given, Mapping):
        return dict(zip((named.name for named in runs), given.values(), strict=True))
    results = iter({id(run): run for run in given if isinstance(run, Result)}.values())
    return {named.name: named.run.path if named.is_file else next(results) for named in runs}


def _is_judged(named: NamedRun) -> bool:
    signature = named.run.signature
    return signature.get("kind") == MODEL_JUDGED and "judged_task" in signature


def _can_be_tested(named: NamedRun) -> bool:
    run = named.run
    has_replies = bool(run.held_replies or (run.logs and run.logs.exists()))
    return _is_judged(named) or (has_replies and "tasks" not in run.signature)


def _caveats(tested: Sequence[NamedRun]) -> list[str]:
    """The verdict may be all that is read, so it repeats what the sections warn of."""
    notes = []
    for named in tested:
        run = named.run
        notes += registry.task_of(run.signature).caveats(run.signature)
        notes.append(llm_trouble_note(run, named.name))
    if any(profile_metrics(named.run) for named in tested):
        is_weaker = any(weaker_fits(named.run) for named in tested)
        notes.append(f"The profile is model-scored{', by its weaker version' * is_weaker}.")
    for named in tested:
        if columns := columns_of(profile_metrics(named.run)).values():
            replies = named.run.replies()
            if count := count_left_out(replies, columns):
                notes.append(
                    f"It leaves out {count:,} of the {len(replies):,} replies in {named.name}, as "
                    "not English."
                )
    return list(dict.fromkeys(filter(None, notes)))
