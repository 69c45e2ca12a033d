"""Load runs, give their figures intervals, and sort them into groups that can be compared."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core import registry
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import Column, columns_of
from parlai_empathy.core.runs import Run, llm_trouble_note
from parlai_empathy.core.simulation import Simulation
from parlai_empathy.core.task import Task
from parlai_empathy.errors import counted
from parlai_empathy.metrics.gold_on_offer import GOLD_ON_OFFER
from parlai_empathy.report.outdated import has_older_metrics, older_metrics_note
from parlai_empathy.report.profile.columns import versions
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.comparing.comparability import conflict, voided_keys
from parlai_empathy.scoring.comparing.logs import check_logs
from parlai_empathy.scoring.comparing.named_runs import NamedRun, Runs, named_runs
from parlai_empathy.scoring.comparing.openings import may_overlap, mismatch

_TITLE_FIELDS = ("task", "corpus", "stage", "split")


@dataclass(frozen=True)
class Entry:
    name: str
    run: Run
    #: The saved figures, with the logs' intervals or else the saved ones. A run from before a
    #: correction has the figures that its logs give today, and its signature says so.
    figures: Mapping[str, Estimate]
    answers: AnswerSet | None = None
    note: str = ""
    #: The metrics that the run was saved with, if it was scored again with today's.
    rescored_from: str | None = None

    @property
    def signature(self) -> Mapping[str, Any]:
        return self.run.signature

    @property
    def is_outdated(self) -> bool:
        """Whether the figures follow metrics that were corrected since."""
        return has_older_metrics(self.signature)

    @property
    def has_intervals(self) -> bool:
        return any(figure.low is not None for figure in self.figures.values())

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Those of its metrics that it has a figure for."""
        columns = columns_of(self.run.metrics)
        return {key: column for key, column in columns.items() if key in self.figures}

    def is_comparable(self, key: str) -> bool:
        return key not in voided_keys(self.signature, self.columns.values())


@dataclass(frozen=True)
class Group:
    title: str
    entries: Sequence[Entry]

    @property
    def task_type(self) -> type[Task]:
        task_type: type[Task] = registry.task_of(self.entries[0].signature)
        return task_type

    @property
    def is_sample(self) -> bool:
        return self.task_type.is_sample

    @property
    def is_simulated(self) -> bool:
        return _is_simulated(self.entries)

    @property
    def caveats(self) -> list[str]:
        """What the task says of all its figures."""
        caveats = self.task_type.caveats
        return list(dict.fromkeys(text for e in self.entries for text in caveats(e.signature)))


def load_groups(paths: Runs) -> list[Group]:
    """Load saved runs or results, and put those that can be compared into one group."""
    return groups_of(named_runs(paths, once=True))


def groups_of(runs: Sequence[NamedRun]) -> list[Group]:
    groups: list[list[Entry]] = []
    for given in progress.track(runs, "Checking the logs", unit="runs"):
        for name, run in _by_task(given.name, given.run):
            entry = _entry(name, run)
            fitting = (g for g in groups if not any(_conflict(entry, other) for other in g))
            if (group := next(fitting, None)) is None:
                reasons = (_other_conversations(other, entry) for g in groups for other in g)
                entry = replace(entry, note=entry.note or next(filter(None, reasons), ""))
                groups.append(group := [])
            group.append(entry)
    return [Group(_title(group, groups), group) for group in groups]


def notes_on(entries: Sequence[Entry]) -> list[str]:
    """Give what a reader must know wherever these runs' figures are shown."""
    notes = [entry.note for entry in entries if entry.note]
    older: dict[tuple[str, bool], list[str]] = {}
    for entry in entries:
        if entry.rescored_from or entry.is_outdated:
            settings = entry.rescored_from or str(entry.signature["metrics"])
            older.setdefault((settings, not entry.is_outdated), []).append(entry.name)
        if trouble := llm_trouble_note(entry.run, entry.name):
            notes.append(trouble)
        if skipped := entry.signature.get("skipped"):
            notes.append(
                f"{entry.name}: examples skipped, as its model always failed on them: "
                f"{len(skipped)} (coverage {entry.signature.get('coverage', 'unknown')})."
            )
    return notes + [older_metrics_note(names, *key) for key, names in older.items()]


def _conflict(first: Entry, second: Entry) -> str | None:
    def fields(entry: Entry) -> dict[str, Any]:
        # A run that had the gold reply on offer keeps its place, with its BLEU marked.
        # So does one with another version of the profile, which is then drawn apart.
        kept = entry.signature.keys() - versions(entry.run)
        return {k: v for k, v in entry.signature.items() if k in kept} | {GOLD_ON_OFFER: None}

    if _language(first) != _language(second):
        return "language"
    if _other_conversations(first, second):
        return "corpus_hash"
    return conflict(fields(first), fields(second))


