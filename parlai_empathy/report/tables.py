"""The tables of one group of runs."""

import math
import pkgutil
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core import registry
from parlai_empathy.core.display import NO_WIDTH_NOTE, Cell, Grid, has_no_width, p_text, scaled
from parlai_empathy.core.intervals import RESAMPLES, Estimate
from parlai_empathy.core.metric import Column, columns_of
from parlai_empathy.core.runs import llm_trouble_note
from parlai_empathy.core.signature import is_as_published, signature_line
from parlai_empathy.metrics.gold_on_offer import GOLD_ON_OFFER
from parlai_empathy.report.groups import Entry, Group, notes_on
from parlai_empathy.report.profile.columns import mixed_fields, profile_metrics
from parlai_empathy.scoring import diagnostics
from parlai_empathy.scoring.answers import AnswerSet, is_of_a_task
from parlai_empathy.scoring.comparing.comparability import (
    fairness_note,
    hold_own_conversations,
    on_shared_examples,
)
from parlai_empathy.scoring.comparing.comparison import Comparison, compare_answers
from parlai_empathy.scoring.diagnostics import Breakdown

_GROUPING_NAMES = {"valence": "positive or negative emotion", "turn": "turn", "emotion": "emotion"}
_COMMONEST = 5
#: Ten replies are a large share of fewer than this, however varied they are.
_FEWEST_FOR_TOP_TEN = 100
_NOT_COMPARABLE = "not comparable"
_OUTDATED_BESIDE_PUBLISHED = (
    "The runs above have older metrics: score them again before setting them beside these."
)

#: By run, then by key.
_Figures = Mapping[str, Mapping[str, Estimate]]


def published_for(signature: Mapping[str, Any]) -> Grid | None:
    """Give the figures that papers report for a run's task, if the run is on their data."""
    if not is_as_published(signature):
        return None
    if judged := signature.get("judged_task"):
        published: Grid | None = registry.task_of({"task": judged}).published_ratings(signature)
    else:
        published = registry.task_of(signature).published(signature)
    return published


def coverage_of(entry: Entry) -> tuple[str, ...]:
    """What tells apart runs that have equally many examples, but not the same ones."""
    return tuple(str(entry.signature.get(field)) for field in ("subset", "subset_seed", "skipped"))


