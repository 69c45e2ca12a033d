"""The teacher whose subclasses gave their data themselves, where now a Task does."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from parlai.core.message import Message

from parlai_empathy.core.task import Task
from parlai_empathy.teachers.episodes import Episodes, Shuffle
from parlai_empathy.teachers.flags import task_from_opt
from parlai_empathy.teachers.teacher import TaskTeacher

__all__ = ["EmpathyTeacher", "Episodes", "Shuffle"]


class _Unscored(Task):
    metrics = ()

    def score(self, records: Any) -> Any:
        return records


class _Released(type):
    def __instancecheck__(cls, teacher: object) -> bool:
        """ParlAI now makes a TaskTeacher for what each released class stood for."""
        if cls.__module__.startswith(__package__) and isinstance(teacher, TaskTeacher):
            task_type = vars(cls).get("task_type", type(None))
            if task_type is _Unscored or issubclass(teacher.task_type, task_type):
                return True
        return super().__instancecheck__(teacher)


class EmpathyTeacher(TaskTeacher, metaclass=_Released):
    task_type: ClassVar[type[Task]] = _Unscored
    #: The task's attributes that a subclass may give. The task takes them from the teacher.
    _hooks: ClassVar[tuple[str, ...]] = ()

    def make_task(self) -> Task:
        members = {name: property(functools.partial(self._hook, name)) for name in self._hooks}
        members["episodes"] = property(functools.partial(self._hook, "read_episodes"))
        task_type = type(self.task_type.__name__, (self.task_type,), {**members, "name": self.task})
        return task_from_opt(task_type, self.split, self.opt)

    def _hook(self, name: str, task: Task) -> Any:
        return getattr(self, name)

    def _of_task(self, name: str) -> Any:
        """What the task's method gives when no hook stands in for it."""
        return getattr(self.task_type, name)(self.benchmark)

    def load(self) -> Any:
        raise NotImplementedError

    def read_episodes(self) -> Iterator[Sequence[Any]]:
        raise NotImplementedError

    def message(self, entry: Any) -> Message:
        raise NotImplementedError

    def message_at(self, episode: Sequence[Any], index: int) -> Message:
        return self.message(episode[index])

    def data_signature(self) -> dict[str, Any]:
        return {} if self.task_type is _Unscored else super().data_signature()
