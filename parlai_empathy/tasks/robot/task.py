"""EmpathyRobot (Chen et al. 2025): a scene in; the scenario, a plan or the robot's actions out."""

import functools
import statistics
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from parlai_empathy.core.display import Grid
from parlai_empathy.core.metric import Metric, scores_of
from parlai_empathy.core.options import SWITCH, positive_int
from parlai_empathy.core.run_hooks import Picture
from parlai_empathy.core.samples import USER, Prompt, Record, Sample, Turn
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import Task, TaskSettings
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.errors import EmpathyError, counted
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
from parlai_empathy.tasks.robot.house import metric as house_metric
from parlai_empathy.tasks.robot.house.floor_plan import FloorPlan
from parlai_empathy.tasks.robot.house.household import Household
from parlai_empathy.tasks.robot.metrics import PREFERRED, StageMetric, constant_records
from parlai_empathy.tasks.robot.published import BY_STAGE, JUDGED_BY_STAGE
from parlai_empathy.tasks.robot.stages import KIND, TASK, Setting, StageExample, stage_examples

#: A profile, a script and an utterance come to this many tokens or fewer.
_INPUT_TOKENS = 256
_FILES_TO_DRAW = (*options.HOUSE_FILES, "scenarios")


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
    simulate: bool = setting(False, options.SIMULATE_HELP, **SWITCH)
    house: str | None = setting(None, options.HOUSE_HELP, metavar="FILE")
    house_actions: str | None = setting(None, options.HOUSE_ACTIONS_HELP, metavar="FILE")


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
    side_fields = (house_metric.FIELD,)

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

    @functools.cached_property
    def household(self) -> Household | None:
        """Where the answers are acted out, if they are."""
        settings = self.settings
        options.refuse_unused_house(settings.flag_values())
        if not settings.simulate:
            return None
        if settings.stage != "actions":
            raise EmpathyError(
                f"--simulate acts out actions, and --stage {settings.stage} has none"
            )
        return Household.open(settings.location, settings.house, settings.house_actions)

    @property
    def scripts(self) -> dict[str, tuple[str, ...]]:
        """What the person does, by item."""
        return {item.id: item.script for item in self.corpus_split.items}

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
            "household": self.household,
            "scripts": self.scripts,
        }

    @classmethod
    def metric_types(cls, options: Mapping[str, Any]) -> list[type[Metric]]:
        types = super().metric_types(options)
        return [*types, house_metric.HouseMetric] if options.get("household") else types

    @classmethod
    def metrics_for(cls, signature: Mapping[str, Any]) -> list[Metric]:
        metrics = super().metrics_for(signature)
        return (
            [*metrics, house_metric.HouseMetric()] if house_metric.FIELD in signature else metrics
        )

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        fields = super().signature(records, pool)
        # A report reads these files again for its floor plans. Only their hashes bar a comparison.
        given = {name: getattr(self.settings, name) for name in _FILES_TO_DRAW}
        files = {name: str(Path(p).expanduser().resolve()) for name, p in given.items() if p}
        return fields | {"task_settings": files} if self.household and files else fields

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
        return [
            f"{self.corpus_split.path}: {counted(dropped, 'test item is', 'test items are')} left "
            "out."
        ]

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
        if idle := scores_of(records, "idle"):
            listed.append(f"idle, which counts as executable (%) {statistics.fmean(idle):.3g}")
        return f"input {input_name(signature)}; {'; '.join(listed)}."

    @classmethod
    def illustrator(
        cls, signature: Mapping[str, Any], location: DataLocation
    ) -> Callable[[Record], Picture] | None:
        if not (simulation := signature.get(house_metric.FIELD)):
            return None
        saved = signature.get("task_settings") or {}
        files = {name: saved[name] for name in _FILES_TO_DRAW if name in saved}
        task = cls(str(signature.get("split")), simulate=True, given_location=location, **files)
        if task.corpus_split.hash != signature.get("corpus_hash"):
            raise EmpathyError(f"it was made on other items than those of {task.corpus_split.path}")
        household = cast(Household, task.household)
        if household.signature != simulation:
            used = files.get("house_actions") or "our action file"
            raise EmpathyError(
                f"{household.house.path}, {used} or the simulator has changed since: it was acted "
                f"out with {simulation}, not {household.signature}"
            )
        plan, scripts = FloorPlan(household), task.scripts

        def draw(record: Record) -> Picture:
            if record.sample.cluster not in scripts:
                raise EmpathyError("its logged items have no ids; keep the field conv_id")
            return plan.draw(household.act(scripts[record.sample.cluster], record.reply))

        return draw

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        if not (origin := signature.get("origin")):
            return []
        return [f"These items are {origin}: the figures are not the benchmark's."]
