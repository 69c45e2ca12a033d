"""Which of a run's columns are its profile's, and which version of the profile scored them."""

from collections.abc import Collection, Iterable

from parlai_empathy.core.metric import Column, Metric
from parlai_empathy.core.runs import LoggedReply, Run

#: A behaviour runs from 0 to 100. From this score on, a reply counts as showing it.
SHOWS = 50


def profile_metrics(run: Run) -> list[Metric]:
    return [
        metric
        for metric in run.metrics
        if metric.signature_field in run.signature
        if any(column.human_key for column in metric.columns)
    ]


def versions(run: Run) -> dict[str, str]:
    """What each part of the profile signed, by its field."""
    fields = (metric.signature_field for metric in profile_metrics(run))
    return {field: str(run.signature[field]) for field in fields}


def mixed_fields(runs: Iterable[Run]) -> set[str]:
    """The parts of which the runs have more than one version."""
    fields = [field for field, _ in {pair for run in runs for pair in versions(run).items()}]
    return {field for field in fields if fields.count(field) > 1}


def weaker_fits(run: Run) -> list[str]:
    """What the parts were fitted on, where that is not the corpora."""
    settings = (setting for version in versions(run).values() for setting in version.split("|"))
    fits = (setting.removeprefix("fit:") for setting in settings if setting.startswith("fit:"))
    return [fit for fit in dict.fromkeys(fits) if fit != "corpora"]


def behaviours(columns: Iterable[Column]) -> list[Column]:
    """The measures that a sentence can show."""
    return [column for column in columns if column.evidence_key]


def count_left_out(replies: Iterable[LoggedReply], columns: Collection[Column]) -> int:
    """Count the replies that have no score for a behaviour: every reply in English has one."""
    keys = [column.key for column in behaviours(columns) or columns if column.human_key]
    return sum(e.reply is not None and e.metrics.keys().isdisjoint(keys) for e in replies)
