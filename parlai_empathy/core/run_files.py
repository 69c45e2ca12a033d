"""Keep an evaluation's report and logs from replacing anything that it reads."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from parlai_empathy.core.options import data_location, split_task
from parlai_empathy.core.run_sources import NOT_SOURCES
from parlai_empathy.corpora.files.location import first_file
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs, files_under

_SPLIT_FILES = ("train.*", "valid.*", "validation.*", "dev.*", "test.*")
# The start of a report, of logs in either format or of their metadata; or an empty file.
_EARLIER_OUTPUT = re.compile(rb'\s*\{\s*"(opt|dialog|date)":|id:.*\ttext:|$')


def check_run_files(outputs: Sequence[Path], options: Mapping[str, Any]) -> None:
    """Refuse outputs that would replace an input or each other, or cannot be written."""
    opt = {"task": "", **options}
    inputs = list(_inputs(opt))
    check_outputs(outputs, [path for path in inputs if path.is_file()], data_location(opt))
    for task in opt["task"].split(","):
        if (settings := split_task(task)[1]).keys() & {"empathy_data", "datapath"}:
            check_outputs(outputs, data=data_location({**opt, **settings}))
    # Runs are often kept beside their model, and running one again may replace it.
    if others := [path for path in outputs if _is_another_kind_of_file(path)]:
        check_outputs(others, (file for path in inputs for file in _read_with(path)))


def _inputs(opt: Mapping[str, Any]) -> Iterator[Path]:
    settings = [split_task(task)[1] for task in opt["task"].split(",")]
    # A task, model or metric may be the user's own Python file.
    names = [*(split_task(task)[0] for task in opt["task"].split(",")), str(opt.get("model"))]
    yield from _existing_paths([name for name in names if name.endswith(".py")])
    for options in (opt, *settings, saved_options(opt)):
        for key, value in options.items():
            if key in NOT_SOURCES:
                continue
            for path in _existing_paths(value):
                if key == "file" and path.is_dir():
                    yield from (file for name in _SPLIT_FILES for file in first_file(path, name))
                else:
                    yield path


def saved_options(opt: Mapping[str, Any]) -> Mapping[str, Any]:
    """Read MODEL.opt, which also names the model's dictionary, pool or fixed candidates."""
    if opt.get("model_file"):
        with suppress(EmpathyError):  # Loading the model says what is wrong with its options.
            if isinstance(saved := read_json(Path(f"{opt['model_file']}.opt")), dict):
                return saved
    return {}


def _existing_paths(value: Any) -> Iterator[Path]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _existing_paths(item)
    elif isinstance(value, str | Path):
        # --pool takes several names with commas between.
        for name in dict.fromkeys([str(value), *map(str.strip, str(value).split(","))]):
            if os.path.exists(path := os.path.expanduser(name)):
                yield Path(path)


def _read_with(path: Path) -> Iterator[Path]:
    """A folder's files, or a file's side files, such as MODEL.opt and MODEL.dict."""
    return files_under(path) if path.is_dir() else path.parent.glob(f"{glob.escape(path.name)}.*")


def _is_another_kind_of_file(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as stream:
        return not _EARLIER_OUTPUT.match(stream.read(1024))
