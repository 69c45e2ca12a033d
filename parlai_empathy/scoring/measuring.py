"""Choose the metrics for a source's answers, and have them score and sign."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core.metric import (
    Metric,
    SavedMetric,
    columns_of,
    metrics_to_save,
    refuse_shared_columns,
    scored,
)
from parlai_empathy.core.runs import LoggedReply, run_metrics
from parlai_empathy.core.samples import Record
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.supplied import Supplied, supplied_metrics
from parlai_empathy.metrics.text import TextSettings
from parlai_empathy.scoring.answers import AnswerSet, reads_words
from parlai_empathy.scoring.diagnostics import SHARES
from parlai_empathy.scoring.request import Request
from parlai_empathy.scoring.scheme import Scheme
from parlai_empathy.scoring.sources import Source

#: If none of these fields changes, a run's logged scores are still those of its text.
_TEXT_FIELDS = ("protocol", "language", "retokenize", "stripped", "references")


def measure(source: Source, scheme: Scheme, more_fields: Mapping[str, Any]) -> AnswerSet:
    """Score the answers by their task's metrics and the added ones, and sign them."""
    request = scheme.request
    fields = {**source.fields, "examples": len(source.examples)}
    # A run's saved metrics sign again below, if their scores still hold.
    for saved in source.run.saved_metrics if source.run else ():
        fields.pop(saved.signature_field, None)
    of_task = _task_metrics(source, fields)
    added = _added_metrics(scheme.added_metrics(source), of_task, request)
    text_fields = {}
    if any(map(reads_words, [*of_task, *added])):
        text_fields = scheme.text_fields(source)
    else:
        _refuse_text_options(request, fields["task"])
    of_task, added = _under(text_fields, of_task), _under(text_fields, added)
    refuse_shared_columns([*of_task, *added], "--add-metrics")
    _refuse_diagnostic_columns(added)

    # Without its task, a run has only its logs: the task's metrics cannot score it again.
    fresh = [metric for metric in of_task if source.task and not metric.needs_model] + added
    for metric in fresh:
        _prepare(metric, source)
        fields |= metric.signature()
    fields |= {**text_fields, **more_fields}
    kept = _lasting(source, fields, fresh)
    if source.run:
        fields |= {m.signature_field: source.run.signature.get(m.signature_field) for m in kept}
    examples = _scored(source, fresh, _logged_keys(of_task, kept))
    return AnswerSet.of(
        source.name,
        make_signature(fields, source.model),
        examples,
        scorers=[*of_task, *kept, *added],
        saved_metrics=[*kept, *metrics_to_save(fresh, fields)],
    )


def _task_metrics(source: Source, fields: Mapping[str, Any]) -> list[Metric]:
    """The task's own. Of a run's, those that saved their columns are left to their stand-ins."""
    if source.task:
        return [*source.task.scorers, *supplied_metrics(fields)]
    saved_keys = columns_of(source.run.saved_metrics if source.run else ()).keys()
    return [m for m in run_metrics(fields) if saved_keys.isdisjoint(columns_of([m]))]


def _added_metrics(
    added: Iterable[type[Metric] | Metric], of_task: Sequence[Metric], request: Request
) -> list[Metric]:
    options = {**request.settings, "bertscore": request.bertscore, "no_cuda": request.no_cuda}
    options["given_location"] = request.location
    metrics = [
        metric if isinstance(metric, Metric) else metric(metric.Settings.of(options))
        for metric in added
        if not any(metric is type(present) for present in of_task)
    ]
    on_words = [metric.name for metric in metrics if reads_words(metric)]
    # A signature has one field `metrics`, and a protocol would take that of the task's own.
    if on_words and any("metrics" in m.signature() for m in of_task if not reads_words(m)):
        raise EmpathyError(f"--add-metrics {on_words[0]}: is for replies, and this task has none")
    if needy := [metric.name for metric in metrics if metric.needs_model]:
        raise EmpathyError(f"--add-metrics {needy[0]}: needs the model; give it to `empathy eval`")
    return metrics


