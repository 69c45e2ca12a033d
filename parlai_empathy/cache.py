"""Entries of the cache folder, which are made again when they are absent or damaged.

An entry's path is named for all that decides its content. Its `read` raises EmpathyError or
OSError if it cannot be used, and its `write` is whole or nothing, as with `files.atomic_path`.
So commands can share a cache without locks: at worst, two of them do the same work.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from parlai_empathy.errors import EmpathyError

_Value = TypeVar("_Value")

_log = logging.getLogger(__name__)
_folders_warned_of: set[Path] = set()


def cached_file(
    path: Path, read: Callable[[Path], _Value], write: Callable[[Path], None]
) -> _Value:
    """Read the entry, after writing it if need be. For what can only be used from the disk."""
    with suppress(EmpathyError, OSError):
        return read(path)
    write(path)
    return read(path)


def cached_value(
    path: Path,
    read: Callable[[Path], _Value],
    make: Callable[[], _Value],
    write: Callable[[Path, _Value], None],
    noun: str,
) -> _Value:
    """Read the entry, after making and writing it if need be.

    A cache that cannot be written costs only time, and a warning that calls the value `noun`.
    """
    with suppress(EmpathyError, OSError):
        return read(path)
    value = make()
    try:
        write(path, value)
        # Read back, so that the first run uses the very thing that later runs will.
        return read(path)
    except (EmpathyError, OSError) as error:
        if path.parent not in _folders_warned_of:
            _folders_warned_of.add(path.parent)
            _log.warning("%s; going on with %s in memory", error, noun)
        return value
