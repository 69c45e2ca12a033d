"""The tables of a report on EmoBench."""

from collections.abc import Iterator

from parlai_empathy.core.display import Grid
from parlai_empathy.report.tables import Tables


class ItemTables(Tables):
    unit = "item"

    def by_group(self, by: str) -> Iterator[tuple[Grid, str]]:
        """A turn here only numbers an item's questions, so it makes no group."""
        return iter(())
