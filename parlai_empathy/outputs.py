"""Check a command's outputs before its work starts, and save its results before printing them."""

import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from parlai_empathy.errors import EmpathyError

#: None and "" stand for a flag that was not given.
Paths = Iterable[str | Path | None]


def check_outputs(outputs: Paths, inputs: Paths = ()) -> None:
    """Refuse an output that is an input, is another output, or cannot be written."""
    read = [Path(name) for name in inputs if name]
    written: list[Path] = []
    for output in (Path(name) for name in outputs if name):
        if any(_is_same_file(output, path) for path in read):
            raise EmpathyError(f"{output}: is read by this command; write to another file")
        if any(_is_same_file(output, path) for path in written):
            raise EmpathyError(f"{output}: is named for two outputs; give each its own file")
        _check_writable(output)
        written.append(output)


def save_then_print(save: Callable[[], object], show: Callable[[], object]) -> None:
    """Save first, as `| head` ends a command at a print. If saving fails, print all the same."""
    try:
        save()
    finally:
        show()


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _check_writable(path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise EmpathyError(f"{path}: cannot write: it is a folder, a pipe or a device")
    # Missing folders are made only when there is something to put in them.
    folder = next(p for p in Path(os.path.realpath(path)).parents if os.path.exists(p))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise EmpathyError(f"{path}: cannot write: {error.strerror}") from error
