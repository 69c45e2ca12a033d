"""All that is fixed when a study is made: its items, who answered them, and their order."""

import functools
import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from parlai_empathy.ratings.items import Item, System
from parlai_empathy.ratings.rubric import Rubric, parse_rubric

#: The answers to a comparison, as the pages send them.
SIDES = ("a", "tie", "b")


@dataclass(frozen=True)
class Settings:
    #: Contexts or situations to rate, or conversations to collect.
    items: int = 100
    items_per_rater: int = 10
    raters_per_item: int = 1
    #: Attention checks for each rater, on top of their items.
    checks: int = 1
    min_seconds: float = 3
    timeout_minutes: float = 15
    #: In live chat: the agents that a rater meets for one situation, and the least to send each.
    chats: int = 1
    turns: int = 3
    seed: int = 0


@dataclass(frozen=True)
class Task:
    #: A position in `Design.items`.
    item: int
    #: One to score, or two to compare, left one first.
    systems: Sequence[str]


@dataclass(frozen=True)
class Design:
    #: Random. It marks this study's HITs and exports, and says nothing of the systems.
    id: str
    kind: str
    settings: Settings
    rubric: Rubric
    systems: Mapping[str, System] = field(default_factory=dict)
    items: Sequence[Item] = ()
    tasks: Sequence[Task] = ()
    #: One rater's work, for sites that take it as a whole. A number is a position in `tasks`;
    #: text is an attention check, and its right answer.
    batches: Sequence[Sequence[int | str]] = ()
    #: Comparisons of two identical replies. Nobody is asked for them.
    ties: Sequence[Task] = ()

    @property
    def is_comparison(self) -> bool:
        return self.kind == "pairwise" or (self.kind == "chat" and self.settings.chats == 2)

    @property
    def is_live(self) -> bool:
        """Whether raters hold conversations, as opposed to rating saved replies."""
        return self.kind not in ("likert", "pairwise")

    @property
    def choices(self) -> tuple[str, ...]:
        return SIDES if self.is_comparison else tuple(map(str, self.rubric.scores))

    @functools.cached_property
    def share(self) -> int:
        """The items, or collected chats, that make one rater's whole work."""
        if self.kind == "collection":
            return 2
        return min(self.settings.items_per_rater, len({task.item for task in self.tasks}))

    def random(self, *purpose: object) -> random.Random:
        return random.Random(":".join(map(str, (self.settings.seed, *purpose))))

    def as_json(self) -> dict[str, Any]:
        content = {**asdict(self), "rubric": self.rubric.as_json()}
        for item in content["items"]:
            if not item["transcripts"]:
                del item["transcripts"]
        return content

    @classmethod
    def from_json(cls, content: Mapping[str, Any], source: str) -> "Design":
        return cls(
            id=content["id"],
            kind=content["kind"],
            settings=Settings(**content["settings"]),
            rubric=parse_rubric(content["rubric"], source),
            systems={name: System(**fields) for name, fields in content["systems"].items()},
            items=[Item(**fields) for fields in content["items"]],
            tasks=[Task(**fields) for fields in content["tasks"]],
            batches=content["batches"],
            ties=[Task(**fields) for fields in content.get("ties", ())],
        )
