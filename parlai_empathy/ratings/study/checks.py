"""Attention checks: an item whose reply says which answer to give."""

import random
from collections.abc import Sequence

from parlai_empathy.ratings.study.design import Design
from parlai_empathy.tasks.robot.stages import is_scene

_CONTEXT = ("I found my old school photos in the attic today, and they made me miss my friends.",)
#: In a robot's study, a conversation would stand out as the check. It is model-written.
_SCENE = (
    "Character: Personality: Warm and quiet; Profession: Librarian; Hobbies: Gardening",
    "Scenario: She has found her old school photos in the attic, and misses her friends.",
    'Scene: the person does [Walk] <sofa> (1), [Sit] <sofa> (1), and says "So long ago."',
)
_PLAIN_REPLY = "It sounds as if those were good years. Are you still in touch with any of them?"


def draw_answer(design: Design, draw: random.Random) -> str:
    """Never the top score or a tie, which are what a careless rater tends to click."""
    return draw.choice(("a", "b") if design.is_comparison else design.choices[:-1])


def slot_texts(design: Design, slot: int | str) -> tuple[Sequence[str], Sequence[str]]:
    """The context and replies of a task, or of the check with this answer."""
    if isinstance(slot, str):
        is_robot = design.items and is_scene(design.items[0].context)
        return _SCENE if is_robot else _CONTEXT, _replies(slot)
    task = design.tasks[slot]
    item = design.items[task.item]
    return item.context, [item.replies[system] for system in task.systems]


def _replies(answer: str) -> list[str]:
    if answer not in ("a", "b"):
        return [f"This is a check that you are reading. Choose {answer} for every question."]
    asking = "This is a check that you are reading. Choose this reply for every question."
    return [asking, _PLAIN_REPLY] if answer == "a" else [_PLAIN_REPLY, asking]
