"""The indexes of pandas' Series and DataFrames, where replies and references both have one."""

from typing import Any

from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.reading.columns import INDEX_COLUMNS
from parlai_empathy.scoring.reading.records import FRAME_INDEX


def with_index_columns(replies: Any, references: Any, id_column: str | None) -> tuple[Any, Any]:
    """Where `id_column` names the replies' index, give it as a column to each side that has it."""
    if column_name(id_column or "") != "index" or not _is_pandas(replies):
        return replies, references
    names = [*replies.index.names, *(replies.columns if replies.ndim > 1 else ())]
    if any(column_name(str(name)) == "index" for name in names):
        return replies, references
    if _is_pandas(references) and set(_labels(replies)) <= set(_labels(references)):
        # A table that only counts its rows may have its ids in a column.
        is_wide = references.ndim > 1 and len(references.columns) > 1
        if not (is_wide and _is_count(_labels(references))):
            references = _with_index_column(references)
    return _with_index_column(replies), references


def indexes_disagree(replies: Any, references: Any, benchmark: Benchmark) -> bool:
    """Whether the two sides' indexes speak against matching their rows by order."""
    if not _is_pandas(replies):
        return False
    if _is_pandas(references):
        theirs = _labels(references)
    elif benchmark.id_column in INDEX_COLUMNS:  # A file that pandas saved.
        theirs = list(benchmark.ids)
    else:
        return False
    ours = _labels(replies)
    if ours == theirs[: len(ours)]:
        return False
    # An index that only counts the rows says nothing of labels that are no such numbers.
    return sorted(ours) == sorted(theirs) or not (_is_count(ours) or _is_count(theirs))


def _is_pandas(items: Any) -> bool:
    return hasattr(items, "iloc")


def _labels(frame: Any) -> list[str]:
    return list(map(str, frame.index))


def _is_count(labels: list[str]) -> bool:
    return labels == list(map(str, range(len(labels))))


def _with_index_column(frame: Any) -> Any:
    table = frame.to_frame("text") if frame.ndim == 1 else frame
    labelled = table.assign(**{FRAME_INDEX: _labels(frame)})
    return labelled.set_index(FRAME_INDEX, append=any(frame.index.names))
