"""Give each command a process of its own, so that its crash or its memory ends with it."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.benchmark.runner import CPU_SECONDS
from parlai_empathy.errors import EmpathyError

#: Imported once for all commands, as they take seconds. One that is missing is passed over.
_PRELOADED = [
    "parlai.scripts.train_model",
    "parlai.agents.transformer.transformer",
    "nltk",
    "sacrebleu",
    "sklearn.svm",
    "transformers.modeling_utils",
    "transformers.generation.utils",
]

#: Runs a command line in the present process, and raises or exits if that fails.
Program = Callable[[Sequence[str]], None]


def launch(
    program: Program, environment: dict[str, str], arguments: Sequence[str], log: Path
) -> bool:
    """Run the program with its output added to the log, and say whether it succeeded."""
    context: Any = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    context.set_forkserver_preload(_PRELOADED)
    process = context.Process(target=_run, args=(program, environment, list(arguments), log))
    process.start()
    try:
        process.join()
    finally:
        process.kill()
    return bool(process.exitcode == 0)


def _run(program: Program, environment: dict[str, str], arguments: list[str], log: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.clear()
    os.environ.update(environment)
    with log.open("a") as stream:
        for descriptor in (1, 2):
            os.dup2(stream.fileno(), descriptor)
    try:
        program(arguments)
    except EmpathyError as error:
        sys.stdout.flush()
        sys.exit(str(error))
    print(f"\n{CPU_SECONDS}{time.process_time():.1f}", flush=True)


def _end_with_parent() -> None:
    # Left running, a training would write the same checkpoint as the one that resumes it.
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
