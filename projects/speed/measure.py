"""Time ours beside its peers, in turn, each in a process of its own. See README.md."""

import argparse
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from parlai_empathy.core.display import Grid
from parlai_empathy.files import write_json, write_text
from parlai_empathy.report.formats import to_markdown

FORMAT = 1
#: A function of trials.py, and how many things it is timed on.
Trial = tuple[str, int]
COMPARISONS: dict[str, tuple[str, str, Trial, Trial]] = {
    "ranking": ("P@1,100, turns", "ParlAI's ranker", ("our_ranking", 5259), ("parlai_ranking", 20)),
    "pool": ("Pool, replies", "sentence-transformers", ("our_pool", 4096), ("peer_pool", 4096)),
    "int8": (
        "Pool in int8, replies",
        "sentence-transformers",
        ("our_int8_pool", 4096),
        ("peer_pool", 4096),
    ),
    "training": (
        "Retriever training, examples",
        "sentence-transformers",
        ("our_training", 256),
        ("peer_training", 256),
    ),
    "generator": (
        "Generator training, examples",
        "ParlAI's generator",
        ("our_generator_training", 96),
        ("parlai_generator_training", 96),
    ),
    "decoding": (
        "Decoding, replies",
        "ParlAI's generator",
        ("our_decoding", 128),
        ("parlai_decoding", 128),
    ),
    "start": ("A stock command, runs", "Without us", ("start_with_us", 5), ("start_without_us", 5)),
    "scale": (
        "Ten times the data, conversations",
        "Ours on a tenth",
        ("conversations", 1500),
        ("conversations", 150),
    ),
}
COLUMNS = (
    *("What, a second", "Ours", "Peer", "Peer's rate", "Ratio", "Lowest", "Highest"),
    *("Our GB", "Peer's GB", "Share of matrix rate"),
)


def run_here(name: str, count: int, scratch: Path) -> None:
    import torch
    import trials

    figures = getattr(trials, name)(scratch, count)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    extra = {"count": count, "gigabytes": gigabytes, "threads": torch.get_num_threads()}
    write_json(scratch / "figures.json", figures | extra)


def run_apart(trial: Trial) -> dict[str, float]:
    """With an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, __file__, "--trial", *map(str, trial), scratch]
        environment = os.environ | {"EMPATHY_CACHE": scratch}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr}\nerror: {trial[0]} failed")
        figures = json.loads(Path(scratch, "figures.json").read_text())
    print(f"{trial[0]}: {figures['rate']:.3g} a second", flush=True)
    return figures


def row(name: str, pairs: list[list[dict[str, float]]], matrix: dict[str, float]) -> list[str]:
    what, peer, *_ = COMPARISONS[name]
    ours, theirs = (
        {key: statistics.median(own[key] for own in side) for key in side[0]}
        for side in zip(*pairs, strict=True)
    )
    ratios = [one["rate"] / other["rate"] for one, other in pairs]
    peaks = {"gflops": matrix["rate"], "bfloat16": matrix.get("bfloat16", 0.0)}
    return [
        *(what, f"{ours['rate']:.3g}", peer, f"{theirs['rate']:.3g}"),
        *(f"{pick(ratios):.2f}" for pick in (statistics.median, min, max)),
        *("" if name == "start" else f"{side['gigabytes']:.1f}" for side in (ours, theirs)),
        "".join(f"{ours[key] / peak:.0%}" for key, peak in peaks.items() if key in ours),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/speed"), help="For the results.")
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, help="Some of the comparisons.")
    parser.add_argument("--repeats", type=int, default=3, help="Pairs of timings for each.")
    parser.add_argument("--trial", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.trial:
        run_here(args.trial[0], int(args.trial[1]), Path(args.trial[2]))
        return
    matrix = run_apart(("matrix_products", 8))
    note = (
        f"Threads: {matrix['threads']} ({platform.machine()}), which multiply float32 matrices at "
        f"{matrix['rate']:.0f} GFLOPS. Medians of {args.repeats} pairs, timed in turn."
    )
    if "bfloat16" in matrix:
        note += f" In bfloat16 they reach {matrix['bfloat16']:.0f}; ParlAI trains without it."
    versions = {name: version(name) for name in ("torch", "parlai", "sentence-transformers")}
    timings = {}
    results = {"format": FORMAT, "versions": versions, "matrix": matrix, "timings": timings}
    # Written after each comparison, so that a later one's failure loses none.
    for name in args.only or COMPARISONS:
        timings[name] = [list(map(run_apart, COMPARISONS[name][2:])) for _ in range(args.repeats)]
        rows = [row(done, pairs, matrix) for done, pairs in timings.items()]
        table = to_markdown(Grid("Speed", COLUMNS, rows, note))
        write_json(args.out / "results.json", results)
        write_text(args.out / "results.md", table)
    print(table)


if __name__ == "__main__":
    main()
