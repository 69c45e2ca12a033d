"""One stage of one split, over the robot's Task."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.tasks.robot.metrics import StageMetric
from parlai_empathy.tasks.robot.stages import Setting, StageExample
from parlai_empathy.tasks.robot.task import RobotTask


class RobotBenchmark:
    def __init__(
        self,
        setting: Setting,
        split: str,
        location: DataLocation,
        scenarios: str | Path | None = None,
    ) -> None:
        self.task = RobotTask(
            split,
            stage=setting.stage,
            gold_scenario=setting.gold_scenario,
            scenarios=scenarios,
            given_location=location,
        )
        self.setting = self.task.setting = setting
        self.split = self.task.corpus_split

    @property
    def examples(self) -> Sequence[StageExample]:
        return self.task.examples

    def add_references(self, more: Mapping[str, Sequence[str]], name: str) -> None:
        self.task.add_references(more, name)

    @property
    def has_several(self) -> bool:
        return self.task.has_several

    @cached_property
    def constant(self) -> tuple[str, str]:
        return self.task.constant

    def score(self, answer: str, references: Sequence[str]) -> dict[str, float]:
        return cast(StageMetric, self.task.scorers[0]).score_answer(answer, references)

    def data_signature(self) -> dict[str, Any]:
        return self.task.data_signature()

    def signature(self, examples: int) -> dict[str, Any]:
        return self.task.signature(()) | {"examples": examples}
