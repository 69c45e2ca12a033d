"""Copy a suite's runs and verdict into results/, without replies or paths: `keep.py OUT`."""

import sys
from pathlib import Path

from parlai_empathy.benchmark.results import keep_run
from parlai_empathy.core.runs import load_run
from parlai_empathy.ratings.verdict import verdict

out, results = Path(sys.argv[1]), Path(__file__).parent / "results"
rows = ("seeker", "crisis", "emobench-ea", "emobench-eu", "eqbench")
paths = [out / row / f"{name}.json" for row in rows for name in ("listens", "fixes")]
paths.append(out / "seeker" / "judged.json")
for path in paths:
    keep_run(load_run(path), results / path.parent.name)
(results / "verdict.txt").write_text(f"{verdict(paths)}\n")
