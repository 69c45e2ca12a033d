"""Whether a turn's 100 candidates are the file's or drawn: the flags, warnings and signature."""

from collections.abc import Mapping
from typing import Any

from parlai.utils.misc import warn_once

from parlai_empathy.core.options import is_given
from parlai_empathy.corpora.conversation import Example
from parlai_empathy.errors import EmpathyError, printable

_SOURCES = ("file", "drawn")


def add_candidate_flags(group: Any) -> None:
    group.add_argument(
        "--candidate-lists",
        choices=_SOURCES,
        default="file",
        help="file: a turn's candidates are those that the file lists, and drawn where it lists "
        "none. drawn: they are always drawn, as for a file without lists.",
    )
    group.add_argument(
        "--candidate-seed",
        type=int,
        default=0,
        help="Seed for drawing a turn's 100 candidates. It has no effect on a file's lists.",
    )


class CandidateLists:
    """Call `count` on each example of the split before `warn` and `signature`."""

    def __init__(self, task: str, opt: Mapping[str, Any]) -> None:
        self.seed: int = opt.get("candidate_seed", 0)
        if type(self.seed) is not int:
            raise EmpathyError(f"-t {task}: candidate_seed={self.seed} is not a whole number")
        if (source := opt.get("candidate_lists", "file")) not in _SOURCES:
            raise EmpathyError(f"-t {task}: candidate_lists={source} is neither file nor drawn")
        self._task = task
        self._uses_file = source == "file"
        self._asked_for_file = self._uses_file and is_given(opt, task, "candidate_lists")
        self._asked_for_seed = self.seed != 0 or is_given(opt, task, "candidate_seed")
        self._listed = self._drawn = 0
        self._without_gold: list[str] = []

    def of(self, example: Example) -> tuple[str, ...]:
        """The file's list for this turn, or nothing if its candidates are to be drawn."""
        is_usable = self._uses_file and example.reply in example.candidates
        return example.candidates if is_usable else ()

    def count(self, example: Example) -> None:
        if self.of(example):
            self._listed += 1
            return
        self._drawn += 1
        if self._uses_file and example.candidates:
            self._without_gold.append(f"turn {example.turn} of {printable(example.conv_id)}")

    def warn(self, split: str) -> None:
        place, turns = f"{self._task}, {split}", self._listed + self._drawn
        if self._without_gold:
            warn_once(
                f"{place}: the candidate list lacks the gold reply in {len(self._without_gold):,} "
                f"of {turns:,} turns, first in {self._without_gold[0]}. "
                "Those turns' candidates are drawn."
            )
        unlisted = self._drawn - len(self._without_gold)
        if self._asked_for_file and unlisted:
            warn_once(
                f"{place}: --candidate-lists file finds no list in {unlisted:,} of {turns:,} "
                "turns. Those turns' candidates are drawn."
            )
        if self._asked_for_seed and self._listed:
            warn_once(
                f"{place}: --candidate-seed {self.seed} is ignored in the {self._listed:,} of "
                f"{turns:,} turns whose candidates the file lists. "
                "Add --candidate-lists drawn to draw them all."
            )

    def signature(self) -> dict[str, Any]:
        if not self._drawn:
            return {"candidates": "file", "candidate_seed": None}
        fields = {"candidates": "mixed" if self._listed else "drawn", "candidate_seed": self.seed}
        if self._without_gold:
            fields["lists_without_gold"] = len(self._without_gold)
        return fields