def _other_conversations(first: Entry, second: Entry) -> str:
    """Say why two runs on logs stand apart; "" if they do not, or are of another task."""
    ours, theirs = first.signature, second.signature
    are_logs = may_overlap(ours) and may_overlap(theirs)
    if not are_logs or ours.get("corpus_hash") == theirs.get("corpus_hash"):
        return ""
    if not (first.answers and second.answers):
        return f"{first.name} and {second.name}: only their logs could say what they share."
    reason = mismatch({a.name: a.examples.values() for a in (first.answers, second.answers)})
    return reason and f"{reason}."


def _is_simulated(entries: Sequence[Entry]) -> bool:
    """Whether the conversations are simulated: the runs' own, or those that a judge rated."""
    signature = entries[0].signature
    judged = registry.task_of({"task": signature.get("judged_task")})
    return bool(signature.get("simulated")) or issubclass(judged, Simulation)


def _language(entry: Entry) -> str:
    return str(entry.signature.get("language") or "en")


def _by_task(name: str, run: Run) -> Iterator[tuple[str, Run]]:
    """Split an evaluation of several tasks, whose keys are `TASK/KEY`, into a run for each."""
    tasks = run.signature.get("tasks")
    if not isinstance(tasks, dict):
        yield name, run
        return
    shared = {key: value for key, value in run.signature.items() if key != "tasks"}
    run = replace(run, logs=None, seconds=None)
    uses = Counter(fields.get("task") for fields in tasks.values())
    for given, fields in tasks.items():
        task = fields.get("task")
        # ParlAI's prefix is the task as given where it can be, and else the teacher's id.
        prefixes = (given, f"{task}:{fields.get('corpus')}", task)
        prefix = next((f"{p}/" for p in prefixes if f"{p}/exs" in run.report), f"{given}/")
        report = {k.removeprefix(prefix): v for k, v in run.report.items() if k.startswith(prefix)}
        intervals = {
            key: run.intervals[prefix + key] for key in report if prefix + key in run.intervals
        }
        # Two settings of one task can share a table, in which a name stands for one row.
        part_name = name if uses[task] == 1 else f"{name} ({given})"
        yield (
            part_name,
            replace(run, report=report, intervals=intervals, signature=shared | fields, tables=()),
        )
    if run.tables:
        yield name, replace(run, report={}, signature=shared)


def _entry(name: str, run: Run) -> Entry:
    figures = {
        key: run.estimate(key)
        for key, value in run.report.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }
    if run.held_replies or (run.logs is not None and run.logs.exists()):
        return _entry_from_logs(name, run, figures)
    note = f"{name}: its logs, {run.logs.name}, are missing." if run.logs else ""
    return Entry(name, run, figures, note=note)


def _entry_from_logs(name: str, run: Run, saved: dict[str, Estimate]) -> Entry:
    answers = AnswerSet.of_run(run, name)
    check = check_logs(run, answers)
    if check.disagreeing:
        note = (
            f"{name}: its logs, with {counted(len(answers.examples), 'example')}, do not give the "
            f"saved {check.disagreeing[0]}, and are not used."
        )
        # The report may have been edited, so its saved intervals are in doubt too.
        return Entry(name, run, {key: Estimate(e.value) for key, e in saved.items()}, note=note)
    figures = saved | {key: f.estimate() for key, f in check.figures.items() if key in saved}
    if answers.signature.get("metrics") == run.signature.get("metrics"):
        return Entry(name, run, figures, answers)
    rescored = replace(run, signature=answers.signature)
    return Entry(name, rescored, figures, answers, rescored_from=run.signature["metrics"])


def _title(group: Sequence[Entry], groups: Sequence[Sequence[Entry]]) -> str:
    """The data's name, and whatever sets this group apart from others on the same data."""

    def data(entries: Sequence[Entry]) -> list[str]:
        return [str(value) for key in _TITLE_FIELDS if (value := entries[0].signature.get(key))]

    is_outdated = any(entry.is_outdated for entry in group)
    fields = [field for field in ("protocol", "language") if group[0].signature.get(field)]
    for other in groups:
        if other is not group and data(other) == data(group):
            differing = filter(None, (_conflict(a, b) for a in group for b in other))
            # "older metrics" says more than two long lists of settings.
            is_said = is_outdated != any(entry.is_outdated for entry in other)
            fields += [field for field in differing if not (field == "metrics" and is_said)]
    details = []
    for field in dict.fromkeys(fields):
        value = next((e.signature[field] for e in group if field in e.signature), None)
        details.append(f"{field} {'none' if value is None else value}")
    if is_outdated:
        details.append("older metrics")
    if _is_simulated(group):
        details.append("simulated")
    return ", ".join([*(data(group) or [group[0].name]), *details])
