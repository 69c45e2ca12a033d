"""Ratings with the texts that they are about, whichever way they were collected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from parlai_empathy.ratings.stats.estimates import Preference, Rating


@dataclass(frozen=True)
class RatedText:
    #: Speaker first, in turns. Where a whole conversation was rated, it is all here.
    context: tuple[str, ...]
    #: None where a whole conversation was rated.
    reply: str | None = None
    references: tuple[str, ...] = ()
    #: The reply's own figures in its run, such as `p@1,100`.
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Exclusion:
    rater: str
    reason: str
    #: How many scores and preferences are left out.
    answers: int


@dataclass(frozen=True)
class RatingSet:
    name: str
    ratings: Sequence[Rating] = ()
    preferences: Sequence[Preference] = ()
    #: By (item, system), where the source has them.
    texts: Mapping[tuple[str, str], RatedText] = field(default_factory=dict)
    #: The lowest and highest score of each aspect.
    scales: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    #: Scores to be compared with the raters' consensus and never pooled with theirs. The
    #: rater's name ends in "(model)" where a model gave them.
    outsiders: Sequence[Rating] = ()
    exclusions: Sequence[Exclusion] = ()
    #: What a reader of the figures has to know.
    notes: Sequence[str] = ()
    #: The figures of each system's run.
    system_metrics: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    #: The columns and the scale with which a table was read.
    reading: str = ""

    @property
    def aspects(self) -> list[str]:
        """Those that have scores, in the order in which they first come."""
        return list(dict.fromkeys(rating.aspect for rating in self.ratings))
