"""The leaderboard's fixed columns, which the metrics now give."""

from collections.abc import Mapping, Set

from parlai_empathy.core import registry
from parlai_empathy.core.display import is_share, scaled
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import columns_of
from parlai_empathy.report.groups import Group
from parlai_empathy.report.tables import Tables

_METRICS = (
    *("ranking", "bleu", "rouge", "bertscore", "distinct", "length"),
    *("perplexity", "emotion", "strategy", "labels"),
)
_COLUMNS = columns_of(registry.METRICS.find(name)() for name in _METRICS)

HEADINGS = {key: column.heading for key, column in _COLUMNS.items() if column.is_shown}
QUALITY_KEYS = tuple(key for key, column in _COLUMNS.items() if column.ranks)


def shown(key: str, estimate: Estimate) -> Estimate:
    return scaled(estimate, 100) if is_share(key) else estimate


class GroupTables(Tables):
    headings: Mapping[str, str] = HEADINGS

    def __init__(self, group: Group, training: Set[str] | None) -> None:
        super().__init__(group, training)

    def heading(self, key: str) -> str:
        return self.headings.get(key) or super().heading(key)
