"""Find the files that a saved run was made from, by the names in its options and signature."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from parlai_empathy.core.options import split_task
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_fingerprint

#: Any other option that names a file counts, so that other people's agents and tasks are covered.
NOT_SOURCES = {
    *("report_filename", "world_logs", "log_keep_fields", "metrics", "save_format"),
    *("task", "evaltask", "model", "datatype"),
    # `check_outputs` knows which folders in these hold corpora.
    *("empathy_data", "datapath", "download_path", "parlai_home"),
}
#: What is read from a folder of splits, of a model or of a study. Reports may be kept there too.
_READ_IN_FOLDERS = (
    *("train.*", "valid.*", "validation.*", "dev.*", "test.*"),
    *("*config.json", "tokenizer.*", "vocab.*", "modules.json", "*.safetensors", "*.bin"),
    "*.sqlite*",
)
_MODEL_SIDE_FILES = (".opt", ".dict", ".dict.opt")


def source_files(
    run_path: Path, opt: Any, signature: Mapping[str, Any], suspects: Sequence[Path] = ()
) -> list[Path]:
    """The files behind a run, and behind the runs that it judged.

    A signature has no folder for its file of replies, so `suspects` are told by their content.
    """
    opt = opt if isinstance(opt, dict) else {}
    files = [*_option_files(run_path, opt), *_signed_files(run_path, opt, signature, suspects)]
    for judged in _found(_names(opt.get("runs")), run_path, opt):
        # A judged run may have been replaced since by anything at all.
        with suppress(EmpathyError, KeyError, TypeError, AttributeError):
            content = read_json(judged)
            options = {**content["opt"], "runs": None}
            files += source_files(judged, options, content["signature"], suspects)
            files.append(judged.resolve().parent / content["logs"]["path"])
    return files


def _option_files(run_path: Path, opt: Mapping[str, Any]) -> Iterator[Path]:
    # ParlAI takes a task's settings out of its name, but `override` keeps what was typed.
    typed = opt["override"] if isinstance(opt.get("override"), dict) else {}
    tasks = f"{opt.get('task')},{typed.get('task')}".split(",")
    for options in (opt, *(split_task(task)[1] for task in tasks)):
        for key, value in options.items():
            for path in () if key in NOT_SOURCES else _found(_names(value), run_path, opt):
                if path.is_dir():
                    yield from (file for name in _READ_IN_FOLDERS for file in path.glob(name))
                else:
                    yield from (Path(f"{path}{ending}") for ending in ("", *_MODEL_SIDE_FILES))


def _signed_files(
    run_path: Path, opt: Mapping[str, Any], signature: Mapping[str, Any], suspects: Sequence[Path]
) -> Iterator[Path]:
    if signature.get("task") == "human_ratings" and "ratings" not in opt:
        name = str(signature.get("source"))
        beside = run_path.parent / name
        yield beside if os.path.exists(beside) else Path(name)
    model = signature.get("model")
    if isinstance(model, dict) and isinstance(model.get("file"), str):
        yield run_path.parent / model["file"]
        yield from (path for path in suspects if file_fingerprint(path) == model.get("file_hash"))


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _names(item)
    elif isinstance(value, str):
        # --pool takes several names with commas between, and --runs takes NAME=FILE.
        names = [value, value.partition("=")[2], *map(str.strip, value.split(","))]
        yield from filter(None, dict.fromkeys(names))


def _found(names: Iterator[str], run_path: Path, opt: Mapping[str, Any]) -> Iterator[Path]:
    """Each name that exists: from where the run was made, or else from here or beside the run."""
    folders = [*_working_folder(run_path, opt), Path(), run_path.parent]
    for name in names:
        paths = [folder / os.path.expanduser(name) for folder in folders]
        yield from [path for path in paths if os.path.exists(path)][:1]


def _working_folder(run_path: Path, opt: Mapping[str, Any]) -> list[Path]:
    """The folder from which --report-filename leads to the run, if there is one."""
    typed, parts = Path(str(opt.get("report_filename"))).parts, run_path.resolve().parts
    is_below = 0 < len(typed) < len(parts) and parts[-len(typed) :] == typed
    return [Path(*parts[: -len(typed)])] if is_below else []
