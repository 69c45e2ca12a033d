"""From what a user names, on a command line or in Python, to a task, a model and their result."""

import importlib.util
import logging
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core import evaluation, registry, system_prompt
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.model import FunctionModel, Model
from parlai_empathy.core.results import Result
from parlai_empathy.core.run_files import saved_options
from parlai_empathy.core.settings import refuse_unknown, suggestion
from parlai_empathy.core.task import Task
from parlai_empathy.errors import INSTALL_PARLAI, EmpathyError

#: Settings of the evaluation itself, whatever the task and the model.
_GENERAL = (
    *("batchsize", "num_examples", "model_file", "empathy_data", "datapath", "add_metrics"),
    "system_prompt",
)
#: One of these is in any folder of transformers, sentence-transformers or PEFT.
_MODEL_FOLDER_FILES = ("config.json", "modules.json", "adapter_config.json")
_log = logging.getLogger(__name__)


def evaluate(task: Any, model: Any, split: str, settings: Mapping[str, Any]) -> Result:
    """Make the task and the model from `settings`, and evaluate. All of these were given."""
    settings = {key: _plain(value) for key, value in settings.items() if value is not None}
    batchsize = _count(settings, "batchsize") or 1
    limit = None if settings.get("num_examples") == -1 else _count(settings, "num_examples")
    added, metric_keywords = _take_metric_objects(settings)
    made_task = _task(task, split, settings)
    if added:
        made_task.add_metrics(added)
    others = settings.keys() - {*_GENERAL, *made_task.option_names(settings), *metric_keywords}
    load_model = _model_loader(model, made_task, {**settings, "batchsize": batchsize}, others)
    if "system_prompt" in settings:
        system_prompt.read(
            settings["system_prompt"]
        )  # A missing file fails before any model loads.
    with progress.step(f"Reading {made_task.name}"):
        made_task.prepare()
        for warning in made_task.warnings():
            _log.warning(warning)
    job = _job(settings)
    with progress.step("Loading the model"):
        made_model = system_prompt.instructed(load_model(), settings.get("system_prompt"))
    for warning in made_task.model_warnings(made_model.name, vars(made_model.settings)):
        _log.warning(warning)
    result = evaluation.evaluate(made_task, made_model, batchsize, limit, job)
    names = {"task": task if isinstance(task, str) else made_task.name, "datatype": made_task.split}
    names |= {"model": model} if isinstance(model, str) else {}
    saveable = {k: v for k, v in settings.items() if isinstance(v, str | int | float)}
    return replace(result, options=saveable | names)


def is_first_process() -> bool:
    """Under torchrun every process has the whole result, and only this one should save it."""
    return os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1"


def _job(settings: Mapping[str, Any]) -> Any:
    if os.environ.get("WORLD_SIZE", "1") == "1":
        return None
    from parlai_empathy.models import ranks  # It imports torch.

    ranks.join(allow_cuda=not settings.get("no_cuda"))
    return ranks


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _count(settings: Mapping[str, Any], key: str) -> int | None:
    value = settings.get(key)
    if value is not None and not (str(value).isdecimal() and int(value) > 0):
        raise EmpathyError(f"--{key.replace('_', '-')} {value} is not a whole number above 0")
    return None if value is None else int(value)


def _take_metric_objects(settings: dict[str, Any]) -> tuple[list[Metric], list[str]]:
    """Leave names and files in `add_metrics`. Give the rest, and the keywords that set them."""
    given = settings.pop("add_metrics", ())
    listed = [_plain(metric) for metric in (given if isinstance(given, list | tuple) else [given])]
    if names := [metric for metric in listed if isinstance(metric, str)]:
        settings["add_metrics"] = ",".join(names)
    metrics, keywords = [], []
    for metric in listed:
        if isinstance(metric, type) and issubclass(metric, Metric):
            keywords += metric.Settings().flag_values()
            metric = metric.with_settings(metric.Settings.of(settings))
        if isinstance(metric, Metric):
            metrics.append(metric)
        elif not isinstance(metric, str):
            raise EmpathyError("--add-metrics takes names, files, and Metric classes or objects")
    return metrics, keywords


