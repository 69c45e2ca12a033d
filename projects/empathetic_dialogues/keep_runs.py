"""Copy runs into results/, without their replies or paths: `keep_runs.py runs/*.json`."""

import sys
from pathlib import Path

from parlai_empathy.benchmark.results import keep_run
from parlai_empathy.core.runs import load_run

for name in sys.argv[1:]:
    keep_run(load_run(Path(name)), Path(__file__).parent / "results")
