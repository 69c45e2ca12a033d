"""The model card of an export: what it is, how to use it, its figures, and its data's licence."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy import __version__
from parlai_empathy.core.display import Cell, Grid
from parlai_empathy.corpora.catalog import CORPORA
from parlai_empathy.corpora.labelled import LABEL_SETS
from parlai_empathy.export.exporter import Exporter
from parlai_empathy.report.formats import markdown_cell, to_markdown
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.stages import TASK as ROBOT_TASK

_UNKNOWN_LICENCE = "not known to parlai_empathy; ask whoever holds the data"
_LIMITS = (
    "This is research software. It is no counsellor, and it has none of the guards that "
    "parlai_empathy puts around a chat, such as the pointer to help for someone who speaks of "
    "self-harm. Its training data's terms and its base model's licence may both bind its use: "
    "NC in a licence means no commercial use."
)


def licence_of(task: str, signature: Mapping[str, Any]) -> str:
    """Give the licence of a task's data, from the task's id and its data's signature."""
    name = task.partition(":")[0]
    by_task = {corpus.task: corpus.licence for corpus in CORPORA.values()}
    by_task[ROBOT_TASK] = robot.FILES.licence
    label_set = LABEL_SETS.get(str(signature.get("corpus")))
    if label_set and label_set.task.partition(":")[0] == name:
        return label_set.licence
    return by_task.get(name, _UNKNOWN_LICENCE)


def training_table(stages: Sequence[Mapping[str, Any]]) -> Grid:
    rows: list[list[Cell]] = []
    for number, stage in enumerate(stages, 1):
        data = stage.get("data") or {task: {} for task in stage["task"].split(",")}
        rows += [
            [number, task, licence_of(task, signature), stage["examples"], stage["learning_rate"]]
            for task, signature in data.items()
        ]
    columns = ("stage", "data", "its licence", "the stage's examples", "learning rate")
    return Grid("Training", columns, rows)


def model_card(
    exporter: Exporter,
    name: str,
    signature: Mapping[str, Any],
    figures: Sequence[Grid],
    unmeasured: str = "",
) -> str:
    """Give README.md for the folder of this name. `signature` is the trained model's.

    `unmeasured` says why the task gave no figures, if it gave none.
    """
    base = str(signature["encoder"])
    is_on_hub = bool(signature.get("revision"))
    metadata = {"library_name": exporter.library, "pipeline_tag": exporter.pipeline}
    if is_on_hub:
        metadata["base_model"] = base
    else:
        base = Path(base).name  # The rest of a folder's path is its owner's business.

    def parts() -> Iterator[str]:
        fields = "".join(f"{key}: {json.dumps(value)}\n" for key, value in metadata.items())
        yield f"---\n{fields}---\n"
        yield f"# A fine-tuned {signature['agent'].removeprefix('empathy/')}\n"
        yield (
            f"It was trained from `{base}`, and exported by parlai_empathy {__version__}. "
            f"Runs of the model that it came from have `model.weights={signature['weights']}`.\n"
        )
        yield f"## Use\n\n```python\n{exporter.usage(name)}```\n"
        yield "".join(f"- {note}\n" for note in exporter.notes)
        yield "## Figures\n"
        if unmeasured or not figures:
            yield f"{markdown_cell(unmeasured) or 'None were measured.'}\n"
        yield from map(to_markdown, figures)
        yield "## Data and limits\n"
        yield to_markdown(training_table(exporter.model.stages))
        yield f"{_LIMITS}\n"

    return "\n".join(filter(None, parts()))
