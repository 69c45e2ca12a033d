"""The records that every corpus is read into."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

SPLITS = ("train", "valid", "test")

_ED_ID = re.compile(r"(?:hit|sample):\d+_conv:(\d+)")


@dataclass(frozen=True, slots=True)
class Example:
    """One turn to be answered. A listener may see `context` and nothing else."""

    conv_id: str
    turn: int
    context: tuple[str, ...]
    reply: str
    emotion: str = ""
    situation: str = ""
    candidates: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Conversation:
    """Utterances in order. Turns count from 1, as ED's `utterance_idx` does."""

    id: str
    utterances: tuple[str, ...]
    emotion: str = ""
    situation: str = ""
    candidates: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    #: The turns that are the listener's, where they are not simply the even ones.
    marked_turns: tuple[int, ...] | None = None
    #: In logs, by turn: the listener's replies with the line breaks that `utterances` lack.
    typed: Mapping[int, str] = field(default_factory=dict, kw_only=True)
    #: For exports, and in no figure. By turn, any side's texts that had line breaks in the file.
    multiline: Mapping[int, str] = field(default_factory=dict, kw_only=True, compare=False)
    #: How many system and tool messages the file had among these.
    unspoken: int = field(default=0, kw_only=True, compare=False)

    def as_written(self, turn: int) -> str:
        return self.multiline.get(turn, self.utterances[turn - 1])

    @property
    def listener_turns(self) -> tuple[int, ...]:
        if self.marked_turns is not None:
            return self.marked_turns
        return tuple(range(2, len(self.utterances) + 1, 2))

    @property
    def speaker_turns(self) -> tuple[int, ...]:
        """The other side's turns, less the opening one, which answers nothing."""
        listener = set(self.listener_turns)
        return tuple(t for t in range(2, len(self.utterances) + 1) if t not in listener)

    @property
    def ends_with_user(self) -> bool:
        last_turn = len(self.utterances)
        return last_turn > 0 and last_turn not in self.listener_turns

    def example(self, turn: int) -> Example:
        return Example(
            conv_id=self.id,
            turn=turn,
            context=self.utterances[: turn - 1],
            reply=self.utterances[turn - 1].strip(),
            emotion=self.emotion,
            situation=self.situation,
            candidates=self.candidates.get(turn, ()),
        )


def listener_examples(conversations: Iterable[Conversation]) -> Iterator[Example]:
    """Every listener turn, in file order: the order that lists of replies follow."""
    for conversation in conversations:
        for turn in conversation.listener_turns:
            yield conversation.example(turn)


def id_order(conversation: Conversation) -> tuple[str, str]:
    """A sort key that puts c2 before c10, and ED's conversations in their official order."""
    ed_id = _ED_ID.fullmatch(conversation.id)
    name = ed_id[1] if ed_id else conversation.id
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), conversation.id


def corpus_hash(conversations: Iterable[Conversation]) -> str:
    """Hash the ids and words, so that re-saving a file leaves its hash alone."""
    if isinstance(conversations, Sequence) and all(_ED_ID.fullmatch(c.id) for c in conversations):
        conversations = sorted(conversations, key=id_order)  # However a copy of ED was sorted.
    digest = hashlib.sha256()
    for conversation in conversations:
        words = [one_line(utterance) for utterance in conversation.utterances]
        digest.update(json.dumps([conversation.id, words]).encode())
    return digest.hexdigest()[:16]


def multiline_texts(texts: Iterable[str]) -> dict[int, str]:
    """Give a `Conversation`'s `multiline`, from all its texts in order."""
    return {turn: text for turn, text in enumerate(map(str.strip, texts), 1) if "\n" in text}


def one_line(text: str) -> str:
    """ParlAI separates utterances by newlines, so none may hold one."""
    return " ".join(text.split())
