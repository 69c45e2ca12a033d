"""The tables of a report on EQ-Bench."""

from collections.abc import Iterator
from dataclasses import replace

from parlai_empathy.core.display import Grid
from parlai_empathy.report.tables import Tables

_FAILED = "A run with under 83.33% of its answers parsed has failed, and has no score"


class OpeningTables(Tables):
    unit = "opening line of the dialogues"

    def leaderboards(self) -> Iterator[Grid]:
        failed = [
            e.name for e in self.entries if e.figures.keys() & {"eqbench", "parsed"} == {"parsed"}
        ]
        for index, grid in enumerate(super().leaderboards()):
            is_noted = failed and not index
            yield (
                replace(grid, note=f"{grid.note} {_FAILED}: {', '.join(failed)}.")
                if is_noted
                else grid
            )

    def by_group(self, by: str) -> Iterator[tuple[Grid, str]]:
        """A turn here is an item's number, so it makes no group."""
        return iter(())

    def commonest(self) -> Iterator[Grid]:
        """Each item has emotions of its own, so replies do not recur."""
        return iter(())
