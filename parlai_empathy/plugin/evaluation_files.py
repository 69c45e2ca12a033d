"""The files that `eval_model` reads and writes, known before a model loads."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from parlai.utils.conversations import Conversations, Metadata
from parlai.utils.distributed import is_distributed, num_workers

from parlai_empathy.core.options import data_location, split_task
from parlai_empathy.core.run_sources import NOT_SOURCES
from parlai_empathy.corpora.files.location import first_file
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs, files_under

_SPLIT_FILES = ("train.*", "valid.*", "validation.*", "dev.*", "test.*")
# The start of a report, of logs in either format or of their metadata; or an empty file.
_EARLIER_OUTPUT = re.compile(rb'\s*\{\s*"(opt|dialog|date)":|id:.*\ttext:|$')


def report_path(opt: Mapping[str, Any]) -> Path | None:
    name = str(opt["report_filename"] or "")
    # ParlAI reads a leading dot as a suffix for the model file, and so trips over `./run.json`.
    if name.startswith(".") and not name.startswith(("./", "../")) and opt.get("model_file"):
        name = opt["model_file"] + name
    return Path(name) if name else None


def log_paths(opt: Mapping[str, Any]) -> list[Path]:
    """What ParlAI makes of --world-logs: a file for each task and rank, each with its metadata."""
    if not opt["world_logs"]:
        return []
    names, tasks = [str(opt["world_logs"])], opt["task"].split(",")
    if len(tasks) > 1:
        names = [_tagged(names[0], task) for task in tasks]
    if is_distributed():
        names = [_tagged(name, rank) for name in names for rank in range(num_workers())]
    if opt["save_format"] != "conversations":
        return [Path(name) for name in names]
    logs = [Conversations._get_path(name) for name in names]
    return [Path(name) for log in logs for name in (log, Metadata._get_path(log))]


def _tagged(name: str, tag: object) -> str:
    stem, suffix = os.path.splitext(name)
    return f"{stem}_{tag}{suffix}"


def check_evaluation_files(opt: Mapping[str, Any]) -> None:
    """Refuse a report or logs that would replace an input or each other, or cannot be written."""
    if opt["world_logs"] and os.path.isdir(opt["world_logs"]):
        raise EmpathyError(f"{opt['world_logs']}: cannot write: it is a folder")
    outputs = [path for path in (report_path(opt), *log_paths(opt)) if path]
    if not outputs:
        return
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
    for options in (opt, *settings, _saved_options(opt)):
        for key, value in options.items():
            if key in NOT_SOURCES:
                continue
            for path in _existing_paths(value):
                if key == "file" and path.is_dir():
                    yield from (file for name in _SPLIT_FILES for file in first_file(path, name))
                else:
                    yield path


def _saved_options(opt: Mapping[str, Any]) -> Mapping[str, Any]:
    """A model brings the names of its own dictionary, pool or fixed candidates."""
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