class Tables:
    """Its columns are those of the runs' metrics. A task may name a subclass in `Task.tables`."""

    #: What is resampled.
    unit = "conversation"

    def __init__(self, group: Group, training: Set[str] | None = None) -> None:
        """`training` has the task's training utterances, for the share of copies."""
        self._group, self._training = group, training
        in_order = columns_of(metric for entry in group.entries for metric in entry.run.metrics)
        runs = [entry.run for entry in group.entries]
        of_profile = columns_of(metric for run in runs for metric in profile_metrics(run))
        self._mixed_fields = mixed_fields(runs)
        #: Those that any run has a figure for. The profile has tables of its own.
        self.columns = {
            key: column
            for key, column in in_order.items()
            if key not in of_profile and any(key in entry.columns for entry in group.entries)
        }
        self.entries = self._ranked(group.entries, {e.name: e.figures for e in group.entries})
        self._logged = [entry for entry in self.entries if entry.answers]

    @property
    def ranking_columns(self) -> list[Column]:
        return [column for column in self.columns.values() if column.ranks]

    def heading(self, key: str) -> str:
        return self.columns[key].heading

    def _ranked(self, entries: Sequence[Entry], figures: _Figures) -> list[Entry]:
        """Put the best first, by the first ranking column that all the runs have."""

        def value(entry: Entry, key: str) -> float:
            figure = figures[entry.name].get(key) if entry.is_comparable(key) else None
            return figure.value if figure else -math.inf

        keys = [column.key for column in self.ranking_columns]
        keys.sort(key=lambda key: any(value(entry, key) == -math.inf for entry in entries))
        return sorted(entries, key=lambda entry: [-value(entry, key) for key in keys])

    @cached_property
    def shared(self) -> list[AnswerSet]:
        """The runs that have logs, on the examples that they share; none if there are none."""
        systems = [entry.answers for entry in self._logged if entry.answers]
        if not systems or not set.intersection(*(set(system.examples) for system in systems)):
            return []
        return on_shared_examples(systems)

    @cached_property
    def _in_prose(self) -> list[AnswerSet]:
        return [answers for answers in self.shared if answers.is_prose]

    @cached_property
    def _comparison(self) -> Comparison | None:
        if len(self.shared) < 2:
            return None
        keys = [key for key, c in self.columns.items() if c.is_tested and c.is_headline]
        keys = [key for key in keys if not self._is_of_mixed_versions(self.columns[key])]
        barred = {(e.name, key) for e in self._logged for key in keys if not e.is_comparable(key)}
        return compare_answers(self.shared, keys, barred=barred)

    @property
    def comparison(self) -> Comparison | None:
        """The tests behind the table of differences; None if no two systems can be tested."""
        return self._comparison

    def _is_of_mixed_versions(self, column: Column) -> bool:
        """Whether it rests on a profile of which the runs have different versions."""
        return not self._mixed_fields.isdisjoint(column.barred_by)

    @cached_property
    def _has_own_conversations(self) -> bool:
        """Such runs share conversations, in which each may have another number of replies."""
        return bool(self.shared) and hold_own_conversations(self.shared)

    @cached_property
    def _is_cut(self) -> bool:
        """Whether the runs with logs cover different examples."""
        keys = [entry.answers.examples for entry in self._logged if entry.answers]
        if self._has_own_conversations:
            return len({frozenset(key[0] for key in of_run) for of_run in keys}) > 1
        return len(set(map(frozenset, keys))) > 1

    def _extent(self, comparison: Comparison, shared: str = "") -> str:
        if self._has_own_conversations:
            return f"{comparison.conversations:,} {shared}{self.unit}s"
        return f"{comparison.examples:,} {shared}examples"

    def leaderboards(self) -> Iterator[Grid]:
        entries = [entry for entry in self.entries if entry.figures]
        has_board = any(column.is_shown for column in self.columns.values())
        if has_board:
            yield from self._boards(entries)
        # No metric here knows the figures of one of ParlAI's own teachers.
        unknown = [e for e in entries if not (has_board and is_of_a_task(e.signature))]
        yield from self._other_figures([entry for entry in unknown if not entry.run.tables])
        yield from self._published()

    def _boards(self, entries: Sequence[Entry]) -> Iterator[Grid]:
        counts = {e.name: e.signature.get("examples", e.run.report.get("exs")) for e in entries}
        title, note = "Leaderboard", ""
        if self._is_cut and (comparison := self._comparison):
            ranked = self._ranked(self._logged, comparison.figures)
            sizes = dict.fromkeys(comparison.figures, comparison.examples)
            if self._has_own_conversations:
                sizes |= {answers.name: len(answers.examples) for answers in self.shared}
            heading = f"Leaderboard on the {self._extent(comparison, 'shared ')}"
            yield self._board(heading, ranked, comparison.figures, sizes, "")
        coverages = {(counts[e.name], *coverage_of(e)) for e in entries}
        is_told_by_logs = self._has_own_conversations and all(e.answers for e in entries)
        if self._is_cut or (len(coverages) > 1 and not is_told_by_logs):
            title = "Each run on its own examples"
            note = "The runs cover different examples, so this table is no ranking."
        yield self._board(title, entries, {e.name: e.figures for e in entries}, counts, note)

    def _published(self) -> Iterator[Grid]:
        if not (published := published_for(self.entries[0].signature)):
            return
        if any(entry.is_outdated for entry in self.entries):
            published = replace(published, note=f"{_OUTDATED_BESIDE_PUBLISHED} {published.note}")
        yield published

    def _board(
        self,
        title: str,
        entries: Sequence[Entry],
        figures: _Figures,
        counts: Mapping[str, Any],
        note: str,
    ) -> Grid:
        columns = [
            column
            for key, column in self.columns.items()
            if column.is_shown and any(key in of_run for of_run in figures.values())
        ]
        rows = [
            [e.name, counts[e.name], *(_cell(e, column, figures[e.name]) for column in columns)]
            for e in entries
        ]
        notes = [note, *notes_on(entries), fairness_note(self.shared)]
        if any(entry.answers or entry.has_intervals for entry in entries):
            notes.insert(0, f"In brackets: 95% intervals, by {self.unit}.")
        if bare := [e.name for e in entries if not (e.answers or e.has_intervals or e.note)]:
            notes.append(f"No world logs, so no intervals: {', '.join(bare)}.")
        if offered := [entry.name for entry in entries if entry.signature.get(GOLD_ON_OFFER)]:
            notes.append(
                f"{', '.join(offered)}: the gold reply was on offer, so BLEU, ROUGE and Dist are "
                "not comparable."
            )
            if any(profile_metrics(e.run) for e in entries if e.name in offered):
                notes.append("Nor is the profile, which is left out.")
        if mixed := [column.heading for column in columns if self._is_of_mixed_versions(column)]:
            notes.append(
                f"{', '.join(mixed)}: from different versions of the profile, so neither "
                "comparable nor tested."
            )
        if any(has_no_width(cell) for row in rows for cell in row):
            notes.append(NO_WIDTH_NOTE)
        is_on_candidates = any("candidates" in column.barred_by for column in columns)
        if is_on_candidates and any(e.signature.get("candidates") == "drawn" for e in entries):
            notes.append("P@k is on drawn candidates, not on lists that came with the corpus.")
        notes += [*dict.fromkeys(column.note for column in columns), *self._caveats()]
        headings = ["Run", "Examples", *(self.heading(column.key) for column in columns)]
        return Grid(title, headings, rows, " ".join(filter(None, notes)))

    def _caveats(self) -> list[str]:
        return self._group.caveats

    @staticmethod
    def _other_figures(entries: Sequence[Entry]) -> Iterator[Grid]:
        keys = dict.fromkeys(key for entry in entries for key in entry.figures)
        if keys:
            rows: list[list[Cell]] = [[k, *(e.run.report.get(k) for e in entries)] for k in keys]
            yield Grid("Figures", ["Key", *(entry.name for entry in entries)], rows)

    def flagged(self) -> Iterator[Grid]:
        for entry in self.entries:
            answers = entry.answers
            if answers and (grid := answers.task_type.flagged(answers.signature, answers.records)):
                yield replace(grid, title=f"{entry.name}: {grid.title}")

    def own_tables(self) -> Iterator[Grid]:
        for entry in self.entries:
            for index, table in enumerate(entry.run.tables):
                trouble = "" if index else llm_trouble_note(entry.run, entry.name)
                note = f"{table.note} {trouble}".strip()
                yield Grid(f"{entry.name}: {table.title}", table.columns, table.rows, note)

    def differences(self) -> Iterator[Grid]:
        if not (comparison := self._comparison) or not comparison.differences:
            return
        rows: list[list[Cell]] = [
            [
                self.heading(d.metric),
                d.first,
                d.second,
                scaled(d.difference, self.columns[d.metric].scale),
                p_text(d.p_corrected),
                "yes" if d.significant else "no",
            ]
            for d in comparison.differences
        ]
        note = (
            f"Paired by {self.unit}, on {self._extent(comparison)}. Each interval is for "
            f"its row alone; p is corrected by Holm's method for the whole table."
        )
        yield Grid("Differences", ["Metric", "A", "B", "A less B", "p", "Significant"], rows, note)

    def diagnostics(self) -> Iterator[Grid]:
        if not self._in_prose:
            return
        first = self._in_prose[0]
        by_run = {
            a.name: diagnostics.shares(a, a.resampler(), self._training) for a in self._in_prose
        }
        columns = [column for column in diagnostics.SHARES if column.key in by_run[first.name]]
        sizes = sorted({len(answers.examples) for answers in self._in_prose})
        if sizes[0] < _FEWEST_FOR_TOP_TEN:
            columns = [column for column in columns if column.key != "top10_share"]
        extent = f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"
        yield Grid(
            "Kinds of reply, in percent",
            ["Run", *(column.heading for column in columns)],
            [[name, *(shares.get(c.key) for c in columns)] for name, shares in by_run.items()],
            f"Of {extent} replies. {diagnostics.detector_note(first)}".strip(),
        )

    def commonest(self) -> Iterator[Grid]:
        rows: list[list[Cell]] = [
            [answers.name, reply, count]
            for answers in self.shared
            if answers.has_replies
            for reply, count in diagnostics.commonest(answers, _COMMONEST)
        ]
        if rows:
            yield Grid("Commonest replies", ["Run", "Reply", "Times"], rows)

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Breakdown]]:
        """By grouping, then by run."""
        by_grouping: dict[str, dict[str, Breakdown]] = {by: {} for by in diagnostics.GROUPINGS}
        systems = [answers for answers in self.shared if not answers.is_labels]
        for answers in progress.track(systems, "Scoring each group of examples", unit="runs"):
            for by, by_run in by_grouping.items():
                by_run[answers.name] = diagnostics.breakdown(answers, by, RESAMPLES, 0)
        return by_grouping

    def by_group(self, by: str) -> Iterator[tuple[Grid, str]]:
        """Give a table for each column that ranks, with that column's heading."""
        if self._group.is_simulated:
            return  # What ranks them is of a whole conversation, and of no turn.
        entries = {entry.name: entry for entry in self._logged}
        for column in self.ranking_columns:
            runs = {
                name: groups
                for name, groups in self.breakdowns[by].items()
                if len(groups) > 1
                and entries[name].is_comparable(column.key)
                and all(column.key in figures for _, figures in groups.values())
            }
            if runs:
                rows: list[list[Cell]] = [
                    [group, size, *(_in_group(column, groups, group) for groups in runs.values())]
                    for group, (size, _) in next(iter(runs.values())).items()
                ]
                heading = self.heading(column.key)
                title = f"{heading} by {_GROUPING_NAMES[by]}"
                yield Grid(title, [by.capitalize(), "Examples", *runs], rows), heading

    def signatures(self) -> Grid:
        rows = [[entry.name, signature_line(entry.signature)] for entry in self.entries]
        return Grid("Signatures", ["Run", "Signature"], rows)


def tables_of(group: Group, training: Set[str] | None) -> Tables:
    """Make the tables that the group's task asks for."""
    name = group.task_type.tables
    tables_type: type[Tables] = pkgutil.resolve_name(name) if name else Tables
    return tables_type(group, training)


def _in_group(column: Column, groups: Breakdown, group: str) -> Cell:
    return scaled(groups[group][1][column.key], column.scale) if group in groups else None


def _cell(entry: Entry, column: Column, figures: Mapping[str, Estimate]) -> Cell:
    if column.key not in figures:
        return None
    if not entry.is_comparable(column.key):
        return _NOT_COMPARABLE
    return scaled(figures[column.key], column.scale)
