"""What `score` was asked to do."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tokens import Form
from parlai_empathy.scoring.matching.align import Matching
from parlai_empathy.scoring.reading.columns import Columns

#: A file, or a list, dict, DataFrame or Series.
Replies = str | Path | Iterable[Any]
#: Likewise, with a text or a list of texts for each example; or several `Path`s.
References = str | Path | Iterable[Any]


@dataclass(frozen=True, kw_only=True)
class Request:
    #: None where the inputs are to be exported.
    replies: Replies | None = None
    references: References | None = None
    #: The task that the user named, if any.
    task: type[Task] | None = None
    split: str | None = None
    location: DataLocation
    columns: Columns = field(default_factory=Columns)
    matching: Matching = field(default_factory=Matching)
    protocol: str = "standard"
    language: str | None = None
    retokenize: bool | None = None
    #: The replies' form, where the user declares it.
    reply_form: Form | None = None
    strip_markers: bool = False
    #: An encoder's name or folder.
    bertscore: str | None = None
    no_cuda: bool = False
    #: Metrics beside the task's: classes, or objects that have their settings already.
    added_metrics: Sequence[type[Metric] | Metric] = ()
    #: Of the task, its scheme and the metrics.
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> Path | None:
        """The file of replies, if they are in one."""
        return Path(self.replies) if isinstance(self.replies, str | Path) else None


def named_task(task: Any) -> tuple[type[Task] | None, dict[str, Any]]:
    """Find the class and the settings of a name, `name:key=value`, a Python file or a class."""
    if not task:
        return None, {}
    if isinstance(task, str | os.PathLike):
        return registry.task_type_of(os.fspath(task))
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise EmpathyError(f"-t takes a name, a Python file or a Task's class, not {task!r:.60}")
    return task, {}


def named_form(name: str | None) -> Form | None:
    if name is not None and name not in list(Form):
        raise EmpathyError(f"--reply-form {name}: choose from {', '.join(Form)}")
    return None if name is None else Form(name)


def named_metrics(given: Any, with_profile: bool = False) -> list[type[Metric] | Metric]:
    """Find the metrics behind names and Python files, which may have commas between."""
    if not isinstance(given, list | tuple):
        given = [given] if given else []
    metrics: list[type[Metric] | Metric] = []
    for metric in (*given, *(registry.PROFILE_METRICS if with_profile else ())):
        if isinstance(metric, str | os.PathLike):
            names = filter(None, map(str.strip, os.fspath(metric).split(",")))
            metrics += map(registry.METRICS.find, names)
        elif issubclass(metric if isinstance(metric, type) else type(metric), Metric):
            metrics.append(metric)
        else:
            raise EmpathyError("--add-metrics takes names, files, and Metric classes or objects")
    return list(dict.fromkeys(metrics))
