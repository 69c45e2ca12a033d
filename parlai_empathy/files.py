"""Whole-or-nothing writes, hashes and the cache folder."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError


def cache_folder(*parts: str) -> Path:
    """A folder under EMPATHY_CACHE. All that is in it can be made again."""
    root = os.environ.get("EMPATHY_CACHE")
    if not root:
        user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        return Path(user_cache, "parlai_empathy", *parts)
    return Path(root, *parts).expanduser()


def scratch_beside(target: Path) -> Path:
    """Name a hidden file or folder that can be renamed to `target` once it is whole."""
    # Shortened, or a name that just fits the file system would have a scratch name that does not.
    return target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.part")


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` only if the block succeeds."""
    # os.path, unlike Path, takes a name that is too long for one that does not exist.
    if os.path.exists(target) and not os.path.isfile(target):
        raise EmpathyError(f"{target}: cannot write: it is a folder, a pipe or a device")
    if os.path.islink(target):
        target = Path(os.path.realpath(target))
    scratch = scratch_beside(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise EmpathyError(f"{target}: cannot write: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as scratch:
        # JSON can hold half of an emoji, and UTF-8 cannot.
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, indent=2) + "\n")


def write_json_lines(
    target: Path, rows: Iterable[Any], default: Callable[[Any], Any] | None = None
) -> None:
    """Write each row as one line of JSON. `default` converts what JSON cannot hold."""
    write_text(target, "".join(json.dumps(row, default=default) + "\n" for row in rows))


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_fingerprint(path: Path) -> str:
    """Give the short hash by which signatures know a file's content."""
    return file_sha256(path)[:16]


def fingerprint(content: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
