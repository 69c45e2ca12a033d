"""Our names in ParlAI's registries. Nothing is imported until one is asked for.

`install` runs while ParlAI's core modules are still half imported. The registries are
therefore also the cue for all other changes: by the time that a script is registered, or
an agent or teacher is looked up, those modules are whole.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any

from parlai.core import loader

from parlai_empathy.core.options import split_task
from parlai_empathy.core.registry import MODELS, TASKS
from parlai_empathy.core.settings import suggestion
from parlai_empathy.errors import EmpathyError, plain_message

AGENTS = {
    "empathy/retriever": "agents.retriever:RetrieverAgent",
    "empathy/lexical": "agents.lexical:LexicalAgent",
    "empathy/reranker": "agents.reranker:RerankerAgent",
    "empathy/generator": "agents.generator:GeneratorAgent",
    "empathy/classifier": "agents.classifier:ClassifierAgent",
    "empathy/llm": "agents.llm:LLMAgent",
}


def task_name(task: str) -> str | None:
    """For `name`, `name:key=value` or ParlAI's `name:Default`: the name, if it is a Task's."""
    name, _ = split_task(task)
    if not TASKS.claims(name):
        if name.startswith("empathy_") and "." not in name:
            TASKS.find(name)  # It refuses the name, with a suggestion.
        return None
    for part in task.strip().split(":")[1:]:
        spelling = part.lower().replace("_", "").removesuffix("teacher")
        if "=" not in part and spelling not in ("default", name.replace("_", "")):
            raise EmpathyError(f"-t {task}: {part!r} is not of the form key=value")
    return name


def agent_path(model: str) -> str | None:
    """Where the agent of one of our own models is."""
    if model.startswith("empathy/") and model not in MODELS:
        hint = suggestion(model, AGENTS) or f"; ours are {', '.join(AGENTS)}"
        raise EmpathyError(f"-m {model}: unknown agent{hint}")
    return AGENTS.get(model)


def _teacher(task: str) -> type | None:
    if (name := task_name(task)) is None:
        return None
    from parlai_empathy.teachers.teacher import teacher_class

    return teacher_class(TASKS.find(name))


def _agent(model: str) -> type | None:
    if path := agent_path(model):
        return pkgutil.resolve_name(f"parlai_empathy.{path}")
    if not MODELS.claims(model):
        return None
    from parlai_empathy.agents.adapter import agent_class

    return agent_class(MODELS.find(model))


class _LazyRegistry(dict[str, type]):
    """What users register themselves comes first, as it does in ParlAI."""

    def __init__(self, registered: dict[str, type], find: Callable[[str], type | None]) -> None:
        super().__init__(registered)
        self._find = find

    def __contains__(self, name: object) -> bool:
        from parlai_empathy.plugin.repairs import repair_parlai

        repair_parlai()
        return super().__contains__(name) or self._find(str(name)) is not None

    def __missing__(self, name: str) -> Any:
        if (kind := self._find(name)) is None:
            raise KeyError(name)
        return kind


class _ScriptRegistry(dict[str, Any]):
    def __setitem__(self, name: str, registration: Any) -> None:
        from parlai_empathy.plugin.hooks import hook_script

        super().__setitem__(name, registration)
        # The class knows its module even under `python -m`, where that is `__main__`.
        hook_script(name, sys.modules.get(registration.klass.__module__))


def install() -> None:
    if isinstance(loader.SCRIPT_REGISTRY, _ScriptRegistry):
        return
    loader.TEACHER_REGISTRY = _LazyRegistry(loader.TEACHER_REGISTRY, _teacher)
    loader.AGENT_REGISTRY = _LazyRegistry(loader.AGENT_REGISTRY, _agent)
    loader.SCRIPT_REGISTRY = _ScriptRegistry(loader.SCRIPT_REGISTRY)
    show_traceback = sys.excepthook

    def show(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if message := plain_message(error):
            print("error:", message, file=sys.stderr)
        else:
            show_traceback(kind, error, trace)

    sys.excepthook = show


def register_scripts() -> None:
    """Import each module of `scripts`. Every `parlai` command does, so they must stay light."""
    from parlai_empathy import scripts

    for module in pkgutil.iter_modules(scripts.__path__, f"{scripts.__name__}."):
        try:
            importlib.import_module(module.name)
        except ImportError as error:  # ParlAI would swallow it, and the command would vanish.
            print(f"warning: {module.name} is not available: {error}", file=sys.stderr)
