"""What users are meant to read: our one exception, and helpers that word any message."""

import errno
import importlib
import re
import traceback
from collections.abc import Sequence
from types import ModuleType

INSTALL_PARLAI = "pip install --no-deps parlai==1.7.2"

#: Faults of the disk or of a path that the user gave, as opposed to faults of ours.
_DISK_FAULTS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES),
    *(errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG),
)
_LINE_BREAK_OR_TAB = re.compile(r"\r\n|[\t-\r\x85\u2028\u2029]")
#: Control characters, the marks that reorder the rest of a line, and halves of a character.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class EmpathyError(Exception):
    """Bad input. Commands print the message on one line and exit non-zero."""

    exit_status = 1


class LossFound(EmpathyError):
    """A check was made, and the candidate failed it. A CI job can tell that from an error."""

    exit_status = 3


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would obey spelt out, as in `\\x1b[2J`."""
    line = _LINE_BREAK_OR_TAB.sub(" ", text)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], line)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Give "1 row" or "1,200 rows". Words that must agree go in both: "row is", "rows are"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """Join words as in "a, b and c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def plain_message(error: BaseException) -> str | None:
    """The one line that ends a command; None for a bug, which needs its traceback."""
    if isinstance(error, EmpathyError):
        return printable(" ".join(str(error).splitlines()))
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    if not any(str(f.f_globals.get("__name__")).startswith("parlai_empathy.") for f in frames):
        return None
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, OSError) and error.errno in _DISK_FAULTS:
        place = f"{error.filename}: " if error.filename else ""
        return printable(f"{place}{error.strerror}")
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
