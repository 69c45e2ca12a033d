"""The speed table. Each row says where it was measured, so some can be measured again alone."""

import json
import statistics
from pathlib import Path
from typing import Any

from comparisons import COMPARISONS, Comparison

from parlai_empathy.core.display import Grid
from parlai_empathy.files import write_json, write_text
from parlai_empathy.report.formats import to_markdown

FORMAT = 2
INT8_COST = Path(__file__).with_name("results") / "int8_cost.json"
_COLUMNS = ("What, a second", "Ours", "Peer", "Peer's rate", "Ratio", "Range", "Notes", "Run")

#: `run` describes the machine and the settings. `ours` and `peer` have each timing's figures.
Row = dict[str, Any]


def key_of(comparison: Comparison) -> str:
    return f"{comparison.what} / {comparison.peer_name}"


def update(folder: Path, measured: dict[str, Row]) -> str:
    """Put these rows in place of the folder's earlier ones, and give the whole table."""
    path = folder / "results.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    rows = (stored["rows"] if stored.get("format") == FORMAT else {}) | measured
    listed = [(row, rows[key_of(row)]) for row in COMPARISONS if key_of(row) in rows]
    runs = list(dict.fromkeys(_describe(row["run"]) for _, row in listed))
    cells = [
        [*_cells(comparison, row), str(1 + runs.index(_describe(row["run"])))]
        for comparison, row in listed
    ]
    note = " ".join(f"Run {number}: {run}" for number, run in enumerate(runs, start=1))
    table = to_markdown(Grid("Speed", _COLUMNS, cells, note))
    write_json(path, {"format": FORMAT, "rows": {key_of(name): row for name, row in listed}})
    write_text(folder / "results.md", table)
    return table


def _describe(run: dict[str, Any]) -> str:
    threads = f"{run['threads']} thread{'s' if run['threads'] > 1 else ''}"
    size = "" if run["scale"] == 1 else f", at {run['scale']:g} times the usual sizes"
    return (
        f"{run['cpu']}, {threads}, by {run['clock']}{size}; medians of {run['repeats']}. "
        f"It multiplied float32 matrices at {run['matrix']['rate']:.0f} GFLOPS."
    )


def _median(timings: list[dict[str, Any]], key: str) -> float:
    return statistics.median(timing[key] for timing in timings)


def _rate(timings: list[dict[str, Any]]) -> str:
    rate = _median(timings, "rate")
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def _cells(comparison: Comparison, row: Row) -> list[str]:
    ours, peer, notes = row["ours"], row["peer"], ". ".join(_notes(comparison, row))
    if not peer:
        return [comparison.what, _rate(ours), "", "", "", "", notes]
    ratios = [one["rate"] / other["rate"] for one, other in zip(ours, peer, strict=True)]
    return [
        *(comparison.what, _rate(ours), comparison.peer_name, _rate(peer)),
        *(f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}", notes),
    ]


def _notes(comparison: Comparison, row: Row) -> list[str]:
    ours, peer, matrix = row["ours"], row["peer"], row["run"]["matrix"]
    notes = [ours[0]["note"]] if "note" in ours[0] else []
    if "replies" in ours[0]:
        same = sum(reply in peer[0]["replies"] for reply in ours[0]["replies"])
        notes.append(f"{same} of {len(ours[0]['replies'])} replies are the same")
    if comparison.peer and comparison.peer.trial == "peers:onnx_int8" and INT8_COST.exists():
        costs = json.loads(INT8_COST.read_text())["encoders"]
        figures = (f"{name} {cost['p@1,100']:.4f}" for name, cost in costs.items())
        notes.append(f"Valid P@1,100: {', '.join(figures)}")
    if comparison.ours.process is None and comparison.group != "start":
        notes.append(
            f"{_median(ours, 'gigabytes'):.1f} GB against {_median(peer, 'gigabytes'):.1f}"
        )
    if not (comparison.ours.is_avx2 or comparison.ours.is_busy):
        for key, peak in (("gflops", "rate"), ("bfloat16", "bfloat16")):
            if key in ours[0]:
                notes.append(f"{_median(ours, key) / matrix[peak]:.0%} of the matrix rate")
    return notes
