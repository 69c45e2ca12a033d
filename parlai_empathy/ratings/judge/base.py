"""What a judge does, whether it is an LLM or a learned rater."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from parlai_empathy.core.runs import Table
from parlai_empathy.core.samples import ASSISTANT
from parlai_empathy.metrics.languages import spaced
from parlai_empathy.ratings.rating_set import RatedText, conversation_of
from parlai_empathy.ratings.rubric import Question, Rubric

if TYPE_CHECKING:
    from parlai_empathy.ratings.judge.judgements import Judgements
from parlai_empathy.ratings.rating_set import Preference, Rating

#: With A shown first, then with B shown first: 1 where A won, -1 where B did, 0 for a tie.
#: None is an answer that could not be read.
Verdicts = tuple[int | None, int | None]

_CORPUS_ID = re.compile(r"hit:\d+_conv:\d+")


@dataclass(frozen=True)
class NamedText(RatedText):
    """A text with the name that messages call it by. No prompt shows the name."""

    name: str = ""
    #: Whether its item is one of several from a conversation.
    is_part: bool = False


def named(text: RatedText, item: str, system: str) -> NamedText:
    name, is_part = f"{item}/{system}", conversation_of(item) != item
    return NamedText(
        text.context,
        text.reply,
        text.references,
        text.metrics,
        name,
        is_part,
        speakers=text.speakers,
    )


class Judge(Protocol):
    def knows(self, aspect: str) -> bool: ...

    def has_seen(self, conversation: str) -> bool:
        """Whether it was fitted on the conversation with this key."""

    def rate(
        self, texts: Sequence[RatedText], question: Question, rubric: Rubric
    ) -> list[float | None]: ...

    def compare(
        self, pairs: Sequence[tuple[RatedText, RatedText]], question: Question, rubric: Rubric
    ) -> list[Verdicts]: ...

    def signature(self) -> dict[str, Any]: ...


@dataclass
class Results:
    report: dict[str, float] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    #: For the signature: what was judged.
    fields: dict[str, Any] = field(default_factory=dict)
    #: Where runs were judged, each answer of the judge that could be read.
    ratings: list[Rating] = field(default_factory=list)
    preferences: list[Preference] = field(default_factory=list)
    #: Every answer of the judge: on the runs, or on each set that it was checked against.
    judgements: list["Judgements"] = field(default_factory=list)

    def add(self, key: str, value: float | None) -> None:
        if value is not None:
            self.report[key] = value

    def add_note(self, note: str) -> None:
        """Put a note under the first table, which has the main figures."""
        if note and self.tables:
            self.tables[0] = replace(self.tables[0], note=f"{self.tables[0].note} {note}".strip())


def family(aspect: str) -> str:
    """Give the usual name of an aspect. Sets of ratings have three for relevance."""
    return "relevance" if aspect in ("coherence", "sense") else aspect


def verdict(both: Verdicts) -> int | None:
    """Combine the two orders: a win must hold in both, and anything less is a tie."""
    if None in both:
        return None
    return both[0] if both[0] == both[1] else 0


def listener_turns(text: RatedText) -> list[tuple[Sequence[str], str]]:
    """The rated replies, each with its context."""
    if text.reply is not None:
        return [(text.context, text.reply)]
    places = [n for n, role in enumerate(text.speakers) if n and role == ASSISTANT]
    places = places or list(range(1, len(text.context), 2))
    turns = [(text.context[:n], text.context[n]) for n in places]
    return list(turns) or [(text.context, "")]


def length(text: RatedText) -> int:
    return sum(len(spaced(reply).split()) for _, reply in listener_turns(text))


def conversation_key(item: str, text: RatedText) -> str:
    """Name the conversation alike in any set of ratings: by its id, or else its opening words."""
    if match := _CORPUS_ID.search(item):
        return match[0]
    if (conversation := conversation_of(item)) != item:
        return conversation
    return "".join(filter(str.isalnum, "".join(text.context[:1]).lower())) or item
