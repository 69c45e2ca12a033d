"""Score the same replies under each protocol, to show how far the protocol alone moves a figure."""

import argparse
from pathlib import Path

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.core.display import Grid
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import columns_of
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.metrics.protocols import PROTOCOLS
from parlai_empathy.report.formats import to_markdown
from parlai_empathy.scoring import score
from parlai_empathy.tasks.replies import ReplyTask

COLUMNS = columns_of(ReplyTask.metrics_for({"bertscore": ""}))
HEADINGS = {key: column.heading for key, column in COLUMNS.items() if column.is_shown}
#: Each set of replies: its file under system_outputs, and its label there.
SYSTEMS = {
    "ed-paper": ("ed_paper/retrieved_split_normal_transformer_test.txt", None),
    "moel": ("moel/generation_result.txt", "moe"),
    "mime-beam": ("mime/output.txt", "beam"),
}
KEYS = ("avg_bleu", "corpus_bleu_4", "rouge_l_f", "dist_1", "dist_2", "mean_length")


def across_protocols(files: dict[str, tuple[Path, str | None]]) -> Grid:
    rows = []
    for name, (path, system) in files.items():
        for protocol in PROTOCOLS:
            figures = score(path, system=system, protocol=protocol).figures
            rows.append([name, protocol, *(Estimate(figures[key].value) for key in KEYS)])
    columns = ["Replies", "Protocol", *(HEADINGS[key] for key in KEYS)]
    return Grid("The same replies under each protocol", columns, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="Our runs on ED's test set, with logs.")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="A folder.")
    args = parser.parse_args()
    root = DataLocation.of().root
    if root is None or not (root / "system_outputs").is_dir():
        parser.error("set EMPATHY_DATA to a folder with system_outputs; see README.md")
    files = {f"ours-{path.stem}": (path, None) for path in args.runs}
    files |= {n: (root / "system_outputs" / file, label) for n, (file, label) in SYSTEMS.items()}
    heading = "Written by `protocols.py`. Every figure is measured from the replies.\n"
    page = "\n".join([heading, to_markdown(across_protocols(files))])
    replace_section(args.out, "Protocols (protocols.py)", page)


if __name__ == "__main__":
    main()
