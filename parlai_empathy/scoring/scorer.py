"""Score one system's answers."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core.display import NO_WIDTH_NOTE, has_no_width
from parlai_empathy.core.intervals import RESAMPLES, Estimate, Fixed, Resampler
from parlai_empathy.core.metric import Metric, columns_of
from parlai_empathy.core.runs import Run, carried_figures
from parlai_empathy.core.settings import flag_of, suggestion
from parlai_empathy.core.task import Task, TaskSettings
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.supplied import Supplied
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.matching.align import Matching
from parlai_empathy.scoring.measuring import measure
from parlai_empathy.scoring.reading.columns import Columns, SuppliedColumns
from parlai_empathy.scoring.reading.kinds import lists_chats, logs_task
from parlai_empathy.scoring.request import (
    References,
    Replies,
    Request,
    named_form,
    named_metrics,
    named_task,
)
from parlai_empathy.scoring.scheme import Scheme, answered_task, scheme_of
from parlai_empathy.scoring.scores import Scores


def score(
    replies: Replies,
    *,
    references: References | None = None,
    protocol: str = "standard",
    task: str | Path | type[Task] | None = None,
    split: str | None = None,
    system: str | None = None,
    bertscore: str | None = None,
    retokenize: bool | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    data: str | Path | DataLocation | None = None,
    language: str | None = None,
    strip_markers: bool = False,
    reply_column: str | None = None,
    id_column: str | None = None,
    context_column: str | None = None,
    reference_column: str | Sequence[str] | None = None,
    reference_id_column: str | None = None,
    by_order: bool = False,
    first: int | None = None,
    no_cuda: bool = False,
    add_metrics: Any = None,
    profile: bool = False,
    name: str | None = None,
    predicted_emotion_column: str | None = None,
    ppl_column: str | None = None,
    loss_column: str | None = None,
    nll_column: str | None = None,
    tokens_column: str | None = None,
    ppl_tokenizer: str | None = None,
    reply_form: str | None = None,
    **settings: Any,
) -> Scores:
    """Score a file, a list in test order, a dict by id or a DataFrame. See docs/scoring.md.

    `settings` are those of the task and of `add_metrics`, such as `corpus="meld"`.
    """
    if system and reply_column and system != reply_column:
        raise EmpathyError("--system and --reply-column both name the replies; give one")
    if by_order and id_column:
        raise EmpathyError("--by-order and --id-column both say how rows are matched; give one")
    task_type, settings, location = _task_and_data(task, settings, data)
    may_be_logs = not (task or split) and references is None and lists_chats(replies)
    # Without the profile, such a list is a chat pipeline's answers to the default task.
    if may_be_logs and profile:
        task_type = logs_task()
    supplied = SuppliedColumns(
        predicted_emotion_column=predicted_emotion_column,
        ppl_column=ppl_column,
        loss_column=loss_column,
        nll_column=nll_column,
        tokens_column=tokens_column,
        ppl_tokenizer=ppl_tokenizer,
    )
    request = Request(
        replies=replies,
        references=references,
        task=task_type,
        split=split,
        location=location,
        columns=Columns(
            reply_column or system,
            id_column,
            context_column,
            _names(reference_column),
            reference_id_column,
            supplied,
        ),
        matching=Matching(by_order=by_order, first=first),
        protocol=protocol,
        language=settings.pop("language", language),
        retokenize=retokenize,
        reply_form=named_form(reply_form),
        strip_markers=strip_markers,
        bertscore=bertscore,
        no_cuda=no_cuda,
        added_metrics=named_metrics(add_metrics, profile),
        settings=settings,
    )
    scheme = _scheme(request, score, system=system)
    with progress.step("Reading the answers"):
        try:
            source = scheme.read()
        except EmpathyError as error:
            if may_be_logs and not profile:
                error.args = (f"{error}; if these are logged chats, add -t {logs_task().name}",)
            raise
    if supplied.given() and not source.may_supply:
        raise EmpathyError(
            f"{flag_of(supplied.given()[0])} is for a table of replies to a reply task, "
            f"and {source.name} is none"
        )
    resampler_fields = {"resamples": resamples, "resample_seed": seed}
    Resampler((), resamples, seed)  # It refuses bad values before the slow work.
    answers = measure(source, scheme, resampler_fields)
    with progress.step("Computing the figures"):
        resampler = answers.resampler(resamples, seed)
        figures = _estimates(answers, resampler)
        if source.run:
            figures = figures | _carried(source.run, answers, figures)
        figures |= scheme.diagnostics(answers, resampler)
        notes = scheme.notes(answers, source) + _metric_notes(answers, source.run)
    if any(map(has_no_width, figures.values())):
        notes.append(NO_WIDTH_NOTE)
    return scheme.scores_type(
        figures, answers.signature, notes, answers, source.files, name=name or source.name
    )


def export_contexts(
    path: str | Path,
    *,
    references: References | None = None,
    task: str | Path | type[Task] | None = None,
    split: str | None = None,
    data: str | Path | DataLocation | None = None,
    context_column: str | None = None,
    reference_column: str | Sequence[str] | None = None,
    reference_id_column: str | None = None,
    **settings: Any,
) -> int:
    """Write the inputs in test order as JSON lines, and give their number."""
    task_type, settings, location = _task_and_data(task, settings, data)
    columns = Columns(
        context=context_column,
        references=_names(reference_column),
        reference_id=reference_id_column,
    )
    request = Request(
        references=references,
        task=task_type,
        split=split,
        location=location,
        columns=columns,
        settings=settings,
    )
    return _scheme(request, export_contexts).export(Path(path))


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _task_and_data(
    task: Any, settings: Mapping[str, Any], data: str | Path | DataLocation | None
) -> tuple[type[Task] | None, dict[str, Any], DataLocation]:
    """The named task; the settings, with those in its name; and where the corpora are."""
    task_type, in_name = named_task(task)
    settings = {**settings, **in_name}
    root, downloads = settings.pop("empathy_data", None), settings.pop("datapath", None)
    location = data if isinstance(data, DataLocation) else DataLocation.of(data or root, downloads)
    return task_type, settings, location


def _scheme(request: Request, caller: Callable[..., Any], system: str | None = None) -> Scheme:
    """Make the scheme of the task that is answered, and refuse whatever that would ignore."""
    task_type = answered_task(request.task, request.replies, request.references)
    scheme_type = scheme_of(task_type)
    known = [*scheme_type.options, *_setting_names(task_type, request.added_metrics)]
    if unknown := [name for name in request.settings if name not in known]:
        keywords = inspect.signature(caller).parameters.keys() - {"settings", unknown[0]}
        hint = suggestion(unknown[0], [*known, *sorted(keywords)])
        raise EmpathyError(f"{caller.__name__} has no option {unknown[0]}{hint}")
    given = {
        "system": system,
        "context_column": request.columns.context,
        "reference_column": request.columns.references,
        "reference_id_column": request.columns.reference_id,
        "by_order": request.matching.by_order,
        "first": request.matching.first,
    }
    if refused := [name for name in scheme_type.refused if given.get(name)]:
        raise EmpathyError(f"{flag_of(refused[0])} is not for -t {task_type.name}")
    return scheme_type(request)


def _setting_names(task_type: type[Task], added: Iterable[type[Metric] | Metric]) -> list[str]:
    """Those that can bear on scoring. Any task's, such as `subset`, pick what a model is asked."""
    of_task = [name for name in task_type.option_names({}) if name not in TaskSettings.names()]
    classes = [metric for metric in added if isinstance(metric, type)]
    return of_task + [name for metric in classes for name in metric.Settings().flag_values()]


