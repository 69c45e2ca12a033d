"""Find a task, model or metric by name. Nothing is imported until it is asked for.

A name is one of ours, another package's entry point, or a Python file with one such class.
"""

import functools
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from parlai_empathy.core.options import split_task
from parlai_empathy.core.settings import suggestion
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint

_FUNCTION_ADVICE = "; a plain function works from Python, as in `evaluate(task, my_function)`"


class Registry:
    def __init__(self, noun: str, flag: str, ours: Mapping[str, str]) -> None:
        """`ours` gives each name's class, as "module:Class" within the package `{noun}s`."""
        self._noun, self._flag = noun, flag
        self.ours = {name: f"parlai_empathy.{noun}s.{path}" for name, path in ours.items()}
        #: Classes that were given as files, by their own names.
        self._from_files: dict[str, Any] = {}

    @functools.cached_property
    def _installed(self) -> dict[str, str]:
        points = metadata.entry_points(group=f"parlai_empathy.{self._noun}s")
        return {point.name: point.value for point in points}

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.ours, *self._installed]))

    def __contains__(self, name: object) -> bool:
        """Whether it is known by name. A file is not, so that a saved run can never load one."""
        return name in self.ours or name in self._from_files or name in self._installed

    def claims(self, name: str) -> bool:
        """Whether `find` is the one to answer for a name that a user typed."""
        return name.endswith(".py") or name in self

    def find(self, name: str | type) -> Any:
        """The class of that name or in that file. A class is given back as it is."""
        if not isinstance(name, str):
            return name
        if name.endswith(".py"):
            kind = self._in_file(Path(name).expanduser())
            self._from_files[kind.name] = kind
            return kind
        if name in self.ours:
            return pkgutil.resolve_name(self.ours[name])
        if name in self._from_files:
            return self._from_files[name]
        if name in self._installed:
            return pkgutil.resolve_name(self._installed[name])
        hint = suggestion(name, self.names()) or f"; choose from {', '.join(self.names())}"
        raise EmpathyError(f"{self._flag} {name}: unknown {self._noun}{hint}")

    def _in_file(self, path: Path) -> Any:
        if not path.is_file():
            raise EmpathyError(f"{self._flag} {path}: no such file")
        base = pkgutil.resolve_name(f"parlai_empathy.core.{self._noun}:{self._noun.title()}")
        module = _import_file(path.resolve(), path.read_bytes())
        classes: list[Any] = [
            kind
            for _, kind in inspect.getmembers(module, inspect.isclass)
            if issubclass(kind, base) and kind.__module__ == module.__name__
        ]
        if len(classes) != 1:
            advice = _FUNCTION_ADVICE if self._noun == "model" and not classes else ""
            raise EmpathyError(
                f"{self._flag} {path}: must define one subclass of {base.__name__}, "
                f"and has {len(classes)}{advice}"
            )
        if classes[0].name in self.ours:
            raise EmpathyError(
                f"{self._flag} {path}: the name {classes[0].name} is taken; give the class its own"
            )
        return classes[0]


@functools.cache
def _import_file(path: Path, source: bytes) -> ModuleType:
    """Run the file once for each text that it has had: in a notebook it is edited as one goes."""
    # Named for its place, so that a file called json.py shadows nothing.
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{fingerprint(str(path))}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # For the files beside it, as when it is run as a script.
    exec(compile(source, path, "exec"), vars(module))
    return module


TASKS = Registry(
    "task",
    "-t",
    {
        "empathetic_dialogues": "empathetic_dialogues:EmpatheticDialogues",
        "empathy_dailydialog": "conversations:DailyDialog",
        "empathy_reddit": "conversations:Reddit",
        "empathy_sample": "empathetic_dialogues:SampleDialogues",
        "empathy_file": "user_file:UserFile",
        "empathy_esconv": "esconv:ESConv",
        "empathy_situations": "situations:Situations",
        "empathy_topics": "recognition:Topics",
        "empathy_erc": "recognition:EmotionRecognition",
        "empathy_cause": "recognition:EmotionCause",
        "empathy_acts": "recognition:DialogueActs",
        "empathy_strategies": "esconv:Strategies",
        "empathy_robot": "robot.task:RobotTask",
        "empathy_logs": "logs:Logs",
        "empathy_seeker": "seeker.task:SeekerTask",
        "empathy_crisis": "crisis.task:CrisisTask",
        "empathy_emobench": "emobench.task:EmoBench",
        "empathy_eqbench": "eqbench.task:EQBench",
    },
)
MODELS = Registry(
    "model",
    "-m",
    {
        "empathy/retriever": "retrieval.model:Retriever",
        "empathy/lexical": "retrieval.lexical_model:LexicalRetriever",
        "empathy/reranker": "reranking.model:Reranker",
        "empathy/generator": "generation.model:GenerativeListener",
        "empathy/classifier": "classification.model:TextClassifier",
        "empathy/llm": "llm.model:LanguageModel",
    },
)
METRICS = Registry(
    "metric",
    "--add-metrics",
    {
        "ranking": "ranking:Ranking",
        "bleu": "bleu:Bleu",
        "rouge": "rouge:Rouge",
        "meteor": "meteor:Meteor",
        "bertscore": "bertscore:BertScore",
        "distinct": "distinct:Distinct",
        "length": "length:Length",
        "perplexity": "perplexity:Perplexity",
        "gold_on_offer": "gold_on_offer:GoldOnOffer",
        "emotion": "side_labels:EmotionAccuracy",
        "strategy": "side_labels:StrategyAccuracy",
        "labels": "labels:Labels",
        "top_labels": "labels:TopLabels",
        "behaviours": "profile:Behaviours",
        "epitome": "profile:Epitome",
        "context_fit": "profile:ContextFit",
        "rater": "profile:RatedQuality",
    },
)
#: What `--profile` adds.
PROFILE_METRICS = ("behaviours", "epitome", "context_fit", "rater")

#: What answers, and what is answered, where a command names none.
DEFAULT_MODEL = "empathy/retriever"
DEFAULT_TASK = "empathetic_dialogues"
#: The task that reads the user's own conversations, from its setting `file`.
FILE_TASK = "empathy_file"

_KINDS = {
    "labels": "parlai_empathy.tasks.labels:LabelTask",
    "robot": TASKS.ours["empathy_robot"],
}


def task_type_of(task: str) -> tuple[Any, dict[str, Any]]:
    """The class and the settings that `name:key=value` gives."""
    if "," in task:
        raise EmpathyError(f"-t {task}: give one task at a time; parlai eval_model takes several")
    name, settings = split_task(task)
    task_type = TASKS.find(name)
    if odd := [part for part in task.split(":")[1:] if "=" not in part]:
        raise EmpathyError(f"-t {task}: {odd[0]!r} is not of the form key=value")
    return task_type, settings


def task_of(signature: Mapping[str, Any]) -> Any:
    """The class that can read a saved run: its task's, or else that of its kind of task."""
    if isinstance(name := signature.get("task"), str) and name in TASKS:
        return TASKS.find(name)
    kind = str(signature.get("kind"))
    return pkgutil.resolve_name(_KINDS.get(kind, "parlai_empathy.tasks.replies:ReplyTask"))
