"""The files that `eval_model` reads and writes, known before a model loads."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai.utils.conversations import Conversations, Metadata
from parlai.utils.distributed import is_distributed, num_workers

from parlai_empathy.core.run_files import check_run_files
from parlai_empathy.errors import EmpathyError


def report_path(opt: Mapping[str, Any]) -> Path | None:
    name = str(opt["report_filename"] or "")
    # ParlAI reads a leading dot as a suffix for the model file, and so trips over `./run.json`.
    if name.startswith(".") and not name.startswith(("./", "../")) and opt.get("model_file"):
        name = opt["model_file"] + name
    return Path(name) if name else None


def log_paths(opt: Mapping[str, Any]) -> list[Path]:
    """The files of --world-logs: each task's, then each rank's part, each with its metadata."""
    if not opt["world_logs"]:
        return []
    names, tasks = [str(opt["world_logs"])], opt["task"].split(",")
    if len(tasks) > 1:
        names = [_tagged(names[0], task) for task in tasks]
    if is_distributed():
        names += [_tagged(name, rank) for name in names for rank in range(num_workers())]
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
    if outputs:
        check_run_files(outputs, opt)
