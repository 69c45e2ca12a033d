"""The one exception that users are meant to read."""

import errno
import importlib
import traceback
from types import ModuleType

#: Faults of the disk or of a path that the user gave, as opposed to faults of ours.
_DISK_FAULTS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES),
    *(errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG),
)


class EmpathyError(Exception):
    """Bad input. Commands print the message on one line and exit non-zero."""


def plain_message(error: BaseException) -> str | None:
    """The one line that ends a command; None for a bug, which needs its traceback."""
    if isinstance(error, EmpathyError):
        return " ".join(str(error).splitlines())
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    if not any(str(f.f_globals.get("__name__")).startswith("parlai_empathy.") for f in frames):
        return None
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, OSError) and error.errno in _DISK_FAULTS:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return None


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
