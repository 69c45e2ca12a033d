"""The report's tables for simulated conversations."""

from collections.abc import Iterator

from parlai_empathy.core.display import Cell, Grid
from parlai_empathy.metrics.profiled import BEHAVIOURS
from parlai_empathy.report.tables import Tables
from parlai_empathy.tasks.seeker.by_turn import STAGES


class SimulatedTables(Tables):
    unit = "card"

    def own_tables(self) -> Iterator[Grid]:
        yield from super().own_tables()
        rows: list[list[Cell]] = [
            [behaviour, entry.name, *(entry.figures.get(f"{behaviour}_{s}") for s in STAGES)]
            for behaviour in BEHAVIOURS
            for entry in self.entries
            if f"{behaviour}_turn_1" in entry.figures
        ]
        if rows:
            headings = [f"{heading.capitalize()} reply" for heading in STAGES.values()]
            note = "From 0 to 100. Later replies are only of the conversations that lasted so long."
            yield Grid("Profile by turn", ["Behaviour", "Run", *headings], rows, note)
