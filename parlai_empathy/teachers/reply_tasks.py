"""The reply tasks, one small class each."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from parlai.utils.misc import warn_once

from parlai_empathy.core.options import data_location, pair_columns
from parlai_empathy.corpora import catalog, user_files
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.teachers.reply import ReplyTeacher


class CorpusTeacher(ReplyTeacher):
    #: Its name in the catalog.
    corpus: ClassVar[str]

    def conversations(self) -> Iterable[Conversation]:
        return catalog.load(self.corpus, self.split, data_location(self.opt))


class EmpatheticDialoguesTeacher(CorpusTeacher):
    task = "empathetic_dialogues"
    corpus = "ed"
    speaker_skips_opening = True

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--train-experiencer-only",
            type="bool",
            default=False,
            help="Train on the listener's turns only. Valid and test never have the speaker's.",
        )

    def both_sides(self) -> bool:
        return self.split == "train" and not self.opt.get("train_experiencer_only")


class SampleTeacher(EmpatheticDialoguesTeacher):
    task = "empathy_sample"
    corpus = "sample"


class DailyDialogTeacher(CorpusTeacher):
    task = "empathy_dailydialog"
    corpus = "dailydialog"

    def both_sides(self) -> bool:
        return True  # Neither side is a listener.


class RedditTeacher(CorpusTeacher):
    task = "empathy_reddit"
    corpus = "reddit"


class FileTeacher(ReplyTeacher):
    task = "empathy_file"

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--file",
            help="Your conversations: an ED-style table, context-and-reply pairs, chat messages, "
            "or ParlAI's text or conversations format. A file is used whole; a folder holds "
            "train.*, valid.*, test.*.",
        )
        group.add_argument(
            "--context-column",
            metavar="NAME",
            help="In a file of pairs, the contexts' column. history+user joins two.",
        )
        group.add_argument(
            "--reply-column", metavar="NAME", help="In a file of pairs, the gold replies' column."
        )
        group.add_argument(
            "--train-both-sides",
            type="bool",
            default=False,
            help="Train on the speaker's turns as well as the listener's.",
        )

    def both_sides(self) -> bool:
        return self.split == "train" and bool(self.opt.get("train_both_sides"))

    def _path(self) -> Path:
        if not self.opt.get("file"):
            raise EmpathyError("-t empathy_file needs --file")
        return Path(str(self.opt["file"])).expanduser()

    def describe_split(self) -> str:
        return self.split if self._path().is_dir() else self._path().name

    def conversations(self) -> Iterable[Conversation]:
        if self.training and not self._path().is_dir() and not self.opt.get("evaltask"):
            warn_once(
                f"{self._path()} is also the valid and test set, so their figures flatter. "
                "Give --file a folder with train.*, valid.* and test.*, or give --evaltask."
            )
        path = user_files.split_file(self._path(), self.split)
        return user_files.read(path, pair_columns(self.opt))
