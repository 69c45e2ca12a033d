"""What a retriever does, whether dense or lexical."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

Context = Sequence[str]


@dataclass(frozen=True)
class Ranking:
    #: One for each of the context's own candidates, in their order.
    scores: list[float]
    #: Indices into the pool, best first. Of equal scores, the earlier comes first.
    best: list[int]
    #: What a multitask head makes of the context.
    label: str | None = None


class Ranker(Protocol):
    def rank(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]], top: int
    ) -> list[Ranking]:
        """Score each context's candidates, and find the `top` of the pool. 0 spares the pool."""
