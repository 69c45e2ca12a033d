"""The steps that set two versions of a chatbot against each other, and which of them are done."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy import __version__
from parlai_empathy.benchmark.recipe import Row
from parlai_empathy.core import registry
from parlai_empathy.core.results import replies_path
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256, fingerprint, write_json
from parlai_empathy.outputs import files_under
from parlai_empathy.ratings.judge.ratings_file import ratings_paths

RECIPE = Path(__file__).with_name("deployed.toml")
STATE, STATE_FORMAT = "steps.json", 1
#: The name of the judge's run, in the folder of the row that it judges.
JUDGED = "judged"

#: Values by the name of their setting. None stands for a flag that was not given.
Flags = Mapping[str, Any]

#: What `empathy judge` calls each of the judge's settings.
_AS_LLM = {
    "judge": "llm",
    "judge_url": "llm_url",
    "judge_options": "llm_options",
    "judge_tokens": "label_truncate",
}


@dataclass(frozen=True)
class Step:
    row: str
    #: `eval` or `judge`.
    command: str
    arguments: tuple[str, ...]
    run: Path
    #: For the judge, the evaluations whose runs it reads.
    judges: tuple["Step", ...] = ()

    @property
    def name(self) -> str:
        return f"{self.row}/{self.run.stem}"

    @property
    def words(self) -> list[str]:
        """All that follows `empathy COMMAND`."""
        runs = ["--runs", *(str(step.run) for step in self.judges)] if self.judges else []
        return [*runs, *self.arguments, "-rf", str(self.run)]

    @property
    def outputs(self) -> list[Path]:
        beside = ratings_paths(self.run, 1) if self.judges else [replies_path(self.run)]
        return [self.run, *beside]

    @property
    def inputs(self) -> list[Path]:
        """The files that its flags name: a system prompt, cards, a rubric, a local model."""
        values = [
            word.partition("=")[2] if word.startswith("-") else word
            for word in self.arguments
            if not word.startswith("--empathy-data=")
        ]
        paths = [Path(os.path.expanduser(value)) for value in values if value]
        # A folder that is called `test` or `en` is not what `-dt test` or `--language en` names.
        models = [path for path in paths if os.path.isfile(path / "config.json")]
        paths += sorted(file for folder in models for file in files_under(folder))
        return [path for path in paths if os.path.isfile(path)]


def plan(
    rows: Sequence[Row], bots: Mapping[str, Flags], players: Flags, shared: Flags, out: Path
) -> list[Step]:
    """Give each row's steps. `players` are the seeker's and the judge's flags.

    A row's own flags come last, and so prevail.
    """
    steps: list[Step] = []
    for row in rows:
        known = _settings_of(row)
        of_task = {name: value for name, value in players.items() if name in known}
        evaluations = []
        for name, bot in bots.items():
            flags = _words({"model": "empathy/llm", "llm_chat": "true", **bot, **of_task, **shared})
            run = out / row.name / f"{name}.json"
            evaluations.append(Step(row.name, "eval", (*flags, *row.eval), run))
        steps += evaluations
        if row.judge is not None:
            flags = _words({**{new: players[old] for old, new in _AS_LLM.items()}, **shared})
            run = out / row.name / f"{JUDGED}.json"
            steps.append(Step(row.name, "judge", (*flags, *row.judge), run, tuple(evaluations)))
    return steps


def _settings_of(row: Row) -> Sequence[str]:
    pairs = zip(row.eval, row.eval[1:], strict=False)
    if not (task := next((value for flag, value in pairs if flag in ("-t", "--task")), None)):
        raise EmpathyError(f"the row {row.name} names no task; give its eval -t NAME")
    return list(registry.task_type_of(task)[0].Settings.names())


def _words(flags: Flags) -> Iterator[str]:
    """Joined by `=`, a value may start with a hyphen, as a system prompt can."""
    for name, value in flags.items():
        if value is not None:
            yield f"--{name.replace('_', '-')}={value}"


class State:
    """A step is done until its flags, the files that it read or those that it wrote change."""

    def __init__(self, out: Path) -> None:
        self._path = out / STATE
        state = read_json(self._path) if self._path.exists() else None
        if state is None:
            state = {"format": STATE_FORMAT, "steps": {}}
        is_known = isinstance(state, dict) and state.get("format") == STATE_FORMAT
        if not is_known or not isinstance(state.get("steps"), dict):
            raise EmpathyError(f"{self._path}: an unknown format; give another --out")
        self._marks: dict[str, str] = state["steps"]

    def is_done(self, step: Step) -> bool:
        if not all(map(self.is_done, step.judges)) or not all(map(Path.is_file, step.outputs)):
            return False
        return self._marks.get(step.name) == self._mark(step, self.sources(step))

    @staticmethod
    def sources(step: Step) -> str:
        """Take it before the step runs: its prompt may be edited in the meantime."""
        read = [*step.inputs, *(path for judged in step.judges for path in judged.outputs)]
        return fingerprint([__version__, step.arguments, list(map(_content, read))])

    def finish(self, step: Step, sources: str) -> None:
        self._marks[step.name] = self._mark(step, sources)
        write_json(self._path, {"format": STATE_FORMAT, "steps": self._marks})

    @staticmethod
    def _mark(step: Step, sources: str) -> str:
        return fingerprint([sources, list(map(_content, step.outputs))])


def _content(path: Path) -> str:
    """Hashing a model's weights would take minutes."""
    status = path.stat()
    return file_sha256(path) if status.st_size < 2**26 else f"{status.st_size}@{status.st_mtime}"
