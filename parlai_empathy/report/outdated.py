"""Recognise runs whose saved figures follow metrics that were corrected since."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.metrics.protocols import correction
from parlai_empathy.metrics.robot import metric_settings
from parlai_empathy.robot.stages import KIND as ROBOT
from parlai_empathy.runs import Run
from parlai_empathy.scoring.answers import outdated_note


def has_older_metrics(signature: Mapping[str, Any]) -> bool:
    """Whether the signature, or that of any of its tasks, names metrics other than today's."""
    if isinstance(tasks := signature.get("tasks"), dict):
        return any(map(has_older_metrics, tasks.values()))
    settings = signature.get("metrics")
    if signature.get("kind") == ROBOT:
        return settings not in (None, metric_settings(str(signature.get("stage"))))
    return correction(settings) is not None


def rescored_note(name: str, run: Run) -> str:
    return f"{_cause(name, run)} The figures here are from scoring it again."


def outdated_figures_note(name: str, run: Run) -> str:
    return (
        f"{_cause(name, run)} It stands apart from newer runs until it is evaluated again, or "
        "empathy_score scores its whole logs."
    )


def _cause(name: str, run: Run) -> str:
    """Say what was corrected, under `name`: a run's name in a report can differ from its file's."""
    return name + (outdated_note(run).removeprefix(run.name) or ": was saved with older metrics.")
