"""The scale of each aspect in a table of ratings, and the refusal of scores that are off it."""

from collections.abc import Sequence
from dataclasses import dataclass

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.rubric import LIKERT

SLIDER = (0, 100)
#: The first of these that holds all scores is the example in the message that refuses one.
_COMMON_SCALES = ((0, 1), (1, 7), (0, 5), (-3, 3), (0, 10), SLIDER)
_TOP_OF_LIKERT_SCALES = 10
_FEWEST_SLIDER_VALUES = 3


@dataclass(frozen=True, slots=True)
class ScoreCell:
    score: float
    text: str
    place: str


def checked_scale(cells: Sequence[ScoreCell], stated: tuple[int, int] | None) -> tuple[int, int]:
    """The scale that holds one aspect's scores: the `stated` one, or else 1 to 5 or a slider's."""
    scores = [cell.score for cell in cells]
    low, high = stated or (SLIDER if _is_slider(scores) else LIKERT.scale)
    for cell in cells:
        if not low <= cell.score <= high:
            raise EmpathyError(
                f"{cell.place}: {cell.text!r} is not a score from {low} to {high}; correct it, "
                f"or give the scale, as in --scale {_example(scores)}, or in --rubric"
            )
    return low, high


def _is_slider(scores: Sequence[float]) -> bool:
    """Whether high scores are too many and too varied to be slips, or codes such as 99."""
    high_scores = [score for score in scores if score > _TOP_OF_LIKERT_SCALES]
    return len(high_scores) > len(scores) / 2 and len(set(high_scores)) >= _FEWEST_SLIDER_VALUES


def _example(scores: Sequence[float]) -> str:
    lowest, highest = min(scores), max(scores)
    fitting = (f"{low} {high}" for low, high in _COMMON_SCALES if low <= lowest and highest <= high)
    return next(fitting, "LOW HIGH")
