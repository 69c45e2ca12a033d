"""Refuse the rows that people add to a sheet of ratings: means, totals and titles."""

import re
from collections.abc import Mapping

from parlai_empathy.corpora.files.cells import folded
from parlai_empathy.errors import EmpathyError

#: No rater is called these, where one may be Max, Min or SD.
_CENTRES = frozenset(
    (
        *("average", "averages", "avg", "mean", "means", "median", "total", "totals", "subtotal"),
        *("mittelwert", "durchschnitt", "summe", "gesamt", "moyenne", "promedio", "平均", "合计"),
    )
)
_STATISTICS = _CENTRES | {
    *("sum", "count", "min", "max", "minimum", "maximum", "variance", "overall", "summary"),
    *("sd", "std", "stdev", "stddev", "std dev", "st dev", "standard deviation", "standard error"),
}
_FILLERS = frozenset(("grand", "overall", "all", "of", "for", "score", "scores", "rating"))
_WORD_BREAK = re.compile(r"[\s.:()]+")


def refuse_other_rows(item: str, cells: Mapping[str, str], place: str) -> None:
    """Refuse a row whose item is a statistic, or that has nothing but an item."""
    if _statistic(item, cells.get("system", "")) in _STATISTICS:
        raise EmpathyError(
            f"{place}: the item {item!r} marks a summary row, which is no rating; delete the row, "
            "or rename the item if it is one"
        )
    if item and sum(map(bool, cells.values())) == 1:
        raise EmpathyError(
            f"{place}: no system, only {item[:30]!r}; if it is a title or a note, delete the row"
        )


def refuse_summary_raters(first_places: Mapping[str, str]) -> None:
    """Refuse a rater such as "Mean" beside others. A table of nothing but means is read."""
    summaries = [rater for rater in first_places if _statistic(rater) in _CENTRES]
    if summaries and len(first_places) > 1:
        raise EmpathyError(
            f"{first_places[summaries[0]]}: the rater {summaries[0]!r} marks a summary row, which "
            "is no rating; delete such rows, or rename the rater if it is one"
        )


def _statistic(name: str, system: str = "") -> str:
    """What is left of "Grand Total:" or "Mean (SYSTEM)" without the words around it."""
    words = [word for word in _WORD_BREAK.split(folded(name)) if word]
    unneeded = _FILLERS.union(_WORD_BREAK.split(folded(system)))
    return " ".join([word for word in words if word not in unneeded] or words)
