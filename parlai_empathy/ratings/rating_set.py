"""Ratings with the texts that they are about, whichever way they were collected."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

#: A rater's name ends in this where the rater is a model.
MODEL_MARK = "(model)"
#: The mark of a model's ratings on tables and signatures.
MODEL_JUDGED = "model-judged"

#: What one rating is about: (item, system).
Unit = tuple[str, str]

_PART_OF_CONVERSATION = re.compile(r"(?s)(.+)::(?:chat\d+|(?:chat\d+:)?turn\d+)")


def part_id(conversation: str, chat: int | None = None, turn: int | None = None) -> str:
    """Name an item that is one of several from a conversation, or from one card's chats.

    The name is all that tables and crowd sites keep of an item, so it says what belongs together.
    """
    parts = [f"{noun}{number}" for noun, number in (("chat", chat), ("turn", turn)) if number]
    return f"{conversation}::{':'.join(parts)}" if parts else conversation


def conversation_of(item: str) -> str:
    """Give what intervals and tests count the item under: see `part_id`. Else it stands alone."""
    match = _PART_OF_CONVERSATION.fullmatch(item)
    return match[1] if match else item


@dataclass(frozen=True, slots=True)
class Rating:
    #: The context. Systems that answered the same one share it.
    item: str
    system: str
    #: Empty where unknown: each such rating then counts as another person's.
    rater: str
    aspect: str
    score: float


@dataclass(frozen=True, slots=True)
class Preference:
    item: str
    system_a: str
    system_b: str
    rater: str
    aspect: str
    #: 1 where `system_a` won, -1 where it lost, 0 for a tie.
    outcome: int

    def as_rating(self) -> Rating:
        """The outcome as a score, for statistics within one pair of systems."""
        return Rating(self.item, self.system_a, self.rater, self.aspect, self.outcome)

    def as_pair_rating(self) -> Rating:
        """The outcome as a score of the system "A v B", for agreement between raters."""
        pair = f"{self.system_a} v {self.system_b}"
        return Rating(self.item, pair, self.rater, self.aspect, self.outcome)

    def in_name_order(self) -> "Preference":
        return self if self.system_a <= self.system_b else self.reversed()

    def reversed(self) -> "Preference":
        """The same preference, with the two systems named the other way round."""
        return Preference(
            self.item, self.system_b, self.system_a, self.rater, self.aspect, -self.outcome
        )


def given_by_raters(ratings: Sequence[Rating]) -> Sequence[Rating]:
    """Leave out the ties that a study counts for identical replies, without asking anyone.

    They are told by being all the answers without a rater, so an exported table keeps them apart.
    """
    named = [rating for rating in ratings if rating.rater]
    return named if named and not any(r.score for r in ratings if not r.rater) else ratings


@dataclass(frozen=True)
class ContextCell:
    """What a table's context held beside its utterances. Only an export needs it."""

    #: The system messages that it opened with.
    instructions: str = ""
    #: How many later messages were the system's or a tool's.
    unspoken: int = 0
    #: The plain text, if it had several lines: those were only taken to be turns.
    split_text: str = ""


@dataclass(frozen=True)
class RatedText:
    #: Speaker first, in turns. Where a whole conversation was rated, it is all here.
    context: tuple[str, ...]
    #: None where a whole conversation was rated.
    reply: str | None = None
    references: tuple[str, ...] = ()
    #: The reply's own figures in its run, such as `p@1,100`.
    metrics: Mapping[str, float] = field(default_factory=dict)
    #: The role of each line of `context`, or "" where it is unknown. Empty where they alternate.
    speakers: tuple[str, ...] = field(default=(), kw_only=True)
    cell: ContextCell = field(default=ContextCell(), kw_only=True, compare=False, repr=False)


@dataclass(frozen=True)
class Exclusion:
    rater: str
    reason: str
    #: How many scores and preferences are left out.
    answers: int


@dataclass(frozen=True)
class ModelScores:
    """A model's scores, on any scale, on the items that people rated and on many more."""

    name: str
    #: By (aspect, system), then by item. A compared pair is the system "A v B", in name order.
    scores: Mapping[tuple[str, str], Mapping[str, float]]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class RatingSet:
    name: str
    ratings: Sequence[Rating] = ()
    preferences: Sequence[Preference] = ()
    #: By (item, system), where the source has them.
    texts: Mapping[tuple[str, str], RatedText] = field(default_factory=dict)
    #: The lowest and highest score of each aspect.
    scales: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    #: Scores to be compared with the raters' consensus and never pooled with theirs.
    outsiders: Sequence[Rating] = ()
    exclusions: Sequence[Exclusion] = ()
    #: What a reader of the figures has to know.
    notes: Sequence[str] = ()
    #: The figures of each system's run.
    system_metrics: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    #: The columns and the scale with which a table was read.
    reading: str = ""
    #: The signature of each system's run. It leads to the task's metrics.
    system_signatures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: For estimates that combine them with the ratings.
    model_scores: ModelScores | None = None

    def as_scores(self) -> list[Rating]:
        """Give the ratings, and each preference as a score of its pair."""
        pairs = [preference.in_name_order().as_pair_rating() for preference in self.preferences]
        return [*self.ratings, *pairs]

    @property
    def aspects(self) -> list[str]:
        """Those that have scores, in the order in which they first come."""
        return list(dict.fromkeys(rating.aspect for rating in self.ratings))

    @property
    def model_raters(self) -> list[str]:
        """The names of the raters that are models. Their ratings are never called human."""
        answers: list[Rating | Preference] = [*self.ratings, *self.preferences]
        raters = {answer.rater for answer in answers}
        return sorted(rater for rater in raters if rater.endswith(MODEL_MARK))
