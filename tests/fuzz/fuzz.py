"""Fuzz our parsers with atheris: python tests/fuzz/fuzz.py [--seconds N] [NAME ...]

An input that crashes, takes 10 seconds or needs 2 GiB is kept in --out, and the exit is non-zero.
"""

import argparse
import logging
import multiprocessing
import os
import re
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
with atheris.instrument_imports(include=["parlai_empathy"], enable_loader_override=False):
    import parsers


def fuzz(name, seconds, out, scratch):
    log = os.open(out / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    (corpus := scratch / "corpus").mkdir()
    (corpus / "seed").write_bytes(parsers.seed(name))
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048"]
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={out / name}-", *limits],
        lambda content: parsers.parse_or_refuse(name, content, scratch),
    )
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(parsers.PARSERS))
    parser.add_argument("--seconds", type=int, default=10, help="How long to fuzz each parser.")
    parser.add_argument("--out", type=Path, default="runs/fuzz", help="For logs and findings.")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    failures = 0
    for name in options.names or parsers.PARSERS:
        with tempfile.TemporaryDirectory() as scratch:
            # libFuzzer ends its process when it is done.
            worker = multiprocessing.get_context("fork").Process(
                target=fuzz, args=(name, options.seconds, options.out, Path(scratch))
            )
            worker.start()
            worker.join()
        log = options.out / f"{name}.log"
        done = re.search(r"Done (\d+) runs", log.read_text(errors="replace"))
        failures += bool(worker.exitcode or not done)
        print(f"{name}:", f"{int(done[1]):,} inputs" if done else f"failed, see {log}", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
