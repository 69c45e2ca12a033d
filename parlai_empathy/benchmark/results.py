"""The tables of a benchmark, and copies of its runs that are fit to publish."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.benchmark.recipe import Row, model_path
from parlai_empathy.benchmark.runner import finished_steps, run_path
from parlai_empathy.core.runs import SKIPPED_KEY, Run, Table, load_run, save_run
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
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
_TIMES = ("train s", "eval s", "train CPU s", "eval CPU s")
_NOTE = (
    "Published columns are the papers' figures, not ours: their pretraining, size, "
    "candidates and tokens differ."
)
# All that says how an evaluation ran and is not in its signature. The rest may name folders.
_PUBLIC_OPTIONS = ("model", "datatype", "batchsize", "num_examples")


def result_tables(rows: Sequence[Row], out: Path) -> list[Table]:
    """One for each group, with the rows that are finished."""
    groups: dict[str, list[dict[str, Any]]] = {}
    runs: dict[str, list[Run]] = {}
    for row in rows:
        if run := finished_run(row, out):
            is_sample = run.signature.get("task") == "empathy_sample"
            title = f"{row.group} (sample)" if is_sample else row.group
            groups.setdefault(title, []).append(_cells(row, run, out))
            runs.setdefault(title, []).append(run)
    tables = []
    for title, lines in groups.items():
        ours = [name for key in _SHOWN | _ROBOT_SHOWN for name in (key, f"published {key}")]
        sizes = ("language", "scored", "skipped", "parameters", "trained on")
        order = ["row", *ours, "replies from", "constant chosen on", *sizes, *_TIMES]
        columns = [c for c in order if any(line.get(c) is not None for line in lines)]
        note = _NOTE if any(column.startswith("published") for column in columns) else ""
        note = " ".join(filter(None, [note, _metrics_note(runs[title])]))
        tables.append(
            Table(title, columns, [[line.get(c) for c in columns] for line in lines], note)
        )
    return tables


def _metrics_note(runs: Sequence[Run]) -> str:
    """A finished row is not run again, so it can be from before a metric was corrected."""
    if not (older := [run.name for run in runs if has_older_metrics(run.signature)]):
        return ""
    return (
        f"Saved with older metrics: {', '.join(older)}. "
        "Delete a row's .json file to evaluate it again."
    )


def finished_run(row: Row, out: Path) -> Run | None:
    try:
        return load_run(run_path(out, row)) if "eval" in finished_steps(row, out) else None
    except EmpathyError:  # Running the row says what is wrong with it.
        return None


def _cells(row: Row, run: Run, out: Path) -> dict[str, Any]:
    signature, model = run.signature, run.signature.get("model", {})
    hidden = {"avg_bleu"} if signature.get("gold_on_offer") else set()
    if signature.get("kind") != "labels":
        hidden.add("accuracy")  # ParlAI's exact match of whole replies.
    if UNRANKED in run.report:
        hidden.add("p@1,100")  # A stored run of several tasks can hold one task's as that of all.
    shown = _ROBOT_SHOWN if signature.get("kind") == "robot" else _SHOWN
    cells: dict[str, Any] = {
        key: f"{run.report[key]:.{decimals}f}"
        for key, decimals in shown.items()
        if key in run.report and key not in hidden
    }
    if signature.get("task") != "empathy_sample":
        cells |= {f"published {key}": f"{value:g}" for key, value in row.published.items()}
    steps = finished_steps(row, out)
    examples = sum(stage["examples"] for stage in (model.get("training") or {}).values())
    seconds = steps.get("train", {}).get("seconds")
    stats_path = Path(f"{model_path(out, row.name)}.trainstats")
    if seconds and stats_path.exists():
        stats = read_json(stats_path)
        seconds = max(seconds, stats["train_time"])  # A resumed run took more than its last part.
        examples = examples or max((r["total_exs"] for r in stats["train_reports"]), default=0)
    for step, done in steps.items():
        if "cpu_seconds" in done:
            cells[f"{step} CPU s"] = f"{done['cpu_seconds']:.0f}"
    if len(pool := model.get("pool") or {}) > 1:
        shares = (f"{name} {run.report.get(f'source_{name}', 0):.1%}" for name in pool)
        cells["replies from"] = ", ".join(shares)
    return cells | {
        "row": row.name,
        "language": signature.get("language"),
        "skipped": f"{skipped:,.0f}" if (skipped := run.report.get(SKIPPED_KEY)) else None,
        "constant chosen on": signature.get("constant_chosen_on"),
        "scored": f"{signature['examples']:,}" if "examples" in signature else None,
        "parameters": f"{model['parameters']:,}" if "parameters" in model else None,
        "trained on": f"{examples:,}" if examples else None,
        "train s": f"{seconds:.0f}" if seconds else None,
        "eval s": f"{steps['eval']['seconds']:.0f}",
    }


def keep_run(run: Run, folder: Path) -> None:
    """Copy figures and signature, but not the replies, which are licensed text, nor any path."""
    opt = {key: run.opt[key] for key in _PUBLIC_OPTIONS if key in run.opt}
    save_run(
        folder / run.path.name,
        run.report,
        run.signature,
        opt,
        tables=run.tables,
        intervals=run.intervals,
        seconds=run.seconds,
    )
