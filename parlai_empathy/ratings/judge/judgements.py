"""Every single answer of a judge, and the set of ratings that the answers make."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from parlai_empathy.ratings.items import System
from parlai_empathy.ratings.judge.base import Verdicts, verdict
from parlai_empathy.ratings.rating_set import (
    MODEL_MARK,
    Exclusion,
    Preference,
    RatedText,
    Rating,
    RatingSet,
    Unit,
)

#: How a judgement came about: its answer was read, or could not be; its prompt failed and was
#: skipped; or the task's rule settled it without the judge; or the ready rater passed over
#: another language.
STATUSES = ("read", "unparsed", "failed", "rule", "not_english")
READ, UNPARSED, FAILED, BY_RULE, NOT_ENGLISH = STATUSES

#: (aspect, item, system A, system B)
PairedItem = tuple[str, str, str, str]


def is_ready_rater(signature: Mapping[str, Any]) -> bool:
    """A rater that the user fitted names its encoder, and scores text in any language."""
    return signature.get("judge") == "learned" and "encoder" not in signature


@dataclass(frozen=True)
class Judgement:
    item: str
    #: The one that was scored, or the two that were compared, in the order shown.
    systems: tuple[str, ...]
    aspect: str
    #: The score; or 1 where the first shown won, -1 where it lost, 0 for a tie. None if unread.
    value: float | None
    status: str
    #: An LLM's `raw_answer`, and whatever else there is to know of it.
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Judgements:
    """One judge's answers about one set of texts. A comparison has two: one for each order."""

    name: str
    texts: Mapping[Unit, RatedText]
    systems: Mapping[str, System] = field(default_factory=dict)
    #: The judge's signature.
    judge: Mapping[str, Any] = field(default_factory=dict)
    scales: dict[str, tuple[int, int]] = field(default_factory=dict)
    #: The text of each aspect's question.
    questions: dict[str, str] = field(default_factory=dict)
    answers: list[Judgement] = field(default_factory=list)

    @property
    def is_english_only(self) -> bool:
        return is_ready_rater(self.judge)

    @property
    def unscored(self) -> str:
        """What a table calls the answers with no value. The ready rater has none to parse."""
        return "Not English" if self.is_english_only else "Unparsed"

    @property
    def rater(self) -> str:
        """The judge's name as a rater. It always says that this is a model."""
        is_learned = self.judge.get("judge") == "learned"
        name = "learned rater" if is_learned else self.judge.get("llm") or "judge"
        return f"{name} {MODEL_MARK}"

    def verdicts(self) -> dict[PairedItem, Verdicts]:
        """Give each comparison's two verdicts. A is the system that was shown first at first."""
        outcomes: dict[PairedItem, list[int | None]] = defaultdict(list)
        for answer in self.answers:
            if len(answer.systems) == 2:
                first, second = answer.systems
                outcome = None if answer.value is None else int(answer.value)
                if (swapped := (answer.aspect, answer.item, second, first)) in outcomes:
                    outcomes[swapped].append(None if outcome is None else -outcome)
                else:
                    outcomes[answer.aspect, answer.item, first, second].append(outcome)
        return {key: (a_first, b_first) for key, (a_first, b_first) in outcomes.items()}

    def rating_set(self) -> RatingSet:
        """Give the answers as one rater's ratings. Those that were not read are excluded."""
        rater, ratings, preferences = self.rater, [], []
        unread: Counter[str] = Counter()
        for answer in self.answers:
            if len(answer.systems) == 2:
                continue
            if answer.value is None:
                unread[answer.status] += 1
            else:
                system = answer.systems[0]
                ratings.append(Rating(answer.item, system, rater, answer.aspect, answer.value))
        for (aspect, item, a, b), both in self.verdicts().items():
            if (outcome := verdict(both)) is None:
                unread[
                    NOT_ENGLISH if self.is_english_only else "no verdict in one order or both"
                ] += 1
            else:
                preferences.append(Preference(item, a, b, rater, aspect, outcome))
        notes = ["A win holds in both orders; anything less is a tie."] if preferences else []
        if by_rule := sum(answer.status == BY_RULE for answer in self.answers):
            notes.append(f"Answers given by the rule that an empty reply loses: {by_rule:,}.")
        return RatingSet(
            name=self.name,
            ratings=ratings,
            preferences=preferences,
            texts=self.texts,
            scales=self.scales,
            exclusions=[Exclusion(rater, reason, count) for reason, count in unread.items()],
            notes=notes,
            system_metrics={name: system.report for name, system in self.systems.items()},
            system_signatures={name: system.signature for name, system in self.systems.items()},
        )
