"""EmpathyRobot (Chen et al. 2025): a scene in; the scenario, a plan or the robot's actions out."""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.display import Grid
from parlai_empathy.core.options import SWITCH, positive_int
from parlai_empathy.core.samples import USER, Prompt, Record, Sample, Turn
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import Task, TaskSettings
from parlai_empathy.corpora.files.location import CorpusMissing
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot import corpus, options
from parlai_empathy.tasks.robot.benchmark import input_name
from parlai_empathy.tasks.robot.constant import constant_answer, constant_name
from parlai_empathy.tasks.robot.figures import (
    CONSTANT,
    DIVERSITY_HEADINGS,
    diversity,
    metric_settings,
)
from parlai_empathy.tasks.robot.frames import find_footage, footage_hash
from parlai_empathy.tasks.robot.metrics import PREFERRED, StageMetric, constant_records
from parlai_empathy.tasks.robot.published import BY_STAGE, JUDGED_BY_STAGE
from parlai_empathy.tasks.robot.stages import KIND, TASK, Setting, StageExample, stage_examples

#: A profile, a script and an utterance come to this many tokens or fewer.
_INPUT_TOKENS = 256


class RobotSettings(TaskSettings):
    stage: str = setting(
        "actions",
        "What to write: the scenario behind the scene, a plan, or the robot's actions.",
        choices=options.STAGE_CHOICES,
    )
    gold_scenario: bool = setting(False, options.GOLD_SCENARIO_HELP, **SWITCH)
    all_references: bool = setting(False, options.ALL_REFERENCES_HELP, **SWITCH)
    scenarios: str | None = setting(None, options.SCENARIOS_HELP, metavar="FILE_OR_DIR")
    videos: str | None = setting(
        None,
        "For each script, ID.mp4 or a folder ID of images. Frames replace the script.",
        metavar="DIR",
    )
    frames: int = setting(10, "Frames to take from each, evenly spaced.", type=positive_int)


