"""A process that runs trials on request, so that its imports are paid for once."""

import json
import os
import pkgutil
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


class Worker:
    def __init__(self, python: str, environment: dict[str, str], log: Path) -> None:
        self._log = log
        with log.open("a") as errors:
            self._process: Any = subprocess.Popen(
                [python, __file__],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def run(self, trial: str, count: int) -> dict[str, Any]:
        """Give the figures of `module:function`, timed on `count` things with an empty cache."""
        print(json.dumps([trial, count]), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"error: {trial} failed; see {self._log}")
        return json.loads(answer)

    def close(self) -> None:
        self._process.communicate()


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the libraries print goes to the log.
    for line in sys.stdin:
        trial, count = json.loads(line)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["EMPATHY_CACHE"] = scratch
            figures = pkgutil.resolve_name(trial)(Path(scratch), count)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
        print(json.dumps(figures | {"gigabytes": gigabytes}), file=answers, flush=True)


if __name__ == "__main__":
    serve()
