"""Keep a suite's verdict, figures and signatures, without its conversations: `keep.py OUT`."""

import sys
from dataclasses import replace
from pathlib import Path

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.benchmark.entries import run_entry
from parlai_empathy.core.runs import load_run
from parlai_empathy.ratings.verdict import verdict

TESTS = ("seeker", "crisis", "emobench-ea", "emobench-eu", "eqbench")
NAMES = [*(f"{test}/{bot}" for test in TESTS for bot in ("listens", "fixes")), "seeker/judged"]

paths = {name: Path(sys.argv[1], f"{name}.json") for name in NAMES}
rows = [replace(run_entry(load_run(path)), name=name) for name, path in paths.items()]
text = f"```text\n{verdict(list(paths.values()))}\n```"
replace_section(Path(__file__).parent, "The verdict (keep.py)", text, rows)
