"""Evaluate empathetic dialogue: as a library, as the `empathy` command, and as a ParlAI plugin.

The names of `__all__` are the public API. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from parlai_empathy import _compat
from parlai_empathy.models.cpu import process as _process

if TYPE_CHECKING:
    from parlai_empathy.api import compare, evaluate, profile, score
    from parlai_empathy.core.metric import Column, Metric
    from parlai_empathy.core.model import Model, ModelSettings
    from parlai_empathy.core.results import Result
    from parlai_empathy.core.samples import Answer, Prompt, Record, Sample, Turn
    from parlai_empathy.core.settings import Settings, setting
    from parlai_empathy.core.task import Task, TaskSettings
    from parlai_empathy.errors import EmpathyError
    from parlai_empathy.tasks.labels import LabelTask

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "Column",
    "EmpathyError",
    "LabelTask",
    "Metric",
    "Model",
    "ModelSettings",
    "Prompt",
    "Record",
    "Result",
    "Sample",
    "Settings",
    "Task",
    "TaskSettings",
    "Turn",
    "compare",
    "evaluate",
    "profile",
    "score",
    "setting",
]

_NAMES_BY_MODULE = {
    "api": ("compare", "evaluate", "profile", "score"),
    "core.metric": ("Column", "Metric"),
    "core.model": ("Model", "ModelSettings"),
    "core.results": ("Result",),
    "core.samples": ("Answer", "Prompt", "Record", "Sample", "Turn"),
    "core.settings": ("Settings", "setting"),
    "core.task": ("Task", "TaskSettings"),
    "errors": ("EmpathyError",),
    "tasks.labels": ("LabelTask",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_compat.install()
# Here, since `parlai` too imports this package before torch.
_process.let_waiting_threads_sleep()
