"""Say which columns of the user's tables were read, how rows were matched, and what was ignored."""

from collections.abc import Collection, Sequence

from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.matching.align import Alignment
from parlai_empathy.scoring.reading.columns import CONTEXT_COLUMNS, Columns, is_id_like, shown
from parlai_empathy.scoring.reading.rows import ReplyTable
from parlai_empathy.scoring.supplied import naming_hint

#: Every row is read with these. `roles` and `options` come back from exported contexts.
_OF_THE_EXAMPLE = ("id", "conv_id", "turn", "utterance_idx", "roles", "options")
_MOST_NAMED = 30


def reading_notes(table: ReplyTable, alignment: Alignment) -> list[str]:
    matched = f"matched to examples by {alignment.method}"
    if table.column is None:
        notes = [f"The replies were {matched}."]
    else:
        passed_over = f" (not {', '.join(map(shown, table.rivals))})" if table.rivals else ""
        notes = [f"The replies were read from {shown(table.column)}{passed_over}, and {matched}."]
    unused = [column for column in table.rows[0].cells if column and is_id_like(column)]
    if alignment.method == "order" and unused:
        notes.append(f"{shown(unused[0])} was not used as an id, so the order is unchecked.")
    return notes + ambiguity_notes(alignment)


def ambiguity_notes(alignment: Alignment) -> list[str]:
    if not alignment.ambiguous:
        return []
    return [
        f"Ambiguous replies, left out as several examples have their context: "
        f"{len(alignment.ambiguous):,}, first at {alignment.ambiguous[0].place}. Give ids, or "
        "keep the test order."
    ]


def ignored_notes(
    table: ReplyTable,
    alignment: Alignment,
    benchmark: Benchmark,
    named: Columns,
    supplied: Collection[str],
) -> list[str]:
    """Name the columns that neither matched the rows nor gave a figure."""
    of_replies = dict.fromkeys(name for row in table.rows for name in row.beside_reply)
    contexts = [column_name(named.context)] if named.context else CONTEXT_COLUMNS

    def is_ignored(column: str) -> bool:
        return column not in (*_OF_THE_EXAMPLE, *contexts) and column not in alignment.columns

    notes = []
    told = (*table.rivals, *supplied)
    if ignored := [name for name in of_replies if is_ignored(name) and name not in told]:
        notes.append(f"Ignored beside the replies: {_listed(ignored)}.{naming_hint(ignored)}")
    # One table may be given as both the replies and the references.
    known = {*of_replies, table.column, *benchmark.read_columns}
    if ignored := [name for name in benchmark.columns if is_ignored(name) and name not in known]:
        notes.append(f"Ignored beside the references: {_listed(ignored)}.")
    return notes


def _listed(columns: Sequence[str]) -> str:
    named = ", ".join(shown(column[:40]) for column in columns[:_MOST_NAMED])
    more = len(columns) - _MOST_NAMED
    return f"{named} and {more:,} more" if more > 0 else named