def _refuse_diagnostic_columns(added: Sequence[Metric]) -> None:
    diagnostic_keys = {column.key for column in SHARES}
    for metric in added:
        if shared := [column.key for column in metric.columns if column.key in diagnostic_keys]:
            raise EmpathyError(
                f"--add-metrics {metric.name}: score has a diagnostic of its own in the column "
                f"{shared[0]}; give the metric's column another key"
            )


def _refuse_text_options(request: Request, task: str) -> None:
    options = {
        "--protocol": request.protocol != "standard",
        "--language": request.language,
        "--retokenize": request.retokenize,
        "--reply-form": request.reply_form,
    }
    if given := [flag for flag, is_given in options.items() if is_given]:
        raise EmpathyError(f"{given[0]} is not for -t {task}")


def _under(text_fields: Mapping[str, Any], metrics: Iterable[Metric]) -> list[Metric]:
    """The metrics, with those that read words made anew for this protocol and these forms."""
    chosen = {name: text_fields[name] for name in TextSettings.names() if name in text_fields}
    return [
        type(metric)(replace(metric.settings, **chosen)) if reads_words(metric) else metric
        for metric in metrics
    ]


def _prepare(metric: Metric, source: Source) -> None:
    references = source.split_references or [example.references for example in source.examples]
    is_part = len(references) < source.fields["split_examples"]
    learns_from_split = type(metric).prepare is not Metric.prepare and not reads_words(metric)
    if is_part and learns_from_split:
        raise EmpathyError(
            f"--add-metrics {metric.name}: learns from the whole split, and {source.name} holds "
            "a part; give its replies as a file with ids, and -t"
        )
    metric.prepare(references)


def _lasting(
    source: Source, fields: Mapping[str, Any], fresh: Sequence[Metric]
) -> list[SavedMetric]:
    """The run's saved metrics whose logged scores still hold, and are not being made again."""
    if not (run := source.run):
        return []
    for name in _TEXT_FIELDS:
        # A run with no protocol had no metric that depends on one.
        is_new_protocol = name in TextSettings.names() and "protocol" not in run.signature
        if not is_new_protocol and (run.signature.get(name) or None) != (fields.get(name) or None):
            return []
    if run.signature.get("reply_form") not in (None, fields.get("reply_form")):
        return []
    made_again = columns_of(fresh).keys()
    return [m for m in run.saved_metrics if made_again.isdisjoint(columns_of([m]))]


def _logged_keys(of_task: Sequence[Metric], kept: Sequence[SavedMetric]) -> set[str]:
    """The logged scores to keep: those that need the model, and those of the kept metrics."""
    columns = columns_of([*(metric for metric in of_task if metric.needs_model), *kept])
    keys = {*columns, *(column.evidence_key for column in columns.values())}
    return keys.union(*(metric.logged_keys for metric in of_task if isinstance(metric, Supplied)))


def _scored(source: Source, metrics: Sequence[Metric], logged_keys: set[str]) -> list[LoggedReply]:
    def is_kept(key: str) -> bool:
        # A count of examples says that a figure has no value, as where nothing was ranked.
        return key in logged_keys or key.endswith("_exs")

    examples = [
        replace(example, metrics={k: score for k, score in example.metrics.items() if is_kept(k)})
        if example.metrics
        else example
        for example in source.examples
    ]
    if not (scoring := [metric for metric in metrics if type(metric).score is not Metric.score]):
        return examples
    records = [example.record for example in examples]
    if source.samples:
        records = [
            Record(replace(sample, references=record.references), record.answer, record.scores)
            for sample, record in zip(source.samples, records, strict=True)
        ]
    for metric in scoring:
        with progress.step(f"Scoring {len(records):,} answers by {metric.name}"):
            records = scored(records, [metric])
    pairs = zip(examples, records, strict=True)
    return [replace(example, metrics=record.scores) for example, record in pairs]