def _task(task: Any, split: str, settings: dict[str, Any]) -> Task:
    """Settings in the task's name are added to `settings`."""
    task = _plain(task)
    if isinstance(task, Task):
        fixed = settings.keys() & {"add_metrics", *task.option_names({})}
        # Another split than the default was asked for, and the object has its own.
        if split not in ("test", task.split):
            fixed.add("split")
        if fixed:
            raise EmpathyError(f"{min(fixed)}: give it to the task's class, or give the class here")
        return task
    if isinstance(task, str):
        task, named = registry.task_type_of(task)
        refuse_unknown(named, task.option_names(settings | named), f"-t {task.name}")
        settings |= named
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise EmpathyError(f"the task must be a name or a Task, not {task!r:.60}")
    return task.of(split, settings, settings.keys())


def model_type_of(name: str | None, model_file: str | None) -> type[Model] | None:
    """The class of the named or saved model; None for one of ParlAI's own agents."""
    if model_file and not name:
        name = _saved_name(model_file)
    name = name or registry.DEFAULT_MODEL
    if registry.MODELS.claims(name) or name.startswith("empathy/"):
        model_type: type[Model] = registry.MODELS.find(name)
        return model_type
    _refuse_model_folder("-m", name)
    if hint := suggestion(f"empathy/{name}", registry.MODELS.ours, cutoff=0.9):
        raise EmpathyError(f"-m {name}: unknown model{hint}")
    if importlib.util.find_spec("parlai") is None:
        raise EmpathyError(
            f"-m {name}: not one of {', '.join(registry.MODELS.names())}; "
            f"for ParlAI's own agents, run {INSTALL_PARLAI}"
        )
    return None


def _refuse_model_folder(flag: str, name: str) -> None:
    """Say which flag takes the folder. Any other may just be named like an agent of ParlAI's."""
    folder = Path(name).expanduser()
    if any(os.path.isfile(folder / file) for file in _MODEL_FOLDER_FILES):
        raise EmpathyError(
            f"{flag} {name}: is a pretrained model's folder; give -m empathy/retriever --encoder "
            f"{name} for an encoder, or -m empathy/llm --llm {name} for a language model"
        )
    if os.path.isfile(folder / "model.opt"):
        raise EmpathyError(f"{flag} {name}: is a folder; give -mf {folder / 'model'}")


def _saved_name(model_file: str) -> str:
    if model_file.startswith("zoo:"):
        return model_file
    path = Path(model_file).expanduser()
    if not path.is_file():
        _refuse_model_folder("-mf", model_file)
        raise EmpathyError(f"{model_file}: no such model file")
    if not (name := saved_options({"model_file": path}).get("model")):
        raise EmpathyError(f"{model_file}.opt: no such file; put it beside the model, or give -m")
    if str(name).endswith(".py"):
        raise EmpathyError(f"{model_file}: is a model of {name}; to run that code, give it as -m")
    return str(name)


def _model_loader(model: Any, task: Task, settings: dict[str, Any], others: set[str]) -> Any:
    """Check the model's settings, `others`, now; and give a function that loads it."""
    model, model_file = _plain(model), settings.get("model_file")
    if isinstance(model, str) and not model_file and _is_model_file(model):
        model, model_file = None, model
    if model is None and not model_file:
        _log.warning(f"No model was named, so the pretrained {registry.DEFAULT_MODEL} answers.")
    if model is None or isinstance(model, str):
        name, model = model, model_type_of(model, model_file)
        if model is None:
            passed = settings.keys() & {*others, "batchsize", "datapath", "empathy_data"}
            options = {key: settings[key] for key in passed} | {"task": task.id}
            return lambda: _parlai_model()(name, model_file, **options)
    known = [*_GENERAL, *task.option_names(settings)]
    if isinstance(model, type) and issubclass(model, Model):
        refuse_unknown(sorted(others), [*known, *model.Settings.names()], "evaluate")
        if model_file:
            settings = {**settings, "model_file": os.path.expanduser(model_file)}
        # As in ParlAI, the options that a model was trained with yield only to those given.
        options = {**saved_options(settings), "datapath": None, **settings, "task": task.name}
        return lambda: model.with_settings(model.Settings.of(options, settings.keys()))
    refuse_unknown(sorted(others), known, "evaluate")
    if isinstance(model, Model):
        return lambda: model
    if hasattr(model, "observe") and hasattr(model, "act"):
        return lambda: _parlai_model().of_agent(model, task.id)
    if callable(model):
        return lambda: FunctionModel(model)
    raise EmpathyError(f"the model must be a name, a Model or a function, not {model!r:.60}")


def _is_model_file(name: str) -> bool:
    return not registry.MODELS.claims(name) and Path(name).expanduser().is_file()


def _parlai_model() -> Any:
    return pkgutil.resolve_name("parlai_empathy.agents.foreign:ParlAIModel")
