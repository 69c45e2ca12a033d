"""Whether a turn's 100 candidates are the file's or drawn: the flags, warnings and signature."""

from typing import Any

from parlai_empathy.core.options import SWITCH
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import TaskSettings
from parlai_empathy.corpora.conversation import Example
from parlai_empathy.errors import printable


class CandidateSettings(TaskSettings):
    candidate_lists: str = setting(
        "file",
        "file: a turn's candidates are those that the file lists, and drawn where it lists "
        "none. drawn: they are always drawn, as for a file without lists.",
        choices=("file", "drawn"),
    )
    candidate_seed: int = setting(
        0, "Seed for drawing a turn's 100 candidates. It has no effect on a file's lists."
    )
    typing_blind: bool = setting(
        False,
        "Make case, spacing and punctuation uniform in contexts and candidates, so that P@1,100 "
        "owes nothing to how people type. It is signed apart from the plain figure.",
        **SWITCH,
    )


class CandidateLists:
    """Call `count` on each example of the split before `warnings` and `signature`."""

    def __init__(self, task: str, settings: CandidateSettings) -> None:
        self.seed = settings.candidate_seed
        self._task = task
        self._uses_file = settings.candidate_lists == "file"
        self._asked_for_file = self._uses_file and "candidate_lists" in settings.given
        self._asked_for_seed = self.seed != 0 or "candidate_seed" in settings.given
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

    def warnings(self, split: str) -> list[str]:
        place, turns = f"{self._task}, {split}", self._listed + self._drawn
        warnings = []
        if self._without_gold:
            warnings.append(
                f"{place}: the candidate list lacks the gold reply in {len(self._without_gold):,} "
                f"of {turns:,} turns, first in {self._without_gold[0]}. "
                "Those turns' candidates are drawn."
            )
        unlisted = self._drawn - len(self._without_gold)
        if self._asked_for_file and unlisted:
            warnings.append(
                f"{place}: --candidate-lists file finds no list in {unlisted:,} of {turns:,} "
                "turns. Those turns' candidates are drawn."
            )
        if self._asked_for_seed and self._listed:
            warnings.append(
                f"{place}: --candidate-seed {self.seed} is ignored in the {self._listed:,} of "
                f"{turns:,} turns whose candidates the file lists. "
                "Add --candidate-lists drawn to draw them all."
            )
        return warnings

    def signature(self) -> dict[str, Any]:
        if not self._drawn:
            return {"candidates": "file", "candidate_seed": None}
        fields = {"candidates": "mixed" if self._listed else "drawn", "candidate_seed": self.seed}
        if self._without_gold:
            fields["lists_without_gold"] = len(self._without_gold)
        return fields
