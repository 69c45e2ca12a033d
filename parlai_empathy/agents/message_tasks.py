"""Find the `Task` that a teacher's message came from."""

from collections.abc import Iterator, Mapping
from typing import Any

from parlai.utils.data import DatatypeHelper

from parlai_empathy.core.options import split_task
from parlai_empathy.core.registry import TASKS
from parlai_empathy.core.task import Task


class MessageTasks:
    """The tasks of one command, each made when its first message comes."""

    def __init__(self, opt: Mapping[str, Any]) -> None:
        self._opt = opt
        self._typed = opt.get("override") or {}
        self._by_id: dict[str, Task | None] = {}

    def sender_of(self, message: Mapping[str, Any]) -> Task | None:
        """The message's task; None in a chat, and for a teacher that is not ours."""
        task_id = str(message.get("id") or "")
        if task_id not in self._by_id:
            self._by_id[task_id] = self._make(task_id)
        return self._by_id[task_id]

    def _make(self, task_id: str) -> Task | None:
        name = task_id.split(":")[0]
        if name not in TASKS:
            return None
        try:
            kind = TASKS.find(name)
        except ModuleNotFoundError:  # The task is still a teacher only.
            return None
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
                if name.endswith(".py"):
                    name = task.strip().split(":")[0]  # A path keeps its capitals.
                if TASKS.claims(name) and TASKS.find(name) is kind:
                    yield settings

    def _with_settings(self, kind: type[Task], settings: Mapping[str, str]) -> Task:
        split = DatatypeHelper.fold(self._opt.get("datatype") or "test")
        return kind.of(split, {**self._opt, **settings}, {*self._typed, *settings})
