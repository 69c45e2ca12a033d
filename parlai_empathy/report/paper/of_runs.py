"""A paper's table of the figures of saved runs."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import getattr_static
from pathlib import Path

from parlai_empathy.core import registry
from parlai_empathy.core.display import scaled
from parlai_empathy.core.intervals import RESAMPLES
from parlai_empathy.core.metric import Column, columns_of
from parlai_empathy.core.runs import Run
from parlai_empathy.core.task import Task
from parlai_empathy.errors import EmpathyError, counted, listed
from parlai_empathy.metrics.supplied import PPL_KEY, is_plausible
from parlai_empathy.report.groups import Entry, Group, groups_of, notes_on
from parlai_empathy.report.paper import comparable, methods, published
from parlai_empathy.report.paper.cells import Measured, legend, system_rows
from parlai_empathy.report.paper.choices import (
    Choices,
    Members,
    baseline_row,
    chosen_headings,
    members_of,
)
from parlai_empathy.report.paper.table import Heading, PaperTable, Test
from parlai_empathy.report.tables import tables_of
from parlai_empathy.scoring.comparing.comparison import Comparison, compare_answers
from parlai_empathy.scoring.comparing.named_runs import NamedRun, named_runs, run_names


def run_members(rows: Sequence[str]) -> Members:
    """Give the files of each row."""
    if not rows:
        raise EmpathyError("give one or more runs, each as FILE or NAME=FILE; or else --ratings")
    members = members_of(
        rows, files_named, lambda files: run_names(list(map(Path, files))), "no such file"
    )
    files = [file for of_row in members.values() for file in of_row]
    real = list(map(os.path.realpath, files))
    if repeated := [file for n, file in enumerate(files) if real[n] in real[:n]]:
        raise EmpathyError(f"{repeated[0]}: is given twice")
    return members


def files_named(text: str) -> list[str]:
    """List the files that a name or pattern stands for. No shell expands NAME=seed-*.json."""
    text = os.path.expanduser(text)
    matches = [text] if os.path.exists(text) else sorted(glob.glob(text))
    return list(map(os.path.normpath, matches))


class RunTable:
    """Runs that may stand in one table, with the columns that they may share."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._members = run_members(choices.rows)
        files = [file for of_row in self._members.values() for file in of_row]
        named = {given.name: given for given in _loaded(files)}
        seeds = [
            given
            for row, of_row in self._members.items()
            for given in comparable.as_seeds(row, [named[file] for file in of_row])
        ]
        _check_choices(choices, self._members, [given.run for given in seeds])
        self._entries = _entries(seeds)
        comparable.refuse_other_data(self._entries)
        comparable.refuse_unlike_without_logs(self._entries)
        in_order = columns_of(metric for entry in self._entries for metric in entry.run.metrics)
        self._columns = {
            key: column
            for key, column in in_order.items()
            if any(key in entry.columns for entry in self._entries)
        }
        self._warnings = notes_on(self._entries)

    @property
    def runs(self) -> list[Run]:
        return [entry.run for entry in self._entries]

    def build(self, resamples: int = RESAMPLES, seed: int = 0) -> PaperTable:
        choices, entries = self._choices, self._entries
        known = {key: _heading(column) for key, column in self._columns.items()}
        usual = [key for key, c in self._columns.items() if c.is_shown and self._holders(key)]
        headings = chosen_headings(choices, known, usual)
        comparison = self._compare([heading.key for heading in headings], resamples, seed)
        headings, mixed = self._shareable(headings, comparison)
        measured = self._measured(headings, mixed, comparison)
        members, baseline = self._with_baseline(comparison)
        rows = system_rows(members, headings, measured, baseline, choices)
        group = Group("", entries)
        columns = {heading.key: self._columns[heading.key] for heading in headings}
        quoted = published.quoted(choices, list(columns))
        others = [*published.of_task(choices, entries[0].signature, columns), *quoted]
        shares = [key for key, column in columns.items() if column.scale == 100]
        self._warnings += published.scale_warnings(quoted, headings, rows, shares)
        self._warnings += self._perplexity_warnings() if PPL_KEY in columns else ()
        extent = self._extent(comparison)
        notes = [
            *legend(members, headings, rows, baseline),
            *self._column_notes(headings, mixed, comparison),
            *group.caveats,
            *published.source_notes(others),
        ]
        setup = methods.Setup(
            {
                name: [e for e in entries if e.name in files]
                for name, files in self._members.items()
            },
            {key: self._holders(key) for key in columns},
            extent,
            tables_of(group, None).unit,
            [resamples]
            if comparison
            else [e.signature.get("resamples", RESAMPLES) for e in entries],
            baseline,
            group.caveats,
        )
        prose, warnings = methods.of_runs(setup, headings, rows)
        return PaperTable(
            f"Results on {methods.data_name(entries[0].signature)} ({extent}).",
            ["System"],
            headings,
            rows,
            choices.decimals,
            [other.row for other in others],
            list(dict.fromkeys(filter(None, notes))),
            prose,
            [w for w in dict.fromkeys([*self._warnings, *warnings]) if w not in group.caveats],
        )

    def _holders(self, key: str) -> list[Entry]:
        """The runs that have the figure, and in which it means something."""
        return [e for e in self._entries if key in e.columns and e.is_comparable(key)]

    def _perplexity_warnings(self) -> Iterator[str]:
        for entry in self._holders(PPL_KEY):
            if not is_plausible(value := entry.figures[PPL_KEY].value):
                yield (
                    f"{entry.name}: a perplexity of {value:,.2f} is implausible; check whether its "
                    "file needed --loss-column, --nll-column or --ppl-column."
                )

    def _compare(self, keys: Sequence[str], resamples: int, seed: int) -> Comparison | None:
        """Compute the figures on the shared examples. Without every run's logs there are none."""
        systems = [entry.answers for entry in self._entries if entry.answers]
        if bare := [entry.name for entry in self._entries if not entry.answers]:
            if self._choices.baseline:
                raise EmpathyError(f"{bare[0]}: has no logs, which --baseline needs for its tests")
            return None
        tested = keys if self._choices.baseline else []
        barred = {(e.name, k) for e in self._entries for k in tested if not e.is_comparable(k)}
        comparison = compare_answers(systems, tested, resamples, seed, barred=barred)
        self._warnings += comparison.notes
        return comparison

    def _saved_only(self, key: str, comparison: Comparison | None) -> list[Entry]:
        """The runs whose logs cannot give the figure again, as none can give perplexity."""
        figures = comparison.figures if comparison else {}
        return [e for e in self._holders(key) if key not in figures.get(e.name, {})]

    def _shareable(
        self, headings: Sequence[Heading], comparison: Comparison | None
    ) -> tuple[list[Heading], dict[str, str]]:
        """Give the columns that stay, and by key what the runs of a mixed one differ in."""
        kept, mixed = [], {}
        for heading in headings:
            key, holders = heading.key, self._holders(heading.key)
            if not holders:
                raise EmpathyError(
                    f"--columns {key}: means nothing, as the gold reply was on offer"
                )
            reason = comparable.mixed_setting(holders, key)
            if not reason and (saved := self._saved_only(key, comparison)):
                # Any other holder's figure is on the examples that all the runs share.
                involved = holders if len(saved) == len(holders) else self._entries
                if field := comparable.unlike_as_saved(involved):
                    reason = field, f"the runs differ in {field}, and their logs cannot give it"
            if not reason:
                kept.append(heading)
            elif self._choices.allows_mixed:
                kept.append(replace(heading, direction=0))
                mixed[key] = reason[0]
            elif self._choices.columns:
                raise EmpathyError(
                    f"--columns {key}: {reason[1]}; --allow-mixed shows it unranked, with a note"
                )
            else:
                self._warnings.append(f"{key} is left out: {reason[1]}.")
        if not kept:
            raise EmpathyError(f"the runs can share no column: {self._warnings[-1]}")
        return kept, mixed

    def _measured(
        self, headings: Sequence[Heading], mixed: Mapping[str, str], comparison: Comparison | None
    ) -> Measured:
        figures = {entry.name: dict(entry.figures) for entry in self._entries}
        for name, on_shared in comparison.figures.items() if comparison else ():
            figures.setdefault(name, {}).update(on_shared)
        scales = {heading.key: self._columns[heading.key].scale for heading in headings}
        for entry, key in ((entry, key) for entry in self._entries for key in scales):
            if key not in entry.columns or not entry.is_comparable(key):
                figures[entry.name].pop(key, None)
        return Measured(
            {
                name: {key: scaled(of_run[key], scales[key]) for key in scales if key in of_run}
                for name, of_run in figures.items()
            },
            {
                (d.metric, d.first, d.second): Test(d.difference.value, d.p_value)
                for d in (comparison.differences if comparison else ())
                if d.metric not in mixed
            },
        )

    def _with_baseline(self, comparison: Comparison | None) -> tuple[Members, str | None]:
        """Give the rows, and the baseline's name. A task's own baseline gets a row if named."""
        if not (typed := self._choices.baseline) or not comparison:
            return self._members, None
        files = {entry.name for entry in self._entries}
        of_task = {name: [name] for name in comparison.figures if name not in files}
        baseline = baseline_row(typed, of_task | self._members, files_named)
        return self._members if baseline in self._members else of_task | self._members, baseline

    def _extent(self, comparison: Comparison | None) -> str:
        signature = self._entries[0].signature
        if signature.get("simulated") and comparison:
            return counted(comparison.conversations, comparison.unit)
        if signature.get("simulated") and "conversations" in signature:
            return counted(signature["conversations"], "conversation")
        count = comparison.examples if comparison else signature.get("examples")
        whole = signature.get("split_examples")
        if count is None:
            return "an unrecorded number of examples"
        return (
            f"{count:,} of {whole:,} examples"
            if whole and count < whole
            else counted(count, "example")
        )

    def _column_notes(
        self, headings: Sequence[Heading], mixed: Mapping[str, str], comparison: Comparison | None
    ) -> Iterator[str]:
        for heading in headings:
            key = heading.key
            if key in mixed:
                field = mixed[key].replace("_", " ")
                yield f"{heading.text} is not comparable between rows, which differ in {field}."
            if comparison and any(
                entry.answers and len(entry.answers.examples) > comparison.examples
                for entry in self._saved_only(key, comparison)
            ):
                yield f"{heading.text} is over all of each system's own examples."
            column = self._columns[key]
            # Under the author's own heading, nothing else says which column is meant.
            is_renamed = column.note and heading.text != column.heading
            yield f"{heading.text}: {column.note}" if is_renamed else column.note
        voided = {e.name for e in self._entries for h in headings if not e.is_comparable(h.key)}
        if names := [name for name, files in self._members.items() if voided.intersection(files)]:
            yield f"{listed(names)} had the gold reply on offer; figures that this voids are blank."


