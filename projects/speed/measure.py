"""Time ours beside its peers, in turn. See README.md."""

import argparse
import itertools
import math
import os
import platform
import re
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import table
from clock import CPU_TIME_VARIABLE
from comparisons import COMPARISONS, GROUPS, OPENVINO, Comparison, Side
from peers import WORK_VARIABLE
from worker import Worker

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.pools import build_pool
from parlai_empathy.files import write_json

HERE = Path(__file__).resolve().parent
_PACKAGES = ("torch", "parlai", "transformers", "sentence-transformers", "onnxruntime")
#: What GNU's OpenMP does unless it is told otherwise. It wins over OMP_WAIT_POLICY.
_USUAL_SPINNING = {"GOMP_SPINCOUNT": "300000"}
_MATRIX = Side("trials:matrix_products", 3, "ours")


class Bench:
    """Starts the processes that sides ask for, and keeps what they need in `--work`."""

    def __init__(self, args: argparse.Namespace, workers: ExitStack) -> None:
        self._args, self._work, self._stack = args, args.work.resolve(), workers
        self._workers: dict[tuple[str, bool], Worker] = {}
        if not (self._work / "pool.json").exists():
            write_json(self._work / "pool.json", build_pool("ed", DataLocation.of()).texts)

    def time(self, side: Side) -> dict[str, Any]:
        with ExitStack() as stack:
            if side.process is None:
                worker = stack.enter_context(closing(self._start(side)))
            elif (worker := self._workers.get(key := (side.process, side.is_avx2))) is None:
                worker = self._workers[key] = self._stack.enter_context(closing(self._start(side)))
            if side.is_busy:
                busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
                stack.callback(busy.kill)
            figures = worker.run(side.trial, math.ceil(side.count * self._args.scale))
        print(f"{side.trial}: {figures['rate']:.4g}", flush=True)
        return figures

    def _start(self, side: Side) -> Worker:
        environment = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
        environment |= dict.fromkeys(
            ("OMP_NUM_THREADS", "RAYON_NUM_THREADS"), str(self._args.threads)
        )
        environment[WORK_VARIABLE] = str(self._work)
        if side.spins:
            environment |= _USUAL_SPINNING
        elif policy := os.environ.get("OMP_WAIT_POLICY"):
            # Our package has set it here. The trials import torch before they import that.
            environment["OMP_WAIT_POLICY"] = policy
        if self._args.cpu_time:
            environment[CPU_TIME_VARIABLE] = "1"
        if side.is_avx2 and _has_more_than_avx2():
            environment["LD_PRELOAD"] = self._avx2_library()
        python = self._openvino_python() if side.process == OPENVINO else sys.executable
        return Worker(python, environment, self._work / "log.txt")

    def _avx2_library(self) -> str:
        library = self._work / "avx2_only.so"
        if not library.exists():
            command = ["cc", "-O2", "-shared", "-fPIC", "-o", library, HERE / "avx2_only.c"]
            subprocess.run(command, check=True)
        return str(library)

    def _openvino_python(self) -> str:
        """optimum-intel needs an older transformers, so it gets an environment on top of ours."""
        folder = self._work / "venv"
        python = str(folder / "bin/python")
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            [packages] = folder.glob("lib/*/site-packages")
            (packages / "ours.pth").write_text(sysconfig.get_path("purelib"))
            pins = [f"sentence-transformers[openvino]=={version('sentence-transformers')}"]
            pins.append(f"torch=={version('torch').partition('+')[0]}")
            pip = [python, "-m", "pip", "--quiet"]
            subprocess.run([*pip, "install", "--no-warn-conflicts", *pins], check=True)
            # Neither is needed. One reports to Intel; the other may not fit our build of torch.
            unwanted = ("openvino-telemetry", "torchvision")
            subprocess.run([*pip, "uninstall", "--yes", *unwanted], check=True)
            (folder / "ready").touch()
        return python


def _cpu_fields() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    return dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", path.read_text())) if path.exists() else {}


def _has_more_than_avx2() -> bool:
    return bool({"avx512f", "avx_vnni"} & set(_cpu_fields().get("flags", "").split()))


def cpu_name() -> str:
    if not (fields := _cpu_fields()):
        return platform.processor()
    wide = [flag for flag in fields.get("flags", "").split() if flag in ("avx512_bf16", "amx_tile")]
    if not _has_more_than_avx2():
        wide = ["no AVX-512 or VNNI"]
    family = f"family {fields.get('cpu family')}, model {fields.get('model')}"
    return f"{fields.get('model name', platform.machine())} ({', '.join([family, *wide])})"


def measure(bench: Bench, rows: list[Comparison], run: dict[str, Any]) -> dict[str, table.Row]:
    """Time each side once in every round, so that a slow minute falls on all of them."""
    sides = dict.fromkeys(side for row in rows for side in (row.ours, row.peer) if side)
    timings: dict[Side | None, list[dict[str, Any]]] = {side: [] for side in (*sides, None)}
    for _, side in itertools.product(range(run["repeats"]), sides):
        timings[side].append(bench.time(side))
    return {
        table.key_of(row): {"run": run, "ours": timings[row.ours], "peer": timings[row.peer]}
        for row in rows
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/speed"), help="For the table. Other rows stay.")
    add("--work", type=Path, default=Path("runs/speed-work"), help="For the peers and the log.")
    add("--only", nargs="+", choices=GROUPS, default=GROUPS, help="Some of the comparisons.")
    add("--repeats", type=int, default=3, help="Timings of each side.")
    add("--threads", type=int, default=2, help="Threads, and on Linux the cores that are used.")
    add("--scale", type=float, default=1.0, help="Multiplies the size of every trial.")
    add("--cpu-time", action="store_true", help="Count CPU seconds, on a machine that is not idle.")
    args = parser.parse_args()
    if args.cpu_time and (args.threads > 1 or {"busy", "llm-busy", "chat", "start"} & {*args.only}):
        parser.error("--cpu-time needs --threads 1, and --only without busy, llm-busy, chat, start")
    if hasattr(os, "sched_setaffinity") and not args.cpu_time:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    with ExitStack() as workers:
        bench = Bench(args, workers)
        run = {
            "cpu": cpu_name(),
            "clock": "CPU time" if args.cpu_time else "wall time",
            **{key: getattr(args, key) for key in ("threads", "repeats", "scale")},
            "versions": {name: version(name) for name in _PACKAGES},
            "matrix": bench.time(_MATRIX),
        }
        # Written after each group, so that a later one's failure loses none.
        for group in args.only:
            rows = [row for row in COMPARISONS if row.group == group]
            written = table.update(args.out, measure(bench, rows, run))
    print(written)


if __name__ == "__main__":
    main()
