"""Run rows in turn: skip the finished, resume the killed, and go on past the failed."""

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import Timeout

from parlai_empathy import progress
from parlai_empathy.benchmark.locks import folder_lock
from parlai_empathy.benchmark.recipe import OUT, Row, model_path
from parlai_empathy.core.runs import LOG_FIELDS
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_json

STATE_FORMAT = 1
#: A launcher may end the log with this and a number. Unlike the clock, it ignores other programs.
CPU_SECONDS = "CPU seconds: "

#: Runs `parlai ARGUMENTS` with its output added to a log, and says whether it succeeded.
Launcher = Callable[[Sequence[str], Path], bool]
#: Gives the whole command line that a launcher runs for those arguments.
CommandLine = Callable[[Sequence[str]], list[str]]

_KEPT_FIELDS = ("--log-keep-fields", LOG_FIELDS)


def run_path(out: Path, row: Row) -> Path:
    return out / f"{row.name}.json"


def commands(row: Row, out: Path) -> dict[str, list[str]]:
    logs = ["--world-logs", str(out / f"{row.name}.jsonl"), *_KEPT_FIELDS]
    evaluate = ["eval_model", *row.eval, "--report-filename", str(run_path(out, row)), *logs]
    steps = ({"train": ["train_model", *row.train]} if row.train else {}) | {"eval": evaluate}
    return {step: [word.replace(OUT, str(out)) for word in words] for step, words in steps.items()}


def parlai_line(command: Sequence[str]) -> list[str]:
    return ["parlai", *command]


def line_without_parlai(command: Sequence[str]) -> list[str]:
    """Give an evaluation as `empathy eval`, whose logs need no list of fields."""
    if command[0] != "eval_model":
        return parlai_line(command)
    return ["empathy", "eval", *command[1 : -len(_KEPT_FIELDS)]]


def finished_steps(row: Row, out: Path) -> dict[str, Any]:
    """`train` and `eval`, as far as they are done, each with its arguments and seconds."""
    path = out / row.name / "steps.json"
    if not path.exists():
        return {}
    state = read_json(path)
    if not isinstance(state, dict) or state.get("format") != STATE_FORMAT:
        raise EmpathyError(f"{path}: an unknown format; upgrade parlai_empathy")
    done: dict[str, Any] = state["steps"]
    if not run_path(out, row).exists() or done.get("eval", {}).get("arguments") != list(row.eval):
        done.pop("eval", None)
    if "train" in done and done["train"]["arguments"] != list(row.train):
        raise EmpathyError(f"{path.parent}: was trained by another command; move or delete it")
    return done


def run_rows(
    rows: Sequence[Row], out: Path, launch: Launcher, line_of: CommandLine = parlai_line
) -> dict[str, str]:
    """Give the cause of each row that failed."""
    failures: dict[str, str] = {}
    for number, row in enumerate(rows, start=1):
        print(f"[{number}/{len(rows)}] {row.name}", flush=True)
        try:
            for other in row.needs:
                if other in failures:
                    raise EmpathyError(f"needs {other}, which failed")
            with _alone_in(out / row.name):
                _run_row(row, out, launch, line_of)
        except EmpathyError as error:
            failures[row.name] = str(error)
            print(f"  failed: {error}", flush=True)
    return failures


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two commands may need the same row, and would train over each other's checkpoints."""
    lock = folder_lock(folder)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"  waiting for another command, which is at work in {folder}", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _run_row(row: Row, out: Path, launch: Launcher, line_of: CommandLine) -> None:
    done, folder = finished_steps(row, out), out / row.name
    for step, command in commands(row, out).items():
        print(f"  {shlex.join(line_of(command))}", flush=True)
        # A model that was deleted to save room is trained again only if its run is wanted.
        is_lost = step == "train" and "eval" not in done and not model_path(out, row.name).exists()
        if step in done and not is_lost:
            print("  (done already)")
            continue
        write_json(folder / "steps.json", {"format": STATE_FORMAT, "steps": done})
        log, start = folder / f"{step}.log", time.monotonic()
        is_resumed = step == "train" and log.exists()
        with progress.step(f"  {row.name}, {step} (see {log})"):
            succeeded = launch(command, log)
        output = log.read_text(errors="replace") if log.exists() else ""
        last_line = output.strip().rpartition("\n")[2]
        if not succeeded:
            raise EmpathyError(f"{last_line[:300]} (see {log})")
        done[step] = {
            "arguments": getattr(row, step),
            "seconds": round(time.monotonic() - start, 1),
        }
        if last_line.startswith(CPU_SECONDS) and not is_resumed:  # Or it is only the last part's.
            done[step]["cpu_seconds"] = float(last_line.removeprefix(CPU_SECONDS))
        write_json(folder / "steps.json", {"format": STATE_FORMAT, "steps": done})
