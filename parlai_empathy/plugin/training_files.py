"""The files that `train_model` and `interactive` read and write, known before a model loads."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.options import data_location, split_task
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.user_data.user_files import split_file
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs
from parlai_empathy.plugin.evaluation_files import log_paths

_SAVED_WITH_A_MODEL = ("", ".opt", ".trainstats", ".part.trainstats")
_DICTIONARY = (".dict", ".dict.opt", ".dict.codecs", ".dict-vocab.json", ".dict-merges.txt")
_FINAL_REPORTS = (".valid", ".test")
#: Options that name a model file, which is read with its side files, or a folder of a model's.
_MODEL_OPTIONS = ("init_model", "labeller", "ensemble", "blend", "encoder", "llm", "llm_prompts")
#: Options that name a file, or a folder of splits. ParlAI's tasks have theirs in `*_datapath`.
_DATA_OPTIONS = ("file", "scenarios", "init_opt", "final_extra_opt", "fixed_candidates_path")
_MODEL_FOLDER_SUFFIXES = (".json", ".safetensors", ".bin", ".txt", ".model")
_SPLITS = ("train", "valid", "validation", "dev", "test")


def check_training_files(opt: Mapping[str, Any], has_dictionary: bool) -> None:
    """Refuse a model, side file or log that would replace an input, or cannot be written."""
    model_file = str(opt.get("model_file") or "")
    if model_file.endswith(("/", os.sep)):
        raise EmpathyError(f"{model_file}: --model-file names a file, such as {model_file}model")
    suffixes = _SAVED_WITH_A_MODEL + (_DICTIONARY if has_dictionary else ())
    side_files = [stem + suffix for stem in ("", ".checkpoint") for suffix in suffixes]
    outputs = [model_file + suffix for suffix in (*side_files, *_FINAL_REPORTS) if model_file]
    logs = _log_paths(opt, opt.get("world_logs"), opt.get("evaltask") or opt["task"])
    init_model = opt.get("init_model")
    if init_model and Path(init_model) == Path(f"{model_file}.checkpoint"):
        opt = {**opt, "init_model": None}  # It is being resumed.
    check_outputs([*outputs, *logs], _inputs(opt), data_location(opt))
    _check_final_splits(opt)
    _make_folders(logs)


def _check_final_splits(opt: Mapping[str, Any]) -> None:
    """Read a user's valid and test files now: ParlAI opens them only when training is over."""
    for task in (opt.get("evaltask") or opt["task"]).split(","):
        name, named = split_task(task)
        options = {**opt, **named}
        folder = _existing(options.get("file"))
        if name != registry.FILE_TASK or not folder or not folder.is_dir():
            continue
        for split in ("valid", "test"):
            try:
                split_file(folder, split)
            except EmpathyError as error:
                raise EmpathyError(
                    f"{error}. train_model ends by evaluating on valid and test; to use one file "
                    f"for both, give --evaltask {name}:file=FILE"
                ) from error
            registry.TASKS.find(name).of(split, options, ()).conversations()


def check_chat_files(opt: Mapping[str, Any]) -> None:
    """Refuse an --outfile that would replace an input, or cannot be written when the chat ends."""
    logs = _log_paths(opt, opt.get("outfile"), "interactive")
    check_outputs(logs, [*_inputs(opt), *_model_files(opt.get("model_file"))], data_location(opt))
    _make_folders(logs)


def _log_paths(opt: Mapping[str, Any], name: str | None, tasks: str) -> list[Path]:
    return log_paths({**opt, "world_logs": name, "task": tasks})


def _make_folders(logs: list[Path]) -> None:
    """ParlAI does not for logs in its text format, and fails only when the work is done."""
    for log in logs:
        log.parent.mkdir(parents=True, exist_ok=True)


def _inputs(opt: Mapping[str, Any]) -> Iterator[Path]:
    tasks = ",".join(opt.get(key) or "" for key in ("task", "evaltask")).split(",")
    for options in (opt, *(split_task(task)[1] for task in tasks)):
        for key, value in options.items():
            if key in _MODEL_OPTIONS:
                yield from _model_files(value)
            elif key in _DATA_OPTIONS or key.endswith("_datapath"):
                yield from _data_files(value)
    for source in map(str.strip, str(opt.get("pool") or "").split(",")):
        if source not in catalog.CORPORA:
            yield from _data_files(source)


def _model_files(name: Any) -> list[Path]:
    if (path := _existing(name)) is None:
        return []
    if path.is_dir():
        return [file for file in path.iterdir() if file.suffix in _MODEL_FOLDER_SUFFIXES]
    files = (Path(f"{path}{suffix}") for suffix in ("", ".opt", *_DICTIONARY))
    return [file for file in files if file.exists()]


def _data_files(name: Any) -> list[Path]:
    if (path := _existing(name)) is None:
        return []
    if path.is_dir():
        return [file for file in path.iterdir() if file.name.split(".")[0].lower() in _SPLITS]
    return [path]


def _existing(name: Any) -> Path | None:
    is_name = isinstance(name, str | Path) and name != ""
    path = os.path.expanduser(name) if is_name else ""
    return Path(path) if os.path.exists(path) else None
