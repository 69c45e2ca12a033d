"""A task's settings on ParlAI's command line: as flags, or as `-t name:key=value`."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.options import add_system_prompt_flag, split_task
from parlai_empathy.core.settings import refuse_unknown
from parlai_empathy.core.task import Task
from parlai_empathy.errors import EmpathyError


def add_task_flags(teacher_type: Any, parser: Any, partial_opt: Mapping[str, Any]) -> None:
    task_type, name = teacher_type.task_type, teacher_type.task
    typed = _typed_settings(name, partial_opt.get("task"))
    group = parser.add_argument_group(f"{name} arguments")
    group.add_argument(
        "--progress-bar",
        type="bool",
        default=False,
        help="No effect: whatever takes long shows its progress.",
    )
    if "--system-prompt" not in parser._option_string_actions:
        add_system_prompt_flag(group)
    for options in (partial_opt, *typed):
        for settings_type in task_type.settings_types(options):
            settings_type.add_flags(group)
    for flag in ("--add-metrics", "--profile"):
        _declare_when_read(parser, parser._option_string_actions[flag], task_type, group)
    teacher_type.add_flags(group)
    known = {action.dest for action in parser._actions}
    for settings in typed:
        # ParlAI would set a misspelt key without a word. Mutators bring keys of their own.
        if "mutators" not in settings:
            refuse_unknown(sorted(settings), known, f"-t {name}")


def _declare_when_read(parser: Any, action: Any, task_type: type[Task], group: Any) -> None:
    """Have a flag that adds metrics declare theirs.

    ParlAI asks a teacher for its flags before it has read any of them. It then reads the command
    line once more before the time that counts, so these are known by then.
    """

    class Declaring(type(action)):  # type: ignore[misc]
        def __call__(self, caller: Any, namespace: Any, *arguments: Any) -> None:
            super().__call__(caller, namespace, *arguments)
            declared = {known.dest for known in parser._actions}
            for kind in task_type.settings_types({self.dest: getattr(namespace, self.dest)}):
                kind.add_flags(group, only=set(kind.names()) - declared)

    action.__class__ = Declaring


def task_from_opt(task_type: type[Task], split: str, opt: Mapping[str, Any]) -> Task:
    # ParlAI takes the settings out of `opt["task"]`, but `override` keeps what was typed.
    override = opt.get("override") or {}
    tasks = ",".join(override.get(flag) or "" for flag in ("task", "evaltask"))
    given = set(override).union(*_typed_settings(task_type.name, tasks))
    try:
        return task_type.of(split, opt, given)
    except EmpathyError as error:
        raise EmpathyError(f"-t {task_type.name}: {error}") from error


def _typed_settings(name: str, tasks: str | None) -> list[dict[str, str]]:
    """The settings of each mention of the named task in a value of `-t`."""
    mentions = map(split_task, (tasks or "").split(","))
    return [settings for typed, settings in mentions if _name_of(typed) == name]


def _name_of(typed: str) -> str:
    return str(registry.TASKS.find(typed).name) if typed.endswith(".py") else typed
