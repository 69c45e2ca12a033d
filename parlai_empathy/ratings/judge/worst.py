"""The replies that a judge thought least of, with its reasons."""

import statistics
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from parlai_empathy.core.display import cell_text
from parlai_empathy.core.runs import Table
from parlai_empathy.errors import printable
from parlai_empathy.ratings.items import GOLD
from parlai_empathy.ratings.judge.base import listener_turns
from parlai_empathy.ratings.judge.judgements import Judgement, Judgements
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, RatedText, Unit

TITLE = f"The worst replies ({MODEL_JUDGED})"
#: For each system.
LISTED = 10

_PRINTED = 3
_LONGEST_CELL = 600
_Row = tuple[str | float | None, ...]


def worst_table(judgements: Judgements) -> Table:
    """List each system's lowest rated replies, or those that lost the most comparisons."""
    is_pairwise = any(len(answer.systems) == 2 for answer in judgements.answers)
    marks: dict[Unit, list[tuple[float, Judgement]]] = defaultdict(list)
    for answer in judgements.answers:
        if answer.value is None:
            continue
        # A comparison's value is the outcome for the first shown, and its opposite the second's.
        for system, sign in zip(answer.systems, (1, -1), strict=False):
            marks[answer.item, system].append((sign * answer.value, answer))
    means = {unit: statistics.fmean(mark for mark, _ in listed) for unit, listed in marks.items()}
    tops = {aspect: high for aspect, (_, high) in judgements.scales.items()}
    faulted = [
        unit
        for unit in sorted(means, key=lambda unit: (means[unit], unit))
        if (means[unit] < 0 if is_pairwise else any(m < tops[a.aspect] for m, a in marks[unit]))
    ]
    rows: list[_Row] = []
    for system in dict.fromkeys(system for _, system in judgements.texts if system != GOLD):
        for unit in [unit for unit in faulted if unit[1] == system][:LISTED]:
            _, lowest = min(marks[unit], key=lambda pair: pair[0])
            shown = _said(judgements.texts[unit])
            reasons = _reasons(lowest, system)
            rows.append((system, unit[0], means[unit], lowest.aspect, *shown, reasons))
    figure = "Lead" if is_pairwise else "Mean score"
    note = f"Up to {LISTED} of each system. The reasons are the judge's, for the weakest aspect."
    if is_pairwise:
        note += " The lead is the share of the judge's answers won, less the share lost."
    if not any("reasons" in answer.details for answer in judgements.answers):
        note += " --reasons has an LLM give them."
    columns = ("System", "Item", figure, "Weakest aspect", "Speaker", "Listener", "Reasons")
    return Table(TITLE, columns, rows, note)


def _said(text: RatedText) -> tuple[str, str]:
    """The message and its reply; of a whole conversation, each side's turns."""
    turns = listener_turns(text)
    messages = [context[-1] for context, _ in turns if context]
    return _cell(messages), _cell([reply for _, reply in turns])


def _cell(turns: Sequence[str]) -> str:
    turns = [turn.replace("\n", " ") for turn in turns]
    room = max(_LONGEST_CELL // max(1, len(turns)), 80)
    return " / ".join(turn if len(turn) <= room else f"{turn[:room]}..." for turn in turns)


def _reasons(answer: Judgement, system: str) -> str:
    reasons = str(answer.details.get("reasons", ""))
    if reasons and len(answer.systems) == 2:
        return f"(shown {('first', 'second')[answer.systems.index(system)]}) {reasons}"
    return reasons


def as_text(table: Table) -> str:
    """The first few of each system for a terminal, where a row would be far too wide."""
    lines, printed = [table.title], defaultdict[object, int](int)
    for system, item, figure, aspect, *texts in table.rows:
        printed[system] += 1
        if printed[system] > _PRINTED:
            continue
        mark = f"{table.columns[2].lower()} {cell_text(figure)}"
        lines.append(f"  {system}, {item}: {mark}, weakest in {aspect}")
        for heading, text in zip(table.columns[4:], texts, strict=True):
            if text or heading != "Reasons":
                lines += textwrap.wrap(
                    printable(f"{heading}: {text}"),
                    96,
                    initial_indent=" " * 4,
                    subsequent_indent=" " * 6,
                )
    lines.append(f"  Up to {_PRINTED} of each system; a saved run and its report have {LISTED}.")
    return "\n".join(map(printable, lines))
