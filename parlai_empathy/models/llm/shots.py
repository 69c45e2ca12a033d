"""The worked examples of a few-shot prompt, drawn from training data by seed."""

import heapq
import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.models.llm.templates import SHOT_CHARACTERS

_Item = TypeVar("_Item")


def recent(lines: Sequence[str], history: int) -> tuple[str, ...]:
    """Give the last lines of an example, each cut to the length that a prompt allows it."""
    return tuple(line[:SHOT_CHARACTERS] for line in lines[-history:])


def draw(items: Iterable[_Item], count: int, seed: int) -> list[_Item]:
    """A larger count begins with the examples of a smaller one."""
    # random() is the one method whose sequence Python promises to keep.
    uniform = random.Random(f"shots/{seed}").random
    drawn = heapq.nsmallest(count, items, key=lambda _: uniform())
    if len(drawn) < count:
        raise EmpathyError(
            f"--shots {count}: the training data has only {counted(len(drawn), 'example')}"
        )
    return drawn
