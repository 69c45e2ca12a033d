"""Add saved runs to a study's results.md and signatures.json. Its other rows stay."""

import argparse
import sys
from pathlib import Path

from parlai_empathy.benchmark.archive import TABLES, merge_rows
from parlai_empathy.benchmark.entries import run_entry, with_reply_counts
from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="The study's folder.")
    parser.add_argument("source", help="The section's heading: what made the runs.")
    parser.add_argument("runs", nargs="+", type=Path, help="A row is named after its file.")
    parser.add_argument("--group", default="Results", help="The title of their table.")
    parser.add_argument(
        "--tables",
        action="store_true",
        help="Keep the runs' own tables too. Read them first: a judge's may quote replies.",
    )
    args = parser.parse_args()
    try:
        rows = [
            with_reply_counts(run_entry(run, args.group, args.tables), run)
            for run in map(load_run, args.runs)
        ]
        changed = merge_rows(args.study, args.source, rows)
    except EmpathyError as error:
        sys.exit(f"error: {error}")
    print(f"The runs are in {args.study / TABLES}, under {args.source!r}")
    if changed:
        print(f"These replace other results: {', '.join(changed)}")


if __name__ == "__main__":
    main()
