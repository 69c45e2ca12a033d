"""The table of conversation corpora. A new corpus is one reader and one line here."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from parlai_empathy import progress
from parlai_empathy.corpora import dailydialog, empathetic_dialogues, esconv, reddit
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.files.location import DataLocation, Source
from parlai_empathy.corpora.files.remote import locate
from parlai_empathy.errors import EmpathyError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    task: str
    source: Source
    #: Its result can be iterated any number of times.
    reader: Callable[[list[Path], str], Iterable[Conversation]]
    licence: str
    #: Conversations in each split as published. A file cut at a line's end shows only here.
    published_sizes: Mapping[str, int] = field(default_factory=dict)
    bundled: bool = False
    published_utterances: Mapping[str, int] = field(default_factory=dict)

    def files(self, split: str, location: DataLocation) -> list[Path]:
        if self.bundled:
            location = replace(location, root=Path(__file__).parent)
        return locate(self.source, split, location)

    def load(self, split: str, location: DataLocation) -> Iterable[Conversation]:
        with progress.step(f"Reading {self.source.folder}, {split}"):
            files = self.files(split, location)
            conversations = self.reader(files, split)
        if split in self.published_sizes:
            lengths = [len(conversation.utterances) for conversation in conversations]
            for unit, size, published in (
                ("conversations", len(lengths), self.published_sizes[split]),
                ("utterances", sum(lengths), self.published_utterances.get(split)),
            ):
                if published and size != published:
                    _log.warning(
                        f"{files[0]} has {size:,} {unit} and the published split {published:,}: "
                        "figures on it are not comparable. Is it cut off?"
                    )
                    break
        return conversations


def _read_ed(files: list[Path], split: str) -> list[Conversation]:
    return empathetic_dialogues.read(files[0])


CORPORA = {
    "ed": Corpus(
        "empathetic_dialogues",
        empathetic_dialogues.SOURCE,
        _read_ed,
        licence="CC BY-NC 4.0",
        published_sizes={"train": 19_533, "valid": 2_770, "test": 2_547},
        published_utterances={"train": 84_169, "valid": 12_078, "test": 10_973},
    ),
    "dailydialog": Corpus(
        "empathy_dailydialog",
        dailydialog.SOURCE,
        lambda files, split: dailydialog.read(files[0], split),
        licence="CC BY-NC-SA 4.0",
        published_sizes={"train": 11_118, "valid": 1_000, "test": 1_000},
    ),
    "reddit": Corpus(
        "empathy_reddit",
        reddit.SOURCE,
        reddit.Threads,
        licence="none; the comments belong to their writers",
    ),
    "esconv": Corpus(
        "empathy_esconv",
        esconv.SOURCE,
        lambda files, split: esconv.read(files[0], split),
        licence="CC BY-NC 4.0",
        published_sizes={"train": 910, "valid": 195, "test": 195},
    ),
    "sample": Corpus(
        "empathy_sample",
        replace(empathetic_dialogues.SOURCE, folder="sample", archive=None),
        _read_ed,
        licence="MIT; model-written",
        bundled=True,
    ),
}

#: The folders of other data that the package reads. No command may write over their files.
OTHER_FOLDERS = (
    *("empathyrobot", "annomi", "epitome", "empathetic_intents", "human_ratings"),
    *("emobench", "eqbench", "seekers", "virtualhome"),
)


def load(name: str, split: str, location: DataLocation | None = None) -> Iterable[Conversation]:
    """Read one split of a corpus: `load("ed", "test")`."""
    if name not in CORPORA:
        raise EmpathyError(f"unknown corpus {name!r}; choose from {', '.join(CORPORA)}")
    return CORPORA[name].load(split, location or DataLocation.of())
