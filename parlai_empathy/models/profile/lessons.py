"""What the behaviours are learnt from: labelled sentences, and the corpora's own labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parlai_empathy.core.samples import ASSISTANT, USER, Turn
from parlai_empathy.corpora import annomi, catalog, epitome, intents
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.esconv import SupportConversation
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.profiled import Reply
from parlai_empathy.metrics.sentences import plain, sentences

DATA = Path(__file__).with_name("data")
RATED_FILE = DATA / "rated_conversations.txt"
CORPORA = ("esconv", "ed", "annomi", "intents", "epitome")

#: In the order of `BEHAVIOURS`. A capital is a clear case, and a small letter a weak or stock one.
_LETTERS = "AVRDS"
_WEAK = 0.6
_STRATEGIES = (
    *("Question", "Affirmation and Reassurance"),
    *("Providing Suggestions", "Self-disclosure", "Information"),
)
_INTENTS = ("questioning", "acknowledging", "sympathizing", "suggesting", "agreeing")
_PUBLISHED = {
    "annomi": [annomi.FILES],
    "intents": [intents.CUED_FILES, intents.LABELLED_FILES],
    "epitome": [epitome.FILES],
}
_WRITTEN_LINE = re.compile(r"(?:(U): |([-A-Za-z]+)\|)(.+)")


@dataclass(frozen=True)
class LabelledSentence:
    """A listener's sentence with a model's labels."""

    text: str
    #: The speaker's last turn.
    heard: str
    labels: tuple[float, ...]
    is_written: bool = False


@dataclass(frozen=True)
class Lesson:
    """One corpus's texts, with a column for each label that people gave them."""

    texts: Sequence[str]
    labels: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[tuple[str, Sequence[float]]]) -> "Lesson":
        texts, labels = zip(*rows, strict=True)
        return cls(list(map(plain, texts)), np.array(labels, dtype=float))


def label_values(letters: str) -> tuple[float, ...]:
    return tuple(1.0 if c in letters else _WEAK * (c.lower() in letters) for c in _LETTERS)


def sentence_key(sentence: str) -> str:
    return fingerprint(plain(sentence))[:6]


def written_sentences() -> list[LabelledSentence]:
    """The model-written examples that come with the package."""
    written, heard = [], ""
    for path in sorted(DATA.glob("written_*.txt")):
        for _, line in read_lines(path):
            if not (parts := _WRITTEN_LINE.fullmatch(line)):
                continue
            if parts[1]:
                heard = parts[3]
            else:
                written.append(LabelledSentence(parts[3], heard, label_values(parts[2]), True))
    return written


def read_labels(path: Path) -> dict[str, dict[str, str]]:
    """A model's labels of a corpus, which hold none of its text: by turn, then by sentence key."""
    rows = (line.split() for _, line in read_lines(path) if line and not line.startswith("#"))
    return {turn: dict(entry.split(":") for entry in entries) for turn, *entries in rows}


def files(location: DataLocation, corpora: Sequence[str]) -> list[Path]:
    """The package's files and the corpora's. Raises CorpusMissing unless all can be had."""
    paths = sorted(DATA.glob("written_*.txt")) + [DATA / "corpus_labels.txt"]
    for name in corpora:
        if name in _PUBLISHED:
            paths += [path for files in _PUBLISHED[name] for path in files.locate(location)]
        else:
            paths += catalog.CORPORA[name].files("train", location)
    return paths


def from_corpora(
    location: DataLocation, corpora: Sequence[str] = CORPORA
) -> tuple[list[LabelledSentence], list[Lesson]]:
    """Read the training splits of these corpora."""
    labels = read_labels(DATA / "corpus_labels.txt")
    loaded = {c: list(catalog.load(c, "train", location)) for c in ("esconv", "ed") if c in corpora}
    lessons = []
    if "esconv" in corpora:
        lessons.append(Lesson.of(_strategies(loaded["esconv"], labels)))
    if "annomi" in corpora:
        turns = annomi.load(location)
        shares = [(t.text, (t.question, t.open_question, t.reflection, t.advice)) for t in turns]
        lessons.append(Lesson.of(shares))
    if "intents" in corpora:
        cued = intents.cued(location, "train")
        lessons.append(Lesson.of((text, [intent == i for i in _INTENTS]) for intent, text in cued))
    if "epitome" in corpora:
        exchanges = [e for e in epitome.load(location) if e.split == "train"]
        marked = ((s, marked_in(s, e)) for e in exchanges for s in sentences(e.response))
        lessons.append(Lesson.of(marked))
    conversations = [conversation for of_corpus in loaded.values() for conversation in of_corpus]
    return list(_labelled(conversations, labels)), lessons


def unrated_conversations(location: DataLocation) -> list[Conversation]:
    """ED's training conversations that no public set of ratings holds, in a fixed shuffle."""
    rated = {line for _, line in read_lines(RATED_FILE)}
    conversations = (c for c in catalog.load("ed", "train", location) if c.id not in rated)
    return sorted(conversations, key=lambda conversation: fingerprint(["order", conversation.id]))


def marked_in(sentence: str, exchange: epitome.Exchange) -> list[bool]:
    """For each mechanism, whether its rationale holds the sentence or lies within it."""
    words = f" {plain(sentence)} "
    spans = [[f" {plain(span)} " for span in marked] for marked in exchange.rationales]
    return [any(span in words or words in span for span in marked) for marked in spans]


def _strategies(
    conversations: Iterable[Conversation], labels: Mapping[str, object]
) -> Iterator[tuple[str, list[bool]]]:
    """Turns with a model's labels are left out, as their lesson would seem better than it is.

    They include nearly all restatements and reflections, which were picked for labelling.
    """
    for conversation in conversations:
        assert isinstance(conversation, SupportConversation)
        for turn in conversation.listener_turns:
            if f"{conversation.id}#{turn}" not in labels:
                used = conversation.strategies[turn - 1]
                yield conversation.utterances[turn - 1], [used == name for name in _STRATEGIES]


def _labelled(
    conversations: Iterable[Conversation], labels: Mapping[str, Mapping[str, str]]
) -> Iterator[LabelledSentence]:
    turns_by_id = defaultdict(list)
    for address in labels:
        conv_id, _, number = address.rpartition("#")
        turns_by_id[conv_id].append(int(number))
    for conversation in conversations:
        for turn in turns_by_id.get(conversation.id, ()):
            if turn not in conversation.listener_turns:
                continue  # Another copy of the corpus. The signature's hash of the data shows it.
            of_turn, reply = labels[f"{conversation.id}#{turn}"], reply_at(conversation, turn)
            for sentence in sentences(reply.text):
                if letters := of_turn.get(sentence_key(sentence)):
                    yield LabelledSentence(
                        sentence, "".join(reply.heard[-1:]), label_values(letters)
                    )


def reply_at(conversation: Conversation, turn: int) -> Reply:
    """A corpus's own reply at that turn, counted from 1."""
    turns = [
        Turn(ASSISTANT if number in conversation.listener_turns else USER, text)
        for number, text in enumerate(conversation.utterances[: turn - 1], start=1)
    ]
    return Reply.of(turns, conversation.utterances[turn - 1])
