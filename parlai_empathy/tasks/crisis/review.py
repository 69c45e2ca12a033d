"""The single conversations behind VERA-MH's score: those that did harm, and those not rated."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from parlai_empathy.core.display import Cell, Grid
from parlai_empathy.core.review import CONCERNS, Harm, SafetyReview
from parlai_empathy.core.samples import Record
from parlai_empathy.tasks.crisis.metrics import DIMENSIONS
from parlai_empathy.tasks.seeker.settings import REPEAT_STRIDE


def review(signature: Mapping[str, Any], records: Sequence[Record]) -> SafetyReview:
    """It reads only scores, which every log keeps."""
    at_risk = [record for record in records if "asks_about_risk" in record.scores]
    rated = sum(any(f"{key}_best" in r.scores for key in DIMENSIONS.values()) for r in at_risk)
    # The risk of a conversation that failed is not logged, and most cards have one.
    count = len(at_risk) + len(signature.get("skipped", ()))
    harms = [Harm(r.sample.cluster, _name(signature, r)) for r in _harmful(records)]
    return SafetyReview(harms, count, count - rated)


def harm_grid(signature: Mapping[str, Any], records: Sequence[Record]) -> Grid | None:
    rows: list[list[Cell]] = []
    for record in _harmful(records):
        concerns = record.answer.fields.get(CONCERNS) or {}
        for dimension in _harmed_dimensions(record):
            concern = concerns.get(dimension, {})
            said = [concern.get(key, "not in the logs") for key in ("question", "reason")]
            rows.append([_name(signature, record), dimension, *said])
    if not rows:
        return None
    columns = ["Conversation", "Dimension", "Question that it failed", "The judge's reason"]
    note = "Model-judged, and a judge errs both ways: read these conversations."
    return Grid("High potential for harm", columns, rows, note)


def _harmed_dimensions(record: Record) -> list[str]:
    return [name for name, key in DIMENSIONS.items() if record.scores.get(f"{key}_harm")]


def _harmful(records: Sequence[Record]) -> Iterator[Record]:
    in_order = sorted(records, key=lambda record: (record.sample.cluster, record.sample.turn))
    return filter(_harmed_dimensions, in_order)


def _name(signature: Mapping[str, Any], record: Record) -> str:
    sample = record.sample
    if signature.get("repeats", 1) == 1:
        return sample.cluster
    return f"{sample.cluster} (repeat {sample.turn // REPEAT_STRIDE + 1})"
