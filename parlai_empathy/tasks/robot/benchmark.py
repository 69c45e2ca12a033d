"""One stage of one split, with all that scores it. The teacher and `empathy_score` share it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.constant import constant_answer
from parlai_empathy.tasks.robot.figures import CONSTANT, FAULT_KEYS, ItemScorer, metric_settings
from parlai_empathy.tasks.robot.stages import KIND, TASK, Setting, StageExample, stage_examples


class RobotBenchmark:
    def __init__(
        self,
        setting: Setting,
        split: str,
        location: DataLocation,
        scenarios: str | Path | None = None,
    ) -> None:
        self.setting = setting
        self.split = robot.load(split, location, scenarios)
        self.examples: Sequence[StageExample] = stage_examples(self.split, setting)
        self._source = location, scenarios
        #: As it stands in signatures.
        self._references = "all" if self.has_several else "preferred"

    def add_references(self, more: Mapping[str, Sequence[str]], name: str) -> None:
        """`more` is by item, and `name` stands for it in signatures."""
        self.examples = [
            replace(e, references=(*e.references, *more.get(e.id, ()))) for e in self.examples
        ]
        if self.has_several:
            self._references += f"+{name}"

    @property
    def has_several(self) -> bool:
        return any(len(example.references) > 1 for example in self.examples)

    @functools.cached_property
    def constant(self) -> tuple[str, str]:
        """The answer, and the split that it was chosen on: train, wherever there is one."""
        split, examples = self.split, self.examples
        if split.name != "train":
            try:
                split = robot.load("train", *self._source)
                examples = stage_examples(split, self.setting)
            except CorpusMissing:
                pass
        preferred = [example.references[0] for example in examples]
        name = " ".join(filter(None, [split.origin, split.name]))
        return constant_answer(self.setting.stage, preferred, split.actions), name

    @functools.cached_property
    def _scorer(self) -> ItemScorer:
        preferred = [example.references[0] for example in self.examples]
        return ItemScorer(self.setting.stage, preferred, self.split.actions, self.has_several)

    def score(self, answer: str, references: Sequence[str]) -> dict[str, float]:
        """One answer's figures, and the constant baseline's on the same item."""
        baseline = self._scorer.score(self.constant[0], references)
        return self._scorer.score(answer, references) | {
            CONSTANT + key: value for key, value in baseline.items() if key not in FAULT_KEYS
        }

    def data_signature(self) -> dict[str, Any]:
        return {
            "stage": self.setting.stage,
            "corpus_hash": self.split.hash,
            "split": self.split.name,
            "origin": self.split.origin,
            "test_items_dropped": self.split.test_items_dropped or None,
            "sight": "frames" if self.setting.has_frames else "script",
            "gold_scenario": self.setting.gold_scenario,
        }

    def signature(self, examples: int) -> dict[str, Any]:
        return {
            "task": TASK,
            "kind": KIND,
            **self.data_signature(),
            "examples": examples,
            "split_examples": len(self.examples),
            "references": self._references,
            "metrics": metric_settings(self.setting.stage),
            "constant": self.constant[0],
            "constant_chosen_on": self.constant[1],
        }


def check_same_items(split: robot.RobotSplit, signature: Mapping[str, Any], run: Path) -> None:
    if signature.get("corpus_hash") != split.hash:
        raise EmpathyError(
            f"{run}: was made on other items than those of {split.path}; give the same "
            "--empathy-data and --scenarios"
        )


def input_name(signature: Mapping[str, Any]) -> str:
    """What a run's agent was shown of the scene, for a table."""
    sight = signature.get("sight")
    name = f"{signature.get('frames')} frames" if sight == "frames" else str(sight)
    return name + ", true scenario" * bool(signature.get("gold_scenario"))
