"""Find the `Task` that a teacher's message came from."""

from collections.abc import Iterator, Mapping
from typing import Any

from parlai.utils.data import DatatypeHelper

from parlai_empathy.core.messages import DETAILS, ROLES
from parlai_empathy.core.options import split_task
from parlai_empathy.core.registry import TASKS
from parlai_empathy.core.samples import ASSISTANT, USER
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.labelled import LABEL_SETS

#: The fields by which a message that no task of ours sent can still ask to be treated as one's.
_TASK_FIELDS = (
    *("label_set", "strategy_candidates"),
    *("robot_stage", "robot_actions", "video", "frames"),
)
#: In such a message's `speakers`, the side that the model plays.
_OWN_SPEAKER = "Supporter"


class MessageTasks:
    """The tasks of one command, each made when its first message comes."""

    def __init__(self, opt: Mapping[str, Any]) -> None:
        self._opt = opt
        self._typed = opt.get("override") or {}
        self._by_id: dict[str, Task] = {}

    def sender_of(self, message: Mapping[str, Any]) -> Task | None:
        """The message's task; None in a chat, and for a teacher that is not ours."""
        task_id = str(message.get("id") or "")
        if task_id.split(":")[0] in TASKS:
            return self.with_id(task_id)
        name = _task_by_fields(message)
        return None if name is None else self.with_id(name)

    def with_id(self, task_id: str) -> Task:
        if task_id not in self._by_id:
            self._by_id[task_id] = self._make(task_id)
        return self._by_id[task_id]

    def _make(self, task_id: str) -> Task:
        kind = TASKS.find(task_id.split(":")[0])
        tasks = [self._with_settings(kind, settings) for settings in self._settings_of(kind)]
        # A command may name one task twice, with other settings.
        matching = [task for task in tasks if task.id == task_id] or tasks
        return matching[0] if matching else self._with_settings(kind, {})

    def _settings_of(self, kind: type[Task]) -> Iterator[dict[str, str]]:
        """The `key=value` settings of each mention of the task on the command line."""
        for flag in ("evaltask", "task"):
            # ParlAI takes the settings out of the option, but `override` keeps what was typed.
            for task in (self._typed.get(flag) or self._opt.get(flag) or "").split(","):
                name, settings = split_task(task)
                if name == kind.name or (name.endswith(".py") and TASKS.find(name) is kind):
                    yield settings

    def _with_settings(self, kind: type[Task], settings: Mapping[str, str]) -> Task:
        split = DatatypeHelper.fold(self._opt.get("datatype") or "test")
        return kind.of(split, {**self._opt, **settings}, {*self._typed, *settings})


def _task_by_fields(message: Mapping[str, Any]) -> str | None:
    if message.get("label_set") in LABEL_SETS:
        return "empathy_situations"  # Like any task of a label set, it asks about the one named.
    if message.get("robot_stage"):
        return "empathy_robot"
    return "empathy_esconv" if "strategy_candidates" in message else None


def as_from_task(message: Mapping[str, Any]) -> dict[str, Any]:
    """Give a message that was made by hand the `details` and `roles` that a task's would have."""
    fields = dict(message)
    if _task_by_fields(message):
        fields.setdefault(DETAILS, _TASK_FIELDS)
    if ROLES not in fields and (speakers := fields.pop("speakers", None)):
        fields[ROLES] = [ASSISTANT if speaker == _OWN_SPEAKER else USER for speaker in speakers]
    return fields
