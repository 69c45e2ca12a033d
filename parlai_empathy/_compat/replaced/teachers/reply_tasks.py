"""The teacher of each reply task, over its Task."""

from typing import ClassVar

from parlai_empathy._compat.replaced.teachers.reply import ReplyTeacher
from parlai_empathy.core.task import Task
from parlai_empathy.tasks.conversations import DailyDialog, Reddit
from parlai_empathy.tasks.empathetic_dialogues import EmpatheticDialogues, SampleDialogues
from parlai_empathy.tasks.replies import CorpusTask
from parlai_empathy.tasks.user_file import UserFile


class CorpusTeacher(ReplyTeacher):
    task_type: ClassVar[type[Task]] = CorpusTask
    corpus: ClassVar[str]
    _hooks = (*ReplyTeacher._hooks, "corpus")


class EmpatheticDialoguesTeacher(CorpusTeacher):
    task_type, task, corpus = EmpatheticDialogues, EmpatheticDialogues.name, "ed"
    speaker_skips_opening = True


class SampleTeacher(EmpatheticDialoguesTeacher):
    task_type, task, corpus = SampleDialogues, SampleDialogues.name, "sample"


class DailyDialogTeacher(CorpusTeacher):
    task_type, task, corpus = DailyDialog, DailyDialog.name, "dailydialog"


class RedditTeacher(CorpusTeacher):
    task_type, task, corpus = Reddit, Reddit.name, "reddit"


class FileTeacher(ReplyTeacher):
    task_type, task = UserFile, UserFile.name
