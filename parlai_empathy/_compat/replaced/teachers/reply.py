"""The teacher of reply tasks, over `ReplyTask`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

from parlai.core.message import Message

from parlai_empathy._compat.replaced.teachers.base import EmpathyTeacher
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.tasks.replies import ReplyTask, Side
from parlai_empathy.teachers.teacher import teacher_message

#: A conversation, the turn to answer, and the index of the first utterance not yet heard.
_Entry = tuple[Conversation, int, int]


class ReplyTeacher(EmpathyTeacher):
    task_type: ClassVar[type[Task]] = ReplyTask
    speaker_skips_opening: ClassVar[bool] = False
    _hooks: ClassVar[tuple[str, ...]] = (
        *("conversations", "both_sides", "describe_split", "speaker_skips_opening"),
    )

    def make_task(self) -> Task:
        task = super().make_task()
        del type(task).episodes  # The task needs its own; `read_episodes` is made from them.
        return task

    def conversations(self) -> Iterable[Conversation]:
        return self._of_task("conversations")

    def both_sides(self) -> bool:
        return self._of_task("both_sides")

    def describe_split(self) -> str:
        return self._of_task("describe_split")

    def load(self) -> Any:
        return self.benchmark

    def read_episodes(self) -> Iterator[Sequence[_Entry]]:
        return map(_entries, self.benchmark.episodes())

    def message_at(self, episode: Any, index: int) -> Message:
        return self.message(_entries(episode)[index])

    def message(self, entry: _Entry) -> Message:
        conversation, turn, start = entry
        is_listener = turn in conversation.listener_turns
        turns = conversation.listener_turns if is_listener else conversation.speaker_turns
        side = Side(self.benchmark, conversation, turns)
        return teacher_message(self.benchmark.sample(side, turn), start)


def _entries(side: Side) -> list[_Entry]:
    pairs = itertools.pairwise((side.unheard, *side.turns))
    return [(side.conversation, turn, start) for start, turn in pairs]
