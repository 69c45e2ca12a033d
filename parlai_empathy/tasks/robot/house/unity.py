"""An item and an answer as a script for `render_script` of VirtualHome's Unity client."""

from typing import Any

from parlai_empathy.tasks.robot.corpus import RobotItem
from parlai_empathy.tasks.robot.house.household import Household, Step

FORMAT = 1


def unity_script(household: Household, item: RobotItem, answer: str) -> dict[str, Any]:
    """The person is `<char0>` and the robot `<char1>`. Actions that fail are listed apart."""
    outcome, characters = household.act(item.script, answer), (household.person, household.robot)

    def line(step: Step) -> str:
        objects = [f"<{household.name(thing)}> ({thing})" for thing in step.things]
        return " ".join([f"<char{characters.index(step.character)}>", f"[{step.verb}]", *objects])

    start = household.opening.spots[household.person]
    return {
        "format": FORMAT,
        "item": item.id,
        "house": household.house.path.name,
        "simulation": household.signature,
        "start": [start.x, 0.0, start.z],
        "dialogue": item.dialogue,
        "answer": answer,
        "script": [line(step) for step in outcome.after.steps],
        "left_out": [
            {"action": attempt.name, "cause": attempt.cause, "detail": attempt.detail}
            for attempt in outcome.attempts
            if attempt.cause
        ],
    }
