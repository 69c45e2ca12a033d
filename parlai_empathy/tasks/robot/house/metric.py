"""The figures of answers that were acted out, and the constant baseline's on the same items."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Record, any_reply
from parlai_empathy.core.settings import Settings
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot.actions import NO_ACTION, intended_actions
from parlai_empathy.tasks.robot.figures import CONSTANT
from parlai_empathy.tasks.robot.house.household import CAUSES, Household, Outcome
from parlai_empathy.tasks.robot.metrics import of_baseline

#: The field of a signature that names the house, the action file and the simulator.
FIELD = "simulation"
CAVEAT = (
    "Executable says nothing of kindness: one safe action every time scores 100. So does speech "
    "alone (<None>), which walks 0 m and counts as idle, since it changes nothing. An empty answer "
    "is not executable. State agreement gives both 0, but does not charge for an action that fails."
)
_MOST_NAMED = 5
COLUMNS = [
    replace(column, barred_by=(FIELD,))
    for column in (
        Column("executable", "Executable (%)", whole=100, direction=1),
        minor_column("idle", "Idle (%)", whole=100, is_shown=True),
        Column("state_agreement", "State agreement", direction=1, is_partial=True),
        minor_column("distance_walked", "Walked (m)", is_shown=True),
        *(
            minor_column(f"failed_{cause}", heading, whole=100, direction=-1)
            for cause, heading in CAUSES.items()
        ),
    )
]


class HouseSettings(Settings):
    """The task gives these. A saved run's figures come from its logs, and need none."""

    household: Household | None = None
    #: The person's script, by item.
    scripts: Mapping[str, Sequence[str]] | None = None
    constant: str = ""


class HouseMetric(Metric):
    name = "house"
    Settings = HouseSettings
    settings: HouseSettings
    columns = (*COLUMNS, *map(of_baseline, COLUMNS))

    @property
    def _household(self) -> Household:
        if not self.settings.household:
            raise EmpathyError("the house's figures come with -t empathy_robot --simulate")
        return self.settings.household

    @property
    def _scripts(self) -> Mapping[str, Sequence[str]]:
        return self.settings.scripts or {}

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        """Play every script, so that a house that does not fit them is refused at once."""
        for script in self._scripts.values():
            self._household.scene(script)

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        return [self._score(record) for record in records]

    def _score(self, record: Record) -> dict[str, float]:
        script, act = self._scripts[record.sample.cluster], self._household.act
        reference = act(script, record.references[0])
        baseline = scores(act(script, self.settings.constant), reference)
        return scores(act(script, record.reply), reference) | {
            CONSTANT + key: score for key, score in baseline.items()
        }

    def notes(self, records: Sequence[Record]) -> list[str]:
        if not any_reply(records):
            return []
        notes = [CAVEAT]
        if unscored := sum("state_agreement" not in record.scores for record in records):
            notes.append(
                f"Items with no state_agreement, as the reference changes nothing: {unscored:,}."
            )
        if lacking := self._household.lacking():
            notes.append(
                f"No action can run that needs what the house lacks: {', '.join(lacking)}."
            )
        household = self._household
        if misplaced := [f"{household.name(id)} ({id})" for id in household.house.misplaced()]:
            notes.append(
                "Walks to these are wrong, as their bounding_box is outside the room of their "
                f"INSIDE edge: {', '.join(misplaced[:_MOST_NAMED])}."
            )
        names = (name for record in records for name in intended_actions(record.reply))
        known = {*household.rules.actions, *NO_ACTION}
        if unknown := Counter(name for name in names if name not in known):
            listed = (f"{name!r:.60} ({n:,})" for name, n in unknown.most_common(_MOST_NAMED))
            notes.append(f"The commonest unknown actions: {', '.join(listed)}.")
        return notes

    def signature(self) -> dict[str, Any]:
        return {FIELD: self._household.signature}


def scores(outcome: Outcome, reference: Outcome) -> dict[str, float]:
    """Score one answer. Where the reference changes nothing, doing nothing must not earn 100."""
    runs = not outcome.cause
    by_key = {
        "executable": 100.0 * runs,
        "idle": 100.0 * (runs and not outcome.changes),
        "distance_walked": outcome.distance,
        **{f"failed_{cause}": 100.0 * (outcome.cause == cause) for cause in CAUSES},
    }
    if reference.changes:
        alike = outcome.changes.items() & reference.changes.items()
        changed = len(outcome.changes) + len(reference.changes)
        by_key["state_agreement"] = 200 * len(alike) / changed
    return by_key
