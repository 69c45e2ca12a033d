"""How a task's runs are rated: the rubric, what is shown, and the tables that it adds.

A task names its scheme in `Task.rating`. `REPLIES` is that of every task that names none.
"""

import functools
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from parlai_empathy.core import registry
from parlai_empathy.core.runs import Run, Table
from parlai_empathy.core.samples import ASSISTANT, USER, Turn
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.items import (
    CONVERSATION,
    DRAWN_TURN,
    Draw,
    Item,
    System,
    alternating,
    draw_turns,
)
from parlai_empathy.ratings.rating_set import RatingSet
from parlai_empathy.ratings.rubric import (
    LIKERT,
    PAIRWISE,
    WHOLE_CONVERSATION,
    WHOLE_CONVERSATION_PAIR,
    Rubric,
)
from parlai_empathy.ratings.units import default_unit, draw_units, is_corpus_draw

if TYPE_CHECKING:
    from parlai_empathy.ratings.judge.base import Results

_NAMES = {USER: "Speaker", ASSISTANT: "Listener"}


@dataclass(frozen=True)
class RatingScheme:
    """The scheme for replies in a conversation. Another task's overrides what differs."""

    #: Whether two sides take turns, so that a context's speakers can be told without its log.
    takes_turns: bool = True
    #: Whether the learned rater, which is fitted on conversations, may rate it.
    suits_learned_rater: bool = True
    #: Whether its runs hold conversations, which can be rated turn by turn or whole.
    has_units: bool = True
    #: What is rated unless the user says. None leaves it to `units.default_unit`.
    unit: str | None = None

    # The other fields, `turns` and `transcript` apply to the contexts that it `recognises`.

    #: What a page calls the one reply to rate, and each of two to compare.
    rated_label: str = "Listener's reply"
    compared_label: str = "Reply"
    #: The context of an attention check, which must not stand out from the items.
    check_context: tuple[str, ...] = (
        "I found my old school photos in the attic today, and they made me miss my friends.",
    )
    #: The names of an LLM judge's prompt files.
    likert_template: str = "judge_likert"
    pairwise_template: str = "judge_pairwise"
    #: Whether an empty reply gets the lowest score, and loses, without an LLM being asked.
    empty_reply_loses: bool = False

    def rubric(self, draw: Draw) -> Rubric:
        """Give the questions to ask where the user gives none."""
        if draw.unit == CONVERSATION:
            return WHOLE_CONVERSATION_PAIR if draw.is_pairwise else WHOLE_CONVERSATION
        return PAIRWISE if draw.is_pairwise else LIKERT

    def draw_items(self, draw: Draw) -> tuple[dict[str, System], list[Item]]:
        """Give the systems to rate, and the items with each system's reply."""
        return draw_turns(draw, self.takes_turns) if is_corpus_draw(draw) else draw_units(draw)

    def unit_of(self, runs: Mapping[str, Run], asked: str | None) -> str:
        """Give the unit that the user asked for, or else the one that suits the runs."""
        if self.has_units:
            return asked or self.unit or default_unit(runs)
        if asked not in (None, DRAWN_TURN):
            raise EmpathyError(f"--unit {asked}: these runs hold no conversations")
        return DRAWN_TURN

    def recognises(self, context: Sequence[str]) -> bool:
        """Whether it drew this context. A study or a table of ratings does not name its task."""
        return False

    def turns(self, context: Sequence[str], speakers: Sequence[str] = ()) -> list[Turn]:
        """Give the context as a page shows it: each line under a name."""
        roles = speakers or alternating(context)
        return [
            Turn(role, line, _NAMES.get(role, role))
            for role, line in zip(roles, context, strict=True)
        ]

    def transcript(self, context: Sequence[str], speakers: Sequence[str] = ()) -> list[str]:
        """Give the context as a prompt shows it."""
        return [
            f"{turn.name}: {turn.text}" if turn.name else f"- {turn.text}"
            for turn in self.turns(context, speakers)
            if turn.name or turn.text
        ]

    def judged_fields(self, draw: Draw) -> dict[str, Any]:
        """Give the fields that it adds to the signature of a judge's run."""
        return {}

    def add_judged_tables(
        self, results: "Results", items: Sequence[Item], rubric: Rubric, draw: Draw
    ) -> None:
        """Add its own figures and tables to a judge's results."""

    def analysis_tables(self, ratings: RatingSet) -> list[Table]:
        """Give the tables that it adds to an analysis. It is asked about every set of ratings."""
        return []


REPLIES = RatingScheme()
#: For conversations in which one side may speak twice in a row.
FREE_TURNS = RatingScheme(takes_turns=False)


def scheme_of(runs: Mapping[str, Run]) -> RatingScheme:
    """Give the scheme of the runs' task. They must all be rated in one way."""
    schemes = [(_scheme_of_task(registry.task_of(run.signature)), run) for run in runs.values()]
    if not schemes:
        return REPLIES
    first_scheme, first_run = schemes[0]
    for scheme, run in schemes:
        if type(scheme) is not type(first_scheme):
            raise EmpathyError(
                f"{first_run.path} and {run.path}: are not of the same task and stage"
            )
    return first_scheme


def scheme_showing(context: Sequence[str]) -> RatingScheme:
    """Give the scheme that drew this context."""
    return next((scheme for scheme in all_schemes() if scheme.recognises(context)), REPLIES)


@functools.cache
def all_schemes() -> tuple[RatingScheme, ...]:
    """Give the scheme of every registered task, each once."""
    tasks = map(registry.TASKS.find, registry.TASKS.names())
    return tuple(dict.fromkeys(map(_scheme_of_task, tasks)))


def _scheme_of_task(task: Any) -> RatingScheme:
    return pkgutil.resolve_name(task.rating) if task.rating else REPLIES
