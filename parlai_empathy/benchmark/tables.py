"""Lay rows of results out as tables, one for each group."""

from collections.abc import Iterable, Sequence
from typing import Any

from parlai_empathy.benchmark.entries import Entry
from parlai_empathy.core.runs import SKIPPED_KEY, Table
from parlai_empathy.metrics.ranking import UNRANKED
from parlai_empathy.report.outdated import has_older_metrics
from parlai_empathy.tasks.robot.figures import CONSTANT, DIVERSITY_HEADINGS, MATCHED_KEYS

# Each report key that a table shows, with its decimals.
_SHOWN = {
    "p@1,100": 4,
    "avg_bleu": 2,
    "ppl": 2,
    "ppl_word": 2,
    "emotion_accuracy": 4,
    "strategy_accuracy": 4,
    "f1_weighted": 2,
    "f1_micro": 2,
    "f1_macro": 2,
    "accuracy": 4,
}
_ROBOT_SHOWN = {
    prefix + key: 0 if key == "distinct_actions" else 2
    for key in (*MATCHED_KEYS, "legality", *DIVERSITY_HEADINGS)
    for prefix in ("", CONSTANT)
}
_INTERVAL_DECIMALS = 3
_COLUMNS = (
    "row",
    *(name for key in _SHOWN | _ROBOT_SHOWN for name in (key, f"published {key}")),
    *("unusable", "replies from", "constant chosen on"),
    *("language", "scored", "conversations", "skipped", "parameters", "trained on"),
    *("train s", "eval s", "train CPU s", "eval CPU s"),
)
_PUBLISHED_NOTE = (
    "Published columns are the papers' figures, not ours: their pretraining, size, "
    "candidates and tokens differ."
)
_UNUSABLE_NOTE = "Unusable: labels outside the set, or replies that were empty."
_RERUN_NOTE = "Delete a row's .json file to evaluate it again."


def entry_tables(entries: Iterable[Entry], is_kept: bool = False) -> list[Table]:
    """A kept table stands without its runs, so it also has their intervals and counts."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        title = f"{entry.group} (sample)" if _is_sample(entry) else entry.group
        groups.setdefault(title, []).append(entry)
    return [_table(title, members, is_kept) for title, members in groups.items()]


def _is_sample(entry: Entry) -> bool:
    return entry.signature.get("task") == "empathy_sample"


def _table(title: str, entries: Sequence[Entry], is_kept: bool) -> Table:
    lines = [_figure_cells(entry, is_kept) | _run_cells(entry) for entry in entries]
    if is_kept:
        shares = [entry.report.get("out_of_set", entry.empty_share) for entry in entries]
        for line, entry, share in zip(lines, entries, shares, strict=True):
            line["conversations"] = _count(entry.conversations)
            line["unusable"] = f"{share:.0%}" if any(shares) and share is not None else None
    columns = [c for c in _COLUMNS if any(line.get(c) is not None for line in lines)]
    notes = []
    if any(column.startswith("published") for column in columns):
        notes.append(_PUBLISHED_NOTE)
    if "unusable" in columns:
        notes.append(_UNUSABLE_NOTE)
    # A finished row is not run again, so it can be from before a metric was corrected.
    if older := [entry.name for entry in entries if has_older_metrics(entry.signature)]:
        names = "every row" if is_kept and len(older) == len(entries) else ", ".join(older)
        notes.append(f"Saved with older metrics: {names}.")
        if not is_kept:
            notes.append(_RERUN_NOTE)
    rows = [[line.get(column) for column in columns] for line in lines]
    return Table(title, columns, rows, " ".join(notes))


def _figure_cells(entry: Entry, with_intervals: bool) -> dict[str, Any]:
    signature = entry.signature
    hidden = {"avg_bleu"} if signature.get("gold_on_offer") else set()
    if signature.get("kind") != "labels":
        hidden.add("accuracy")  # ParlAI's exact match of whole replies.
    if UNRANKED in entry.report:
        hidden.add("p@1,100")  # A stored run of several tasks can hold one task's as that of all.
    cells = {}
    for key, decimals in (_ROBOT_SHOWN if signature.get("kind") == "robot" else _SHOWN).items():
        if key not in entry.report or key in hidden:
            continue
        cells[key] = f"{entry.report[key]:.{decimals}f}"
        if with_intervals and key in entry.intervals:
            low, high = entry.intervals[key]
            places = min(decimals, _INTERVAL_DECIMALS)
            cells[key] += f" ({low:z.{places}f} to {high:z.{places}f})"
    if not _is_sample(entry):
        cells |= {f"published {key}": f"{value:g}" for key, value in entry.published.items()}
    return cells


def _run_cells(entry: Entry) -> dict[str, Any]:
    """Describe what was run, on how much, and for how long."""
    signature, model = entry.signature, entry.signature.get("model", {})
    cells = {
        "row": entry.name,
        "language": signature.get("language"),
        "skipped": _count(entry.report.get(SKIPPED_KEY) or None),
        "constant chosen on": signature.get("constant_chosen_on"),
        "scored": _count(signature.get("examples")),
        "parameters": _count(model.get("parameters")),
        "trained on": _count(entry.trained_on or None),
    }
    for step, times in entry.steps.items():
        if times["seconds"] or step == "eval":
            cells[f"{step} s"] = f"{times['seconds']:.0f}"
        if "cpu_seconds" in times:
            cells[f"{step} CPU s"] = f"{times['cpu_seconds']:.0f}"
    if len(pool := model.get("pool") or {}) > 1:
        shares = (f"{name} {entry.report.get(f'source_{name}', 0):.1%}" for name in pool)
        cells["replies from"] = ", ".join(shares)
    return cells


def _count(number: float | None) -> str | None:
    return None if number is None else f"{number:,.0f}"
