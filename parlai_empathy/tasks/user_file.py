"""`empathy_file`: the user's own conversations as a reply task."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from parlai_empathy.core.settings import setting
from parlai_empathy.corpora import user_files
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.pairs import PairColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.candidate_lists import CandidateSettings
from parlai_empathy.tasks.replies import ReplyTask


class FileSettings(CandidateSettings):
    file: str | None = setting(
        None,
        "Your conversations: an ED-style table, context-and-reply pairs, chat messages, or "
        "ParlAI's text or conversations format. A file is used whole; a folder holds train.*, "
        "valid.*, test.*.",
    )
    context_column: str | None = setting(
        None, "In a file of pairs, the contexts' column. history+user joins two.", metavar="NAME"
    )
    reply_column: str | None = setting(
        None, "In a file of pairs, the gold replies' column.", metavar="NAME"
    )
    train_both_sides: bool = setting(
        False, "Train on the speaker's turns as well as the listener's."
    )


class UserFile(ReplyTask):
    name = "empathy_file"
    Settings = FileSettings
    settings: FileSettings

    @property
    def path(self) -> Path:
        if not self.settings.file:
            raise EmpathyError(f"-t {self.name} needs --file")
        return Path(self.settings.file).expanduser()

    def both_sides(self) -> bool:
        return self.split == "train" and self.settings.train_both_sides

    def describe_split(self) -> str:
        return self.split if self.path.is_dir() else self.path.name

    def conversations(self) -> Iterable[Conversation]:
        columns = PairColumns(self.settings.context_column, self.settings.reply_column)
        return user_files.read(user_files.split_file(self.path, self.split), columns)

    def training_conversations(self) -> Iterable[Conversation]:
        if not self.path.is_dir():
            raise EmpathyError(
                f"--shots would show the model replies of {self.path}, which it is tested on; "
                "give --file a folder with train.* and the split to test"
            )
        return self.on_split("train").conversations()

    def training_warnings(self, options: Mapping[str, Any]) -> list[str]:
        if self.path.is_dir() or options.get("evaltask"):
            return []
        return [
            f"{self.path} is also the valid and test set, so their figures flatter. "
            "Give --file a folder with train.*, valid.* and test.*, or give --evaltask."
        ]