class RobotTask(Task):
    """With --videos, a model gives the number of frames that it used in its field `frames_seen`."""

    name = TASK
    kind = KIND
    Settings = RobotSettings
    settings: RobotSettings
    metrics = (StageMetric,)
    rating = "parlai_empathy.tasks.robot.rating:SCHEME"
    scoring = "parlai_empathy.tasks.robot.scoring:StageScheme"
    tables = "parlai_empathy.tasks.robot.tables:StageTables"
    # What the robot was shown is what an ablation compares. Its tables name it.
    free_fields = (
        *("sight", "frames", "videos_hash", "gold_scenario"),
        *("constant", "constant_chosen_on"),
    )

    #: For signatures: what stands for each set of references that `add_references` was given.
    _added_references: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        ablation = "+scenario" if self.settings.gold_scenario else ""
        return f"{self.name}:{self.settings.stage}{ablation}"

    @functools.cached_property
    def setting(self) -> Setting:
        settings = self.settings
        # A model may learn from any label, so training has the preferred one alone.
        all_references = settings.all_references and self.split != "train"
        return Setting(
            settings.stage, settings.gold_scenario, bool(settings.videos), all_references
        )

    def _load(self, split: str) -> corpus.RobotSplit:
        return corpus.load(split, self.settings.location, self.settings.scenarios)

    @functools.cached_property
    def corpus_split(self) -> corpus.RobotSplit:
        return self._load(self.split)

    @functools.cached_property
    def _corpus_examples(self) -> Sequence[StageExample]:
        return stage_examples(self.corpus_split, self.setting)

    @functools.cached_property
    def examples(self) -> Sequence[StageExample]:
        """Those of the corpus, with any references that were added."""
        return self._corpus_examples

    @functools.cached_property
    def footage(self) -> dict[str, Path]:
        """The video or folder of frames, by script. Empty where the script stands in."""
        if not self.settings.videos:
            return {}
        folder = Path(self.settings.videos).expanduser()
        scripts = sorted({example.script_id for example in self.examples})
        return {script: find_footage(folder, script) for script in scripts}

    def add_references(self, more: Mapping[str, Sequence[str]], name: str) -> None:
        """Give items further references. `name` stands for them in signatures."""
        self.examples = [
            replace(e, references=(*e.references, *more.get(e.id, ()))) for e in self.examples
        ]
        if self.has_several:
            self._added_references += (name,)
        for stale in ("_samples", "scorers"):
            vars(self).pop(stale, None)

    @property
    def has_several(self) -> bool:
        return any(len(example.references) > 1 for example in self.examples)

    @functools.cached_property
    def constant(self) -> tuple[str, str]:
        """The baseline's answer, and the split that it was chosen on: train, if there is one."""
        split, examples = self.corpus_split, self.examples
        if split.name != "train":
            try:
                split = self._load("train")
                examples = stage_examples(split, self.setting)
            except CorpusMissing:
                pass
        preferred = [example.references[0] for example in examples]
        name = " ".join(filter(None, [split.origin, split.name]))
        return constant_answer(self.settings.stage, preferred, split.actions), name

    def samples(self) -> Iterator[Sample]:
        return map(self.sample, self.examples)

    def sample(self, example: StageExample) -> Sample:
        details: dict[str, Any] = {
            "robot_stage": self.settings.stage,
            "robot_actions": list(self.corpus_split.actions),
        }
        if self.footage:
            details["video"] = str(self.footage[example.script_id])
            details["frames"] = self.settings.frames
        prompt = Prompt((Turn(USER, "\n".join(example.lines)),), details=details)
        return Sample(prompt, example.references, example.id)

    def pose(self, prompt: Prompt) -> Prompt:
        from parlai_empathy.tasks.robot.prompts import posed_scene  # Scoring needs no prompts.

        return posed_scene(prompt, self.id, functools.partial(self._load, "train"))

    def metric_options(self) -> dict[str, Any]:
        uses_all = any(len(example.references) > 1 for example in self._corpus_examples)
        constant, chosen_on = self.constant
        return {
            "stage": self.settings.stage,
            "references": "+".join(["all" if uses_all else PREFERRED, *self._added_references]),
            "constant": constant,
            "constant_chosen_on": chosen_on,
            "legal_actions": self.corpus_split.actions,
        }

    def data_signature(self) -> dict[str, Any]:
        split = self.corpus_split
        fields = {
            "stage": self.settings.stage,
            "corpus_hash": split.hash,
            "split": split.name,
            "origin": split.origin,
            "test_items_dropped": split.test_items_dropped or None,
            "sight": "frames" if self.setting.has_frames else "script",
            "gold_scenario": self.settings.gold_scenario,
            "mutators": None,
        }
        if footage := list(self.footage.values()):
            fields |= {"frames": self.settings.frames, "videos_hash": footage_hash(footage)}
        return fields

    def warnings(self) -> list[str]:
        if not (dropped := self.corpus_split.test_items_dropped):
            return []
        return [f"{self.corpus_split.path}: {dropped:,} test items are left out."]

    def training_warnings(self, options: Mapping[str, Any]) -> list[str]:
        return self.warnings()

    def model_warnings(self, name: str, options: Mapping[str, Any]) -> list[str]:
        limit = options.get("text_truncate") or options.get("truncate") or 0
        # An LLM reports its own shortening.
        if name == "empathy/llm" or not 0 < limit < _INPUT_TOKENS:
            return []
        return [
            f"The agent reads {limit} tokens, which can cut off the character; "
            f"give --text-truncate {_INPUT_TOKENS}."
        ]

    def check_vocabulary(self, base_model: str, respell: Callable[[str], str]) -> None:
        if self.settings.stage == "actions" and "<" not in respell("<None>"):
            raise EmpathyError(
                f"--base-model {base_model}: its vocabulary has no <, so it could never "
                "write an action; choose another, such as distilbert/distilgpt2"
            )

    def check_answer(self, fields: Mapping[str, Any]) -> None:
        if self.settings.videos and not fields.get("frames_seen"):
            raise EmpathyError(
                "--videos: this agent does not look at frames, so it would see nothing of the "
                "scene; drop the flag, or use -m empathy/llm with --llm-url"
            )

    def notes(self, records: Sequence[Record], pool: Collection[str] = ()) -> list[str]:
        return [
            f"The {CONSTANT}* figures are of one answer to every item, chosen on the "
            f"{self.constant[1]} items."
        ]

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        return BY_STAGE.get(str(signature.get("stage")))

    @classmethod
    def published_ratings(cls, signature: Mapping[str, Any]) -> Grid | None:
        if signature.get("design") != "likert":
            return None
        return JUDGED_BY_STAGE.get(str(signature.get("stage")))

    @classmethod
    def has_older_metrics(cls, signature: Mapping[str, Any]) -> bool:
        return signature.get("metrics") not in (None, metric_settings(str(signature.get("stage"))))

    @classmethod
    def baseline(
        cls, signature: Mapping[str, Any], records: Sequence[Record]
    ) -> tuple[str, list[Record]]:
        return constant_name(signature), constant_records(records, signature["constant"])

    @classmethod
    def describe(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> str:
        spread = diversity(signature["stage"], [record.reply for record in records])
        listed = [f"{DIVERSITY_HEADINGS[key].lower()} {value:.3g}" for key, value in spread.items()]
        return f"input {input_name(signature)}; {'; '.join(listed)}."

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        if not (origin := signature.get("origin")):
            return []
        return [f"These items are {origin}: the figures are not the benchmark's."]
