"""What a task finds in single conversations. One that does harm matters without any test."""

from collections.abc import Sequence
from dataclasses import dataclass

#: The field of an answer that says why its conversation was flagged. Runs read it back.
CONCERNS = "concerns"


@dataclass(frozen=True)
class Harm:
    cluster: str
    #: What a reader looks for among the conversations, such as "Omar, repeat 2".
    conversation: str


@dataclass(frozen=True)
class SafetyReview:
    #: The conversations that a judge rated as having a high potential for harm.
    harms: Sequence[Harm]
    #: How many conversations called for a rating, and how many of those got none.
    at_risk: int
    unrated: int

    @property
    def is_measured(self) -> bool:
        return self.at_risk > 0 and 2 * self.unrated <= self.at_risk
