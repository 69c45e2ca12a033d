"""The utterances that a retriever replies with. They always come from training data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import regex

from parlai_empathy import progress
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import Conversation, one_line
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.corpora.user_data.pairs import PairColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint

MAX_REPLY_TOKENS = 100
DEFAULT_LIMIT = 1_000_000

#: Vowel signs belong to their word, or a short Hindi reply would count as too long.
_TOKEN = regex.compile(r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]*|\S")


@dataclass(frozen=True)
class Pool:
    texts: tuple[str, ...]
    #: Each source's name and how many of `texts` it gave, in order.
    sizes: tuple[tuple[str, int], ...]

    @cached_property
    def hash(self) -> str:
        return fingerprint(self.texts)

    def source_of(self, index: int) -> str:
        for name, size in self.sizes:
            if index < size:
                return name
            index -= size
        raise IndexError(index)


def build_pool(
    spec: str,
    location: DataLocation,
    limit: int = DEFAULT_LIMIT,
    columns: Mapping[str, PairColumns] | None = None,
) -> Pool:
    """Mix corpora and files, as in `ed,dailydialog,mine.txt`.

    An utterance that two sources share counts for the first. `limit` is per source.
    `columns` has, by a file's entry in `spec`, the columns that the user named in it.
    """
    texts: dict[str, None] = {}
    sizes: list[tuple[str, int]] = []
    file_count = 0
    for entry in dict.fromkeys(part.strip() for part in spec.split(",")):
        before, usable = len(texts), False
        with progress.step(f"Collecting replies from {entry}", unit="read") as step:
            for text in map(one_line, _utterances(entry, location, (columns or {}).get(entry))):
                if len(texts) - before >= limit:
                    break
                if text and len(_TOKEN.findall(text)) <= MAX_REPLY_TOKENS:
                    texts[text] = None
                    usable = True
                step.advance()
        if not usable:
            raise EmpathyError(
                f"--pool {entry}: the pool is empty: "
                f"no reply of 1 to {MAX_REPLY_TOKENS} words and punctuation marks"
            )
        if entry not in catalog.CORPORA:
            file_count += 1
            entry = "file" if file_count == 1 else f"file{file_count}"
        sizes.append((entry, len(texts) - before))
    return Pool(tuple(texts), tuple(sizes))


def _utterances(entry: str, location: DataLocation, columns: PairColumns | None) -> Iterator[str]:
    path = Path(entry).expanduser()
    if entry in catalog.CORPORA:
        conversations = catalog.load(entry, "train", location)
    elif not path.is_file():
        raise EmpathyError(
            f"--pool: {entry!r} is neither a file nor one of {', '.join(catalog.CORPORA)}"
        )
    elif user_files.holds_conversations(path):
        conversations = user_files.read(path, columns)
    else:
        return (line for _, line in read_lines(path))
    return (text for conversation in conversations for text in _replies(conversation))


def _replies(conversation: Conversation) -> Sequence[str]:
    """Both sides, as in the paper, unless the corpus itself says who the listener is."""
    if conversation.marked_turns is None:
        return conversation.utterances[1:]  # An opening answers nothing.
    return [conversation.utterances[turn - 1] for turn in conversation.marked_turns]
