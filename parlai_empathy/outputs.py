"""Check a command's outputs before its work starts, and save its results before printing them."""

import functools
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from parlai_empathy.errors import EmpathyError

if TYPE_CHECKING:
    from parlai_empathy.corpora.files.location import DataLocation

#: None and "" stand for a flag that was not given.
Paths = Iterable[str | Path | None]

# Deep enough for every corpus, and an end to folders that link to their own parent.
_FOLDER_DEPTH = 6


def check_outputs(outputs: Paths, inputs: Paths = (), data: "DataLocation | None" = None) -> None:
    """Refuse an output that is an input, a corpus's file or another output, or cannot be written.

    `data` is where the corpora are; by default, where the environment says.
    """
    paths = [Path(name) for name in outputs if name]
    refuse_inputs(paths, inputs)
    _refuse_repeats(paths)
    for path in paths:
        _check_writable(path)
    if existing := [path for path in paths if os.path.exists(os.path.realpath(path))]:
        refuse_inputs(existing, _corpus_files(data), "is a file of a corpus")


def files_under(folder: Path) -> Iterator[Path]:
    """What a command may read when it is given a folder. Links are followed."""
    for depth in range(1, _FOLDER_DEPTH + 1):
        yield from folder.glob("/".join("*" * depth))


def save_then_print(save: Callable[[], object], show: Callable[[], object]) -> None:
    """Save first, so that printing cannot lose the result. If saving fails, print all the same."""
    with closed_pipes_ignored():
        try:
            save()
        finally:
            show()


@contextmanager
def closed_pipes_ignored() -> Iterator[None]:
    """Go on in silence once a reader such as `head` has closed stdout or stderr.

    It can also decorate a function.
    """
    with ExitStack() as stack:
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream is not None and not stream.closed and "write" not in vars(stream):
                stack.enter_context(_guarded(stream))
        yield


@contextmanager
def _guarded(stream: TextIO) -> Iterator[None]:
    def call(method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except BrokenPipeError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
            return method(*arguments)

    # Loggers and progress bars hold the stream itself, so a new sys.stdout would not reach them.
    methods = {name: functools.partial(call, getattr(stream, name)) for name in ("write", "flush")}
    vars(stream).update(methods)
    try:
        yield
    finally:
        # Another fault, such as a full disk, is Python's to report at exit.
        with suppress(OSError):
            stream.flush()
        for name in methods:
            del vars(stream)[name]


def _identity(path: str | Path) -> tuple[int, int] | str:
    """The same for all names of one file, through links of either kind."""
    try:
        status = os.stat(os.path.realpath(path))
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def refuse_inputs(
    outputs: list[Path], inputs: Paths, cause: str = "is read by this command"
) -> None:
    """Refuse an output that is one of `inputs`, by any name or link."""
    by_identity = {_identity(output): output for output in outputs}
    for name in filter(None, inputs):
        if output := by_identity.get(_identity(name)):
            alias = "" if os.path.abspath(name) == os.path.abspath(output) else f" (as {name})"
            raise EmpathyError(f"{output}: {cause}{alias}; write to another file")


def _refuse_repeats(outputs: list[Path]) -> None:
    folders = {folder for path in outputs for folder in Path(os.path.realpath(path)).parents}
    identities = set()
    for output in outputs:
        if _identity(output) in identities or Path(os.path.realpath(output)) in folders:
            raise EmpathyError(f"{output}: is named for two outputs; give each its own file")
        identities.add(_identity(output))


def _check_writable(path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise EmpathyError(f"{path}: cannot write: it is a folder, a pipe or a device")
    # A file is replaced by a rename, which its permissions would not stop.
    if os.path.exists(path) and not os.stat(path).st_mode & stat.S_IWUSR:
        raise EmpathyError(f"{path}: cannot write: it is read-only")
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    # A trial in a scratch folder: missing folders are made only when there is something for them.
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            trial = scratch / target.relative_to(folder)
            trial.parent.mkdir(parents=True, exist_ok=True)
            trial.touch()
    except OSError as error:
        raise EmpathyError(f"{path}: cannot write: {error.strerror}") from error


def _corpus_files(data: "DataLocation | None") -> Iterator[Path]:
    # Every command loads this module, and few have an output that exists already.
    from parlai_empathy.corpora import catalog, labelled
    from parlai_empathy.corpora.files.location import DataLocation

    data = data or DataLocation.of()
    sources = [corpus.source for corpus in catalog.CORPORA.values() if not corpus.bundled]
    sources += [label_set.source for label_set in labelled.LABEL_SETS.values()]
    for name in sorted({*(source.folder for source in sources), *catalog.OTHER_FOLDERS}):
        for root in filter(None, (data.root, *data.download_folders())):
            yield from files_under(root / name)
    yield from files_under(Path(catalog.__file__).parent / "sample")