def _estimates(answers: AnswerSet, resampler: Resampler) -> dict[str, Estimate]:
    # Counts such as that of unranked examples describe an evaluation, not these answers.
    of_model = columns_of(
        m for m in answers.metrics if m.needs_model and not isinstance(m, Supplied)
    )
    return {
        key: figure.estimate()
        for key, figure in answers.figures(resampler).items()
        if not (key in of_model and isinstance(figure, Fixed))
    }


def _carried(run: Run, answers: AnswerSet, computed: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """The run's figures that still hold, and that its logs cannot give."""
    figures = {key: Estimate(value) for key, value in carried_figures(run).items()}
    kept = columns_of(metric for metric in answers.saved_metrics if metric in run.saved_metrics)
    if len(answers.examples) == run.signature.get("examples"):
        for key in kept:
            if key in run.report and key not in computed:
                figures[key] = run.estimate(key)
    return figures


def _metric_notes(answers: AnswerSet, run: Run | None) -> list[str]:
    records = answers.records
    notes = [note for m in answers.metrics if not m.needs_model for note in m.notes(records)]
    in_run = columns_of(run.saved_metrics if run else ())
    if dropped := [key for key in in_run if key not in answers.columns]:
        notes.append(
            f"The text is now scored otherwise, so the run's {' '.join(dropped)} is left out; "
            "--add-metrics scores it again."
        )
    return notes
