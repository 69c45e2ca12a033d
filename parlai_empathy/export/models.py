"""From a model file to a folder that another library loads."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core import registry
from parlai_empathy.core.display import Grid
from parlai_empathy.core.run_files import saved_options
from parlai_empathy.core.task import Task
from parlai_empathy.errors import EmpathyError
from parlai_empathy.export import figures
from parlai_empathy.export.card import model_card, training_table
from parlai_empathy.export.classifier import ClassifierExporter
from parlai_empathy.export.exporter import Exporter
from parlai_empathy.export.folders import new_folder
from parlai_empathy.export.generator import GeneratorExporter
from parlai_empathy.export.retriever import RetrieverExporter
from parlai_empathy.files import write_text
from parlai_empathy.models.checkpoint import kind_of
from parlai_empathy.models.pretrained import quieten

_EXPORTERS: dict[str, type[Exporter]] = {
    "empathy/retriever": RetrieverExporter,
    "empathy/generator": GeneratorExporter,
    "empathy/classifier": ClassifierExporter,
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measuring:
    """Where a card's figures come from."""

    #: Whether to evaluate on valid, and on which task. None is the first of the model's training.
    is_wanted: bool = True
    task: str | None = None
    #: For the task, such as `subset` and `empathy_data`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    runs: Sequence[Path] = ()


@dataclass(frozen=True)
class Exported:
    library: str
    tables: Sequence[Grid]
    notes: Sequence[str]


def export_model(
    model_file: Path, target: Path, format: str | None, measuring: Measuring
) -> Exported:
    """Write the model and its card to `target`, a folder that is new or empty."""
    if (kind := kind_of(model_file)) not in _EXPORTERS:
        raise EmpathyError(f"{model_file}: {kind} cannot be exported; {', '.join(_EXPORTERS)} can")
    quieten()
    with new_folder(target) as folder:
        model = registry.MODELS.find(kind)(model_file=str(model_file))
        exporter, signature = _EXPORTERS[kind](model, format), model.signature()
        tables = [figures.saved_table(path, signature) for path in measuring.runs]
        task = _task(model_file, model.stages, measuring) if measuring.is_wanted else None
        original = None
        if task and exporter.is_approximate:
            original = figures.measure_original(exporter, task)
        with progress.step(f"Writing {target}"):
            exporter.write(folder)
        unmeasured = ""
        measured = figures.measured_table(exporter, task, original) if task else None
        if measured and measured.rows:
            tables.insert(0, measured)
        elif measured:
            unmeasured = f"Nothing could be measured on {measured.title}. {measured.note}"
        elif exporter.is_approximate:
            exporter.notes.append("What that costs was not measured.")
        card = model_card(exporter, target.resolve().name, signature, tables, unmeasured)
        write_text(folder / "README.md", card)
    notes = [*exporter.notes, *filter(None, [unmeasured])]
    return Exported(exporter.library, [*tables, training_table(model.stages)], notes)


def _task(
    model_file: Path, stages: Sequence[Mapping[str, Any]], measuring: Measuring
) -> Task | None:
    if measuring.task:
        return figures.valid_task(measuring.task, {}, measuring.settings)
    saved = saved_options({"model_file": model_file})
    trained_on = saved.get("task") or (stages[-1]["task"] if stages else registry.DEFAULT_TASK)
    try:
        return figures.valid_task(trained_on.split(",")[0], saved, measuring.settings)
    except EmpathyError as error:
        # The model is whole without its data, which may be on another machine.
        _log.warning(
            f"Nothing is measured, as its task cannot be read ({error}); give -t or --file"
        )
        return None
