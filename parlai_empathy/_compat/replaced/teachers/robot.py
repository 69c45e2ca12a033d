"""The robot's teacher, over its Task."""

from collections.abc import Iterator, Sequence
from typing import Any

from parlai.core.message import Message

from parlai_empathy._compat.replaced.teachers.base import EmpathyTeacher
from parlai_empathy.core.messages import sample_fields
from parlai_empathy.tasks.robot.stages import StageExample
from parlai_empathy.tasks.robot.task import RobotTask


class RobotTeacher(EmpathyTeacher):
    task_type, task = RobotTask, RobotTask.name

    def make_task(self) -> Any:
        task: Any = super().make_task()
        # The task needs samples, which it makes of whatever examples this teacher reads.
        del type(task).episodes
        type(task).samples = lambda task: (task.sample(e) for (e,) in self.read_episodes())
        return task

    def load(self) -> Any:
        return self.benchmark

    def read_episodes(self) -> Iterator[Sequence[StageExample]]:
        return ((example,) for example in self.benchmark.examples)

    def _own_episodes(self) -> Iterator[Sequence[StageExample]]:
        by_id = {example.id: example for (example,) in self.read_episodes()}
        return ((by_id[sample.cluster],) for (sample,) in super()._own_episodes())

    def message(self, entry: StageExample) -> Message:
        return Message(sample_fields(self.benchmark.sample(entry)))
