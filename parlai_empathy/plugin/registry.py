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

from parlai_empathy.errors import EmpathyError, plain_message

TEACHERS = {
    "empathetic_dialogues": "teachers.reply_tasks:EmpatheticDialoguesTeacher",
    "empathy_dailydialog": "teachers.reply_tasks:DailyDialogTeacher",
    "empathy_reddit": "teachers.reply_tasks:RedditTeacher",
    "empathy_sample": "teachers.reply_tasks:SampleTeacher",
    "empathy_file": "teachers.reply_tasks:FileTeacher",
    "empathy_esconv": "teachers.esconv:ESConvTeacher",
    "empathy_situations": "teachers.label_tasks:SituationsTeacher",
    "empathy_topics": "teachers.label_tasks:TopicsTeacher",
    "empathy_erc": "teachers.label_tasks:ERCTeacher",
    "empathy_cause": "teachers.label_tasks:CauseTeacher",
    "empathy_acts": "teachers.label_tasks:ActsTeacher",
    "empathy_strategies": "teachers.label_tasks:StrategiesTeacher",
    "empathy_robot": "teachers.robot:RobotTeacher",
}
AGENTS = {
    "empathy/retriever": "agents.retriever:RetrieverAgent",
    "empathy/lexical": "agents.lexical:LexicalAgent",
    "empathy/generator": "agents.generator:GeneratorAgent",
    "empathy/classifier": "agents.classifier:ClassifierAgent",
    "empathy/llm": "agents.llm:LLMAgent",
}


def teacher_path(task: str) -> str | None:
    """Our teacher for `name`, `name:key=value` or ParlAI's `name:Default`, if there is one."""
    name, *parts = task.strip().split(":")
    name = name.lower()
    if name not in TEACHERS:
        if name.startswith("empathy_") and "." not in name:
            raise EmpathyError(f"-t {name}: unknown task; ours are {', '.join(TEACHERS)}")
        return None
    for part in parts:
        spelling = part.lower().replace("_", "").removesuffix("teacher")
        if "=" not in part and spelling not in ("default", name.replace("_", "")):
            raise EmpathyError(f"-t {task}: {part!r} is not of the form key=value")
    return TEACHERS[name]


def agent_path(model: str) -> str | None:
    if model.startswith("empathy/") and model not in AGENTS:
        raise EmpathyError(f"-m {model}: unknown agent; ours are {', '.join(AGENTS)}")
    return AGENTS.get(model)


class _LazyRegistry(dict[str, type]):
    """What users register themselves comes first, as it does in ParlAI."""

    def __init__(self, registered: dict[str, type], path_of: Callable[[str], str | None]) -> None:
        super().__init__(registered)
        self._path_of = path_of

    def __contains__(self, name: object) -> bool:
        from parlai_empathy.plugin.repairs import repair_parlai

        repair_parlai()
        return super().__contains__(name) or self._path_of(str(name)) is not None

    def __missing__(self, name: str) -> Any:
        if (path := self._path_of(name)) is None:
            raise KeyError(name)
        module, class_name = path.split(":")
        return getattr(importlib.import_module(f"parlai_empathy.{module}"), class_name)


class _ScriptRegistry(dict[str, Any]):
    def __setitem__(self, name: str, registration: Any) -> None:
        from parlai_empathy.plugin.hooks import hook_script

        super().__setitem__(name, registration)
        # The class knows its module even under `python -m`, where that is `__main__`.
        hook_script(name, sys.modules.get(registration.klass.__module__))


def install() -> None:
    if isinstance(loader.SCRIPT_REGISTRY, _ScriptRegistry):
        return
    loader.TEACHER_REGISTRY = _LazyRegistry(loader.TEACHER_REGISTRY, teacher_path)
    loader.AGENT_REGISTRY = _LazyRegistry(loader.AGENT_REGISTRY, agent_path)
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
