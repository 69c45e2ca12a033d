"""Turn what an outside ranker says of a prompt's choices into an answer."""

import math
import numbers
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from parlai_empathy.core.samples import Answer
from parlai_empathy.errors import EmpathyError, counted

#: A ranking may stop here, since no figure looks further down.
FEWEST_RANKED = 10


def from_scores(choices: Sequence[str], scores: Sequence[Any]) -> Answer:
    """Rank by one score for each choice, in their order. Higher is better."""
    if len(scores) != len(choices):
        raise EmpathyError(f"{counted(len(scores), 'score')} for {len(choices)} candidates")
    for score in scores:
        if not isinstance(score, numbers.Real) or math.isnan(score):
            raise EmpathyError(f"the score {score!r:.40} is not a number")
    return Answer().ranked(choices, [float(score) for score in scores])


def from_ranking(choices: Sequence[str], ranking: Sequence[Any]) -> Answer:
    """Rank by the choices' texts, or their positions from 0, the best first."""
    positions = _positions(choices, ranking)
    if twice := [position for position, count in Counter(positions).items() if count > 1]:
        raise EmpathyError(f"the ranking has {choices[twice[0]]!r:.60} twice")
    # Where a text is a candidate twice, ranking one copy ranks both.
    ranked = {choices[at]: -float(place) for place, at in reversed(list(enumerate(positions)))}
    if sum(text in ranked for text in choices) < (needed := min(FEWEST_RANKED, len(choices))):
        raise EmpathyError(
            f"the ranking has {counted(len(positions), 'candidate')}, and needs {needed}"
        )
    return Answer().ranked(choices, [ranked.get(text, -math.inf) for text in choices])


def _positions(choices: Sequence[str], ranking: Sequence[Any]) -> list[int]:
    unused: dict[str, list[int]] = {}
    for position, text in enumerate(choices):
        unused.setdefault(text, []).append(position)
    positions = []
    for item in ranking:
        if isinstance(item, str) and item in unused:
            copies = unused[item]
            positions.append(copies.pop(0) if len(copies) > 1 else copies[0])
        elif isinstance(item, numbers.Integral) and 0 <= int(item) < len(choices):
            positions.append(int(item))
        else:
            raise EmpathyError(
                f"{item!r:.60} is neither a candidate's exact text nor a position from 0 to "
                f"{len(choices) - 1}"
            )
    return positions


def from_returned(
    choices: Sequence[str], returned: Any, were_changed: bool = False
) -> Answer | None:
    """Read a function's scores, ranked texts or scores by text. Anything else gives None.

    `were_changed` says that the function changed its copy of the choices, as `sort` does.
    """
    if isinstance(returned, Mapping) and returned.keys() == set(choices):
        return from_scores(choices, [_plain(returned[text]) for text in choices])
    if not isinstance(returned := _plain(returned), list | tuple):
        return None
    items = list(map(_plain, returned))
    if all(isinstance(item, str) for item in items):
        return from_ranking(choices, items)
    if were_changed:
        raise EmpathyError(
            "it changed `choices` in place, so its scores could be in either order; leave the "
            "list as it is, or return a dict of scores by text"
        )
    are_whole = all(isinstance(item, numbers.Integral) for item in items)
    if are_whole and len(set(items)) == len(items) == max(items) - min(items) + 1:
        raise EmpathyError(
            "these whole numbers could be scores, ranks or positions; give scores as floats, "
            "or the choices themselves, the best first"
        )
    return from_scores(choices, items)


def _plain(value: Any) -> Any:
    """NumPy's arrays, torch's tensors and pandas' Series all have `tolist`."""
    return value.tolist() if hasattr(value, "tolist") else value