def _loaded(files: Sequence[str]) -> list[NamedRun]:
    """Load the runs in their order, each named by its file."""
    named = named_runs({file: file for file in files})
    if several := [given.name for given in named if "tasks" in given.run.signature]:
        raise EmpathyError(f"{several[0]}: holds several tasks; evaluate one at a time")
    return named


def _check_choices(choices: Choices, members: Members, runs: Sequence[Run]) -> None:
    """Refuse a mistyped name before the logs are read, which takes seconds for each run."""
    columns = {
        key: column
        for run in runs
        for key, column in columns_of(run.metrics).items()
        if key in run.report
    }
    if not columns:
        return  # `_checked` can say what these runs are.
    known = {key: _heading(column) for key, column in columns.items()}
    chosen = {h.key: columns[h.key] for h in chosen_headings(choices, known, list(known))}
    published.quoted(choices, list(chosen))
    published.of_task(choices, runs[0].signature, chosen)
    # Only the logs tell what a task's own baseline is called.
    task_type = registry.task_of(runs[0].signature)
    has_baseline = getattr_static(task_type, "baseline") is not getattr_static(Task, "baseline")
    if choices.baseline and not has_baseline:
        baseline_row(choices.baseline, members, files_named)


def _entries(named: Sequence[NamedRun]) -> list[Entry]:
    by_file = {entry.name: entry for group in groups_of(named) for entry in group.entries}
    return [_checked(by_file[given.name]) for given in named]


def _checked(entry: Entry) -> Entry:
    if entry.run.tables and not entry.columns:
        raise EmpathyError(
            f"{entry.name}: holds tables of ratings; give the study, the table or the judge's "
            ".ratings.jsonl itself, with --ratings"
        )
    if not entry.answers and entry.run.logs and entry.run.logs.exists():
        raise EmpathyError(f"{entry.note} Score them again with empathy score.")
    return entry


def _heading(column: Column) -> Heading:
    """A column that comes with a caveat is ranked only if the author says so."""
    direction = 0 if column.note else column.better_sign
    return Heading(column.key, column.heading, direction)
