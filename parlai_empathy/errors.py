"""The one exception that users are meant to read."""

import importlib
from types import ModuleType


class EmpathyError(Exception):
    """Bad input. Commands print the message on one line and exit non-zero."""


def first_line(error: BaseException) -> str:
    """Shorten another library's message so that it fits inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise EmpathyError(
            f"{error.name} is not installed: in the parlai_empathy checkout, "
            f'run pip install ".[{extra}]"'
        ) from error
