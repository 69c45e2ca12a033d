"""Recognise runs whose saved figures follow metrics that were corrected since."""

from collections.abc import Mapping, Sequence
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.metrics.protocols import correction

_RESCORED = "The figures here are from scoring the logs again."
_APART = (
    "Such a run stands apart from newer ones until it is evaluated again, or empathy score "
    "scores its whole logs."
)


def has_older_metrics(signature: Mapping[str, Any]) -> bool:
    """Whether the signature, or that of any of its tasks, names metrics other than today's."""
    if isinstance(tasks := signature.get("tasks"), dict):
        return any(map(has_older_metrics, tasks.values()))
    has_older_protocol = correction(signature.get("metrics")) is not None
    return has_older_protocol or bool(registry.task_of(signature).has_older_metrics(signature))


def older_metrics_note(names: Sequence[str], settings: object, is_rescored: bool) -> str:
    """Name the runs that were saved with `settings`, and say which figures are shown."""
    corrected = correction(settings)
    fault = f", which {corrected[1]}" if corrected else ""
    outcome = _RESCORED if is_rescored else _APART
    return f"Saved with older metrics{fault}: {', '.join(names)}. {outcome}"
