"""A profile as tables, with all that a reader must know of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from parlai_empathy.core.display import NO_WIDTH_NOTE, Cell, Grid, has_no_width, p_text
from parlai_empathy.core.intervals import FEW_CONVERSATIONS, Estimate
from parlai_empathy.core.metric import Column, columns_of
from parlai_empathy.metrics.profile import FIT_ABOVE_GOLD, ContextFit
from parlai_empathy.report.groups import Entry, Group
from parlai_empathy.report.profile.columns import (
    SHOWS,
    behaviours,
    mixed_fields,
    profile_metrics,
    weaker_fits,
)
from parlai_empathy.report.profile.evidence import Evidence, evidence_of
from parlai_empathy.report.profile.figures import TURNS, Contrast, Profile

GOLD = "Gold replies"

_MODEL_SCORED = (
    "A model gave these scores, and no interval allows for its errors. A profile describes: more "
    "is not always better."
)


class ProfileTables:
    def __init__(self, entries: Sequence[Entry], group: Group, unit: str) -> None:
        """`entries` are those of the group that share a version. `unit` is what is resampled."""
        self.profile, self._group, self._unit = Profile(entries), group, unit
        profiled = _profiled(group)
        self._other_versions = [e.name for e in profiled if e.name not in self._names]
        self._of = f", for {', '.join(self._names)}" if self._other_versions else ""
        self.title = f"Profile (model-scored){self._of}"

    @property
    def _names(self) -> list[str]:
        return [entry.name for entry in self.profile.entries]

    @cached_property
    def warnings(self) -> list[str]:
        """What is to be read before the figures."""
        return [_MODEL_SCORED, *self.special_warnings]

    @cached_property
    def special_warnings(self) -> list[str]:
        """Those that do not hold for every profile."""
        entries = self.profile.entries
        warnings = []
        for fit in dict.fromkeys(fit for entry in entries for fit in weaker_fits(entry.run)):
            by_words = ", and goes by words alone" if fit == "words" else ""
            warnings.append(
                f"This is the weaker version (fit:{fit}): it was fitted on model-written, "
                f"model-labelled examples only{by_words}."
            )
        if self._other_versions:
            warnings.append(
                f"Another version of the profile scored {', '.join(self._other_versions)}. Figures "
                "of different versions do not compare, and are not tested against each other."
            )
        *fits, gold = self.figures.get(ContextFit.name, [None])
        if gold and any(fit and fit.value > gold.value for fit in fits):
            warnings.append(FIT_ABOVE_GOLD)
        return warnings

    @cached_property
    def notes(self) -> list[str]:
        """What the figures cover."""
        notes = [*self._coverage(), *self._absences()]
        if any(has_no_width(figure) for row in self.figures.values() for figure in row):
            notes.append(NO_WIDTH_NOTE)
        return notes

    def _coverage(self) -> Iterator[str]:
        profile = self.profile
        systems = profile.systems
        counts = [
            f"{profile.left_out(a):,} of {len(a.examples):,} in {n}" for n, a in systems.items()
        ]
        if any(map(profile.left_out, systems.values())):
            yield f"Replies left out as not English: {', '.join(counts)}."
        elif systems:
            yield "No reply was left out as not English."
        if systems and not profile.is_paired:
            yield "The runs share no example, so each is on its own and none is tested."
        elif systems:
            size = min(map(profile.scored_conversations, systems.values()))
            is_cut = any(
                len(entry.answers.examples) > len(systems[entry.name].examples)
                for entry in profile.entries
                if entry.answers
            )
            shared = ", on only what the runs share" if is_cut else ""
            few = ", so intervals are likely too narrow" if size < FEW_CONVERSATIONS else ""
            yield f"Each figure is a mean over replies{shared}. Behaviours run from 0 to 100."
            yield f"{self._unit.capitalize()}s: {size:,}{few}."

    def _absences(self) -> Iterator[str]:
        for entry in self.profile.entries:
            if entry.name not in self.profile.systems:
                saved = [
                    f" {column.heading}: {entry.figures[column.key].value:.2f}."
                    for column in self._others
                    if not column.is_shown and column.key in entry.figures
                ]
                yield (
                    f"{entry.name} has no usable logs, so it has its saved figures, on its own "
                    f"examples, and no tests or sentences.{''.join(saved)}"
                )
        entries = self._group.entries
        if barred := [e.name for e in entries if profile_metrics(e.run) and _is_barred(e)]:
            yield f"Left out, as the gold reply was on offer: {', '.join(barred)}."
        if lacking := [e.name for e in entries if not profile_metrics(e.run)]:
            yield f"Scored without --profile: {', '.join(lacking)}."

    @cached_property
    def _others(self) -> list[Column]:
        """The columns that are no measure, and no measure's figure for the gold replies."""
        columns = self.profile.columns.values()
        of_gold = {column.human_key for column in columns}
        return [column for column in columns if not column.human_key and column.key not in of_gold]

    @cached_property
    def figures(self) -> dict[str, list[Estimate | None]]:
        """By key, a figure for each run and then that of the gold replies."""
        profile = self.profile
        figures = {
            column.key: [
                *(profile.figure(entry, column) for entry in profile.entries),
                profile.gold_figure(column) if column.human_key else None,
            ]
            for column in (*profile.measures, *(c for c in self._others if c.is_shown))
        }
        return {key: row for key, row in figures.items() if any(row)}

    @property
    def has_gold(self) -> bool:
        return any(row[-1] for row in self.figures.values())

    @cached_property
    def evidence(self) -> dict[str, dict[str, Evidence]]:
        """By key, then by run."""
        return {
            column.key: {name: evidence_of(a, column) for name, a in self.profile.systems.items()}
            for column in behaviours(self.profile.measures)
        }

    @cached_property
    def turns(self) -> dict[str, dict[str, list[Estimate | None]]]:
        """By key, then by run."""
        return {c.key: self.profile.by_turn(c) for c in behaviours(self.profile.measures)}

    def grids(self) -> Iterator[Grid]:
        """The figures come first."""
        names = [*self._names, GOLD] if self.has_gold else self._names
        columns = self.profile.columns
        rows: list[list[Cell]] = [
            [columns[key].heading, *row[: len(names)], columns[key].agreement]
            for key, row in self.figures.items()
        ]
        notes = [*self.warnings, f"In brackets: 95% intervals, by {self._unit}.", *self.notes]
        headings = ["Measure", *names, "Agreement with people"]
        yield Grid(self.title, headings, rows, " ".join([*notes, *self._group.caveats]))
        for grid in (
            self._tests("from the gold replies", self.profile.against_gold),
            self._tests("between runs", self.profile.between_runs),
            self._by_turn(),
            self._sentences(),
        ):
            if grid.rows:
                note = " ".join([grid.note, *self.warnings])
                yield replace(grid, title=grid.title + self._of, note=note)

    def _tests(self, which: str, contrasts: Sequence[Contrast]) -> Grid:
        rows: list[list[Cell]] = [
            [
                *(c.column.heading, c.first, GOLD if c.second is None else c.second),
                *(c.difference, p_text(c.p_corrected), c.outcome),
            ]
            for c in contrasts
        ]
        note = (
            f"Paired by {self._unit}, on what both sides have a score for. Each interval is for "
            "its row alone; p is corrected by Holm's method for the whole table. Undecided does "
            "not mean equal."
        )
        headings = ["Measure", "A", "B", "A less B", "p", "A has"]
        return Grid(f"Profile: differences {which}", headings, rows, note)

    def _by_turn(self) -> Grid:
        rows: list[list[Cell]] = [
            [self.profile.columns[key].heading, name, *figures]
            for key, by_run in self.turns.items()
            for name, figures in by_run.items()
        ]
        note = "Later replies are only of the conversations that lasted so long."
        headings = ["Behaviour", "Run", *(f"{turn} reply" for turn in TURNS)]
        return Grid("Profile by turn", headings, rows, note)

    def _sentences(self) -> Grid:
        rows: list[list[Cell]] = [
            [self.profile.columns[key].heading, name, q.sentence, q.times, Estimate(q.score)]
            for key, by_run in self.evidence.items()
            for name, evidence in by_run.items()
            for q in evidence.quotes
        ]
        note = (
            f"Of the replies that score {SHOWS} or more, the sentences that add most to a figure."
        )
        headings = ["Behaviour", "Run", "Sentence", "Times", "Mean score"]
        return Grid("Profile: the sentences behind it", headings, rows, note)


def _is_barred(entry: Entry) -> bool:
    return not all(map(entry.is_comparable, columns_of(profile_metrics(entry.run))))


def _profiled(group: Group) -> list[Entry]:
    def has_figures(entry: Entry) -> bool:
        return not entry.figures.keys().isdisjoint(columns_of(profile_metrics(entry.run)))

    return [entry for entry in group.entries if has_figures(entry) and not _is_barred(entry)]


def profiles_of(group: Group, unit: str) -> list[ProfileTables]:
    """One for each version of the profile among the group's runs."""
    alike: list[list[Entry]] = []
    for entry in _profiled(group):
        fitting = (same for same in alike if not mixed_fields(e.run for e in (*same, entry)))
        if (same := next(fitting, None)) is None:
            alike.append(same := [])
        same.append(entry)
    return [ProfileTables(entries, group, unit) for entries in alike]
