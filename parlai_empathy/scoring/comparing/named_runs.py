"""Load the runs that a comparison or a report is given, and name each one."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.core.results import Result
from parlai_empathy.core.runs import Run, load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring.reading.kinds import holds_chats

#: Saved runs and results: a list of them, or a dict by name.
Runs = Iterable[str | Path | Result] | Mapping[str, str | Path | Result]


@dataclass(frozen=True)
class NamedRun:
    name: str
    run: Run

    @property
    def is_file(self) -> bool:
        return self.run.held_replies is None

    @property
    def place(self) -> str:
        """What a message calls it."""
        return str(self.run.path) if self.is_file else self.name


def named_runs(runs: Runs, once: bool = False) -> list[NamedRun]:
    """Name each by its key in a dict, or else by its file or its `name`. No two names are equal.

    With `once`, a file that a list has twice is taken once.
    """
    if isinstance(runs, str | os.PathLike | Result):
        runs = [runs]
    given = list(runs.values() if isinstance(runs, Mapping) else runs)
    for run in given:
        if not isinstance(run, str | os.PathLike | Result):
            raise EmpathyError(f"a run must be a saved file or a result, not {run!r:.60}")
    if isinstance(runs, Mapping):
        names = list(map(str, runs))
    else:
        if once:
            given = list({_identity(run): run for run in given}.values())
        of_files = iter(_file_names([Path(run) for run in given if not isinstance(run, Result)]))
        names = [run.name if isinstance(run, Result) else next(of_files) for run in given]
    loaded = [run.as_run() if isinstance(run, Result) else _saved_run(Path(run)) for run in given]
    return list(map(NamedRun, _numbered(names), loaded))


def _saved_run(path: Path) -> Run:
    try:
        return load_run(path)
    except EmpathyError as error:
        with suppress(EmpathyError):
            if path.is_file() and holds_chats(path):
                error.args = (
                    f"{path}: holds chats, and is no run; score them first, with "
                    f"`empathy score {path} --profile -rf RUN.json` or score() in Python",
                )
        raise


def _identity(run: str | Path | Result) -> Path | int:
    return id(run) if isinstance(run, Result) else Path(run).resolve()


def run_names(paths: Sequence[Path]) -> list[str]:
    """Give the files' stems, with the folder or a number where two would be the same."""
    return _numbered(_file_names(paths))


def _file_names(paths: Sequence[Path]) -> list[str]:
    stems = Counter(path.stem for path in set(paths))
    return [
        path.stem if stems[path.stem] == 1 else f"{path.resolve().parent.name}/{path.stem}"
        for path in paths
    ]


def _numbered(names: Sequence[str]) -> list[str]:
    numbered: list[str] = []
    for name in names:
        unique, number = name, 1
        while unique in numbered:
            number += 1
            unique = f"{name} ({number})"
        numbered.append(unique)
    return numbered
