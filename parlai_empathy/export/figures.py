"""The figures of an export: measured on valid as it is written, or taken from saved runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.display import SAMPLE_NOTE, Cell, Grid, cell_text
from parlai_empathy.core.evaluation import evaluate
from parlai_empathy.core.metric import columns_of
from parlai_empathy.core.model import Model
from parlai_empathy.core.results import Result
from parlai_empathy.core.runs import Run, load_run
from parlai_empathy.core.samples import Answer, Prompt
from parlai_empathy.core.settings import refuse_unknown
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.candidates import CANDIDATE_COUNT
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.export.exporter import Exporter
from parlai_empathy.metrics.ranking import ranking_problem
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.comparing.comparison import compare_answers

_BATCH = 32


class _Original(Model):
    """The trained model, asked just what its export will be."""

    def __init__(self, exporter: Exporter) -> None:
        super().__init__(exporter.settings)
        self._exporter = exporter

    def answer(self, prompts: Sequence[Prompt]) -> Sequence[Answer]:
        return self._exporter.original_answers(prompts)


def valid_task(name: str, saved: Mapping[str, Any], given: Mapping[str, Any]) -> Task:
    """Make the valid split of `NAME:key=value`, and read it. `saved` are a model's options."""
    task_type, named = registry.task_type_of(name)
    refuse_unknown(named, task_type.option_names(named), f"-t {task_type.name}")
    inherited = {key: value for key, value in saved.items() if value is not None}
    task: Task = task_type.of("valid", inherited | {**given, **named}, named)
    task.prepare()
    return task


def measure_original(exporter: Exporter, task: Task) -> Result:
    return evaluate(task, _Original(exporter), _BATCH)


def measured_table(exporter: Exporter, task: Task, original: Result | None) -> Grid:
    """Measure what was written and, against the `original`, what writing it cost.

    Where the task allows no figure, the table has no rows, and its note says why.
    """
    exported = evaluate(task, exporter, _BATCH)
    runs = {"exported": exported.as_run()}
    if not (table := _table(runs, "")).rows:
        return _without_figures(table.title, exported, original)
    if not original:
        return table
    runs = {"as trained": original.as_run(), **runs}
    return _table(runs, _cost(runs, str(exporter.cost_key)))


def _without_figures(title: str, exported: Result, original: Result | None) -> Grid:
    """Say why there are none. Too few candidates for P@1,100 can still show a changed choice."""
    problems = filter(None, map(ranking_problem, exported.records))
    cause = f"There is no P@1,100: {next(problems, 'this task does not report it')}."
    advice = f"For it, give -t or --file with at least {CANDIDATE_COUNT} different replies."
    are_same = [
        before.answer.ranking[0] == after.answer.ranking[0]
        for before, after in zip(
            original.records if original else (), exported.records, strict=False
        )
        if len(after.answer.ranking) > 1
    ]
    if not are_same:
        return Grid(title, (), (), f"{cause} {advice}")
    rows = [["same best reply as trained", f"{sum(are_same) / len(are_same):.4f}"]]
    meaning = (
        f"In {sum(are_same):,} of {counted(len(are_same), 'context')}, the export puts the same "
        "candidate first as the trained model does."
    )
    return Grid(title, ["metric", "exported"], rows, f"{meaning} {cause} {advice}")


def _cost(runs: Mapping[str, Run], key: str) -> str:
    if key not in runs["exported"].report:
        return f"The export's cost is not known: this task gives no {key}."
    answers = [AnswerSet.of_run(run, name) for name, run in runs.items()]
    differences = compare_answers(answers, [key]).differences
    [cost] = [d.difference for d in differences if (d.first, d.second) == tuple(runs)]
    return f"The export costs {cell_text(cost, 4)} in {key}: as trained, less exported."


def saved_table(path: Path, signature: Mapping[str, Any]) -> Grid:
    """Give a run's figures, once it is sure that the model with this signature made them."""
    run = load_run(path)
    answered = run.signature.get("model") or {}
    if answered.get("weights") != signature["weights"]:
        raise EmpathyError(f"--runs {path}: is no run of this model: its weights are others")
    changed = [
        f"{key}={value}" if not isinstance(value, dict) else key
        for key, value in answered.items()
        if value and value != signature.get(key) and key not in ("device", "parameters")
    ]
    note = f"This run had other settings than the export: {', '.join(changed)}." if changed else ""
    return _table({"as trained": run}, note)


def _table(runs: Mapping[str, Run], note: str) -> Grid:
    first = next(iter(runs.values()))
    signature, columns = first.signature, columns_of(first.metrics)
    rows: list[list[Cell]] = [
        [key, *(cell_text(run.estimate(key), column.places) for run in runs.values())]
        for key, column in columns.items()
        if column.is_shown and key in first.report
    ]
    title = (
        f"{signature['task']}, {signature.get('split')}: "
        f"{signature['examples']:,} of {counted(signature['split_examples'], 'example')}"
    )
    notes = [note]
    if any(first.estimate(str(row[0])).low is not None for row in rows):
        notes.append("Brackets hold 95% intervals.")
    if "avg_bleu" in first.report:
        notes.append(f"The protocol is {signature.get('protocol')}.")
    if getattr(registry.task_of(signature), "is_sample", False):
        notes.append(f"This is {SAMPLE_NOTE}.")
    return Grid(title, ["metric", *runs], rows, " ".join(filter(None, notes)))
