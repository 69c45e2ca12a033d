"""The tables of one of the robot's stages. Each has the constant baseline in it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from parlai_empathy.core.display import NO_WIDTH_NOTE, Cell, Grid, has_no_width, scaled
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.report.groups import Entry, notes_on
from parlai_empathy.report.tables import Tables, coverage_of
from parlai_empathy.scoring.comparing.comparison import Comparison, compare_answers
from parlai_empathy.tasks.robot.benchmark import input_name
from parlai_empathy.tasks.robot.constant import constant_name
from parlai_empathy.tasks.robot.figures import (
    DIVERSITY_HEADINGS,
    FAULT_KEYS,
    HEADINGS,
    MATCHED_KEYS,
    MATCHES,
    constant_part,
)
from parlai_empathy.tasks.robot.house import metric as house

_MATCH_TITLES = ("Leaderboard", "Mean over all references", "Best match among all references")
_NO_RANKING = "The runs cover different items, so this table is no ranking."

#: Name, input, number of items, and figures.
_Row = tuple[str, str, Cell, Mapping[str, Estimate]]


class StageTables(Tables):
    unit = "item"

    @cached_property
    def _comparison(self) -> Comparison | None:
        """A single run is tested too, against the baseline."""
        keys = [key for key, column in self.columns.items() if column.is_headline]
        return compare_answers(self.shared, keys) if self.shared else None

    @staticmethod
    def _rows(entries: Sequence[Entry]) -> list[_Row]:
        rows: list[_Row] = []
        constants: dict[tuple[object, ...], _Row] = {}
        for entry in entries:
            fields, count = entry.signature, entry.signature.get("examples")
            rows.append((entry.name, input_name(fields), count, entry.figures))
            # Runs on other items, or with another training set, each bring a baseline of their own.
            same = (count, coverage_of(entry), fields.get("constant"), constant_name(fields))
            figures = {**constant_part(entry.figures), **constants.get(same, ("", {}))[-1]}
            constants[same] = (constant_name(fields), "none", count, figures)
        return [*rows, *constants.values()]

    def _grid(
        self, title: str, headings: Mapping[str, str], note: str, entries: Sequence[Entry] = ()
    ) -> Grid:
        """Give a table of these entries, or else of all."""
        systems = self._rows(entries or self.entries)
        keys = [key for key in headings if any(key in row[-1] for row in systems)]
        rows: list[list[Cell]] = [
            [*lead, *(self._cell(key, figures.get(key)) for key in keys)]
            for *lead, figures in systems
        ]
        if any(has_no_width(cell) for row in rows for cell in row):
            note = f"{note} {NO_WIDTH_NOTE}"
        return Grid(title, ["Run", "Input", "Items", *(headings[key] for key in keys)], rows, note)

    def leaderboards(self) -> Iterator[Grid]:
        first = self.entries[0].signature
        notes = ["In brackets: 95% intervals, by item.", *notes_on(self.entries)]
        coverages = {(e.signature.get("examples"), *coverage_of(e)) for e in self.entries}
        is_ranking = not self._is_cut and len(coverages) == 1
        if not is_ranking:
            notes.append(_NO_RANKING)
        notes += self._caveats()
        if encoder := next(filter(None, (e.signature.get("bertscore") for e in self.entries)), ""):
            notes.append(f"BERTScore is with {encoder.split('|')[0].removeprefix('model:')}.")
        if any(entry.figures.get("llm_shortened", Estimate(0)).value for entry in self.entries):
            notes.append("Some prompts were shortened; see Faults.")
        extras = {key: HEADINGS[key] for key in ("legality", "mean_length")} | DIVERSITY_HEADINGS
        added = [c for entry in self.entries for m in entry.run.saved_metrics for c in m.columns]
        extras |= {column.key: column.heading for column in added if column.is_shown}
        for match, title in zip(MATCHES, _MATCH_TITLES, strict=True):
            if not match or first.get("references") != "preferred":
                headings = {key + match: HEADINGS[key] for key in MATCHED_KEYS} | extras
                yield self._grid(title, headings, " ".join(filter(None, notes)))
        yield from self._published()
        yield from self._acted_out(is_ranking)

    def _acted_out(self, is_ranking: bool) -> Iterator[Grid]:
        """Give the simulation's tables: two for each house and action file."""
        by_simulation: dict[str, list[Entry]] = {}
        for entry in self.entries:
            if simulation := entry.signature.get(house.FIELD):
                by_simulation.setdefault(simulation, []).append(entry)
        main = {column.key: column.heading for column in house.COLUMNS if column.is_shown}
        causes = {column.key: column.heading for column in house.COLUMNS if not column.is_shown}
        for simulation, entries in by_simulation.items():
            which, notes = "", ["In brackets: 95% intervals, by item.", house.CAVEAT]
            if len(by_simulation) > 1:
                which = f" ({simulation})"
                notes.append("Figures from different houses or action files are not comparable.")
            if not is_ranking:
                notes.append(_NO_RANKING)
            yield self._grid(f"Acted out in VirtualHome{which}", main, " ".join(notes), entries)
            note = "An answer counts under the cause of its first action to fail."
            yield self._grid(f"Failures, in percent of answers{which}", causes, note, entries)

    def diagnostics(self) -> Iterator[Grid]:
        headings = {key: key.removeprefix("fault_").replace("_", " ") for key in FAULT_KEYS}
        headings |= {"llm_shortened": "prompt shortened", "llm_cut_off": "answer cut off"}
        yield self._grid(
            "Faults, in percent of answers",
            {key: heading.capitalize() for key, heading in headings.items()},
            "An answer can have several. Every answer is scored, whatever its faults.",
        )

    def by_group(self, by: str) -> Iterator[tuple[Grid, str]]:
        return iter(())

    def commonest(self) -> Iterator[Grid]:
        return iter(())

    def _cell(self, key: str, figure: Estimate | None) -> Cell:
        if figure is None:
            return None
        if key.startswith("llm_"):
            return Estimate(100 * figure.value)
        if key == "distinct_actions":
            return int(figure.value)
        return scaled(figure, self.columns[key].scale) if key in self.columns else figure
