"""Load runs, give their figures intervals, and sort them into groups that can be compared."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.intervals import RESAMPLES, Estimate
from parlai_empathy.robot.stages import KIND as ROBOT
from parlai_empathy.runs import Run, load_run
from parlai_empathy.scoring.answers import Answers
from parlai_empathy.scoring.comparability import GOLD_SENSITIVE, conflict, run_names
from parlai_empathy.scoring.comparison import agrees
from parlai_empathy.scoring.robot import estimates

_TITLE_FIELDS = ("task", "corpus", "stage", "split")


@dataclass(frozen=True)
class Entry:
    name: str
    run: Run
    #: The saved figures, with an interval wherever the logs give the same figure again.
    figures: Mapping[str, Estimate]
    answers: Answers | None = None
    note: str = ""

    @property
    def signature(self) -> Mapping[str, Any]:
        return self.run.signature

    def is_comparable(self, key: str) -> bool:
        return not (self.signature.get("gold_on_offer") and key in GOLD_SENSITIVE)


@dataclass(frozen=True)
class Group:
    title: str
    entries: Sequence[Entry]

    @property
    def is_sample(self) -> bool:
        return str(self.entries[0].signature.get("task")).startswith("empathy_sample")


def load_groups(paths: Sequence[Path]) -> list[Group]:
    paths = list({path.resolve(): path for path in paths}.values())
    groups: list[list[Entry]] = []
    for path, name in zip(paths, run_names(paths), strict=True):
        for run in _by_task(load_run(path)):
            entry = _entry(name, run)
            fitting = (g for g in groups if not any(_conflict(entry, other) for other in g))
            if (group := next(fitting, None)) is None:
                groups.append(group := [])
            group.append(entry)
    return [Group(_title(group, groups), group) for group in groups]


def _conflict(first: Entry, second: Entry) -> str | None:
    # A run that had the gold reply on offer keeps its place, with its BLEU marked.
    alike = {"gold_on_offer": None}
    return conflict({**first.signature, **alike}, {**second.signature, **alike})


def _by_task(run: Run) -> Iterator[Run]:
    """An evaluation of several tasks has keys such as `empathy_reddit/p@1,100`."""
    tasks = run.signature.get("tasks")
    if not isinstance(tasks, dict):
        yield run
        return
    shared = {key: value for key, value in run.signature.items() if key != "tasks"}
    run = replace(run, logs=None, seconds=None)
    for given, fields in tasks.items():
        task = fields.get("task")
        # ParlAI's prefix is the task as given where it can be, and else the teacher's id.
        prefixes = (given, f"{task}:{fields.get('corpus')}", task)
        prefix = next((f"{p}/" for p in prefixes if f"{p}/exs" in run.report), f"{given}/")
        report = {k.removeprefix(prefix): v for k, v in run.report.items() if k.startswith(prefix)}
        yield replace(run, report=report, signature=shared | fields, tables=())
    if run.tables:
        yield replace(run, report={}, signature=shared)


def _entry(name: str, run: Run) -> Entry:
    figures = {
        key: Estimate(value)
        for key, value in run.report.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }
    if run.logs is None:
        if run.signature.get("kind") == ROBOT:  # Its logs may not be published; its intervals may.
            figures = _with_saved_intervals(run, figures)
        return Entry(name, run, figures)
    if not run.logs.exists():
        return Entry(name, run, figures, note=f"{name}: its logs, {run.logs.name}, are missing.")
    answers = Answers.of_run(run, name)
    sampling = run.signature.get("resamples", RESAMPLES), run.signature.get("resample_seed", 0)
    again = answers.figures(answers.resampler(*sampling))
    odd = [key for key in again if key in figures and not agrees(run, key, again[key])]
    if odd:
        note = (
            f"{name}: its logs, with {len(answers.examples):,} examples, do not give the saved "
            f"{odd[0]}, and are not used."
        )
        return Entry(name, run, figures, note=note)
    figures |= {key: figure.estimate() for key, figure in again.items() if key in figures}
    if answers.is_robot and answers.has_replies:
        figures |= {k: e for k, e in estimates(answers, *sampling).items() if k in figures}
    return Entry(name, run, figures, answers)


def _with_saved_intervals(run: Run, figures: Mapping[str, Estimate]) -> dict[str, Estimate]:
    saved = read_json(run.path).get("intervals", {})
    try:
        return {k: Estimate(e.value, *map(float, saved.get(k, ()))) for k, e in figures.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise EmpathyError(f'{run.path}: not a run: its "intervals" are damaged') from error


def _title(group: Sequence[Entry], groups: Sequence[Sequence[Entry]]) -> str:
    """The data's name, and whatever sets this group apart from others on the same data."""

    def data(entries: Sequence[Entry]) -> list[str]:
        return [str(value) for key in _TITLE_FIELDS if (value := entries[0].signature.get(key))]

    fields = ["protocol"] if group[0].signature.get("protocol") else []
    for other in groups:
        if other is not group and data(other) == data(group):
            fields += filter(None, (_conflict(a, b) for a in group for b in other))
    details = []
    for field in dict.fromkeys(fields):
        value = next((e.signature[field] for e in group if field in e.signature), None)
        details.append(f"{field} {'none' if value is None else value}")
    return ", ".join([*(data(group) or [group[0].name]), *details])
