"""`empathy_file`: the user's own conversations as a reply task."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.metric import Metric
from parlai_empathy.core.model import Model
from parlai_empathy.core.samples import Answer, Prompt, Record, Sample
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.user_data import user_files, user_messages
from parlai_empathy.corpora.user_data.pairs import PairColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring.answers import NEED_GOLD
from parlai_empathy.tasks.candidate_lists import CandidateSettings
from parlai_empathy.tasks.replies import ReplyTask, Side

#: A signature's `references`, where there are none.
_NONE = "none"


class FileSettings(CandidateSettings):
    file: str | None = setting(
        None,
        "Your conversations: an ED-style table, context-and-reply pairs, chat messages, or "
        "ParlAI's text or conversations format; or users' messages alone. A file is used whole; "
        "a folder holds train.*, valid.*, test.*.",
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
    #: The task that reads the same files, and takes their replies as a bot's and not as gold.
    as_logs = "empathy_logs"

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
        read = user_files.read if self.split == "train" else user_messages.read
        return read(user_files.split_file(self.path, self.split), columns)

    @functools.cached_property
    def has_references(self) -> bool:
        """False for users' messages alone. Each sample's one reference is then blank."""
        return any(reply for (reply,) in super().references())

    def sample(self, side: Side, turn: int) -> Sample:
        if self.has_references:
            return super().sample(side, turn)
        example = side.conversation.example(turn)
        prompt, gold = Prompt(self.context(side, turn)), {"emotion": example.emotion}
        return Sample(prompt, ("",), example.conv_id, example.turn, gold)

    def references(self) -> Iterator[tuple[str]]:
        return (texts if self.has_references else ("",) for texts in super().references())

    def solve(self, samples: Sequence[Sample], model: Model) -> list[Answer]:
        if not self.has_references:
            no_gold: Any = (None,)  # A model would measure the perplexity of a blank.
            samples = [replace(sample, references=no_gold) for sample in samples]
        return super().solve(samples, model)

    @functools.cached_property
    def scorers(self) -> list[Metric]:
        metrics = super().scorers
        if self.has_references:
            return metrics
        if added := [m.name for m in metrics if m.name in NEED_GOLD and m.name not in self.metrics]:
            raise EmpathyError(f"{added[0]} needs gold replies, and {self.path} has none")
        return [metric for metric in metrics if metric.name not in NEED_GOLD]

    def data_signature(self) -> dict[str, Any]:
        fields = super().data_signature()
        return fields if self.has_references else fields | {"references": _NONE}

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        if self.has_references:
            return super().signature(records, pool)
        return Task.signature(self, records)  # There are no candidates to sign.

    def notes(self, records: Sequence[Record], pool: Collection[str] = ()) -> list[str]:
        return super().notes(records, pool) if self.has_references else []

    def warnings(self) -> list[str]:
        return super().warnings() if self.has_references else []

    def model_warnings(self, name: str, options: Mapping[str, Any]) -> list[str]:
        is_own_prompt = any(
            options.get(key) for key in ("llm_chat", "system_prompt", "llm_prompts")
        )
        if name != "empathy/llm" or is_own_prompt or self.has_references:
            return []
        return [
            "The LLM gets these messages inside this package's benchmark prompt. To test a bot as "
            "it is deployed, give --llm-chat true, or its --system-prompt."
        ]

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        if signature.get("references") != _NONE:
            return []
        return ["There are no gold replies, so no BLEU; --profile and empathy judge need none."]

    @classmethod
    def metrics_for(cls, signature: Mapping[str, Any]) -> list[Metric]:
        metrics = super().metrics_for(signature)
        if signature.get("references") != _NONE:
            return metrics
        return [metric for metric in metrics if metric.name not in NEED_GOLD]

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
