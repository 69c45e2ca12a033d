"""Score the published systems' replies beside our runs, and test every difference."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.benchmark.entries import run_entry
from parlai_empathy.core.display import Grid
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import columns_of
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.files import write_text
from parlai_empathy.report.formats import to_csv, to_markdown
from parlai_empathy.scoring import compare, score
from parlai_empathy.scoring.comparing.comparison import Comparison
from parlai_empathy.scoring.scorer import Scores
from parlai_empathy.tasks.replies import ReplyTask

COLUMNS = columns_of(ReplyTask.metrics_for({"bertscore": ""}))
HEADINGS = {key: column.heading for key, column in COLUMNS.items() if column.is_shown}
#: Each set of replies: its file under system_outputs, and its label there.
SYSTEMS = {
    "moel-transformer": ("moel/generation_result.txt", "trs"),
    "moel-multitask": ("moel/generation_result.txt", "trs+multitask"),
    "moel": ("moel/generation_result.txt", "moe"),
    "moel-oracle": ("moel/generation_result.txt", "moe+oracle"),
    "mime-greedy": ("mime/output.txt", "greedy"),
    "mime-beam": ("mime/output.txt", "beam"),
    "mime-topk": ("mime/output.txt", "topk"),
    "empdg-transformer": ("empdg/Transformer.txt", None),
    "empdg-emoprepend": ("empdg/EmoPrepend.txt", None),
    "empdg-moel": ("empdg/MoEL.txt", None),
    "empdg-without-g": ("empdg/EmpDG_woG.txt", None),
    "empdg-without-d": ("empdg/EmpDG_woD.txt", None),
    "empdg": ("empdg/EmpDG.txt", None),
}
TESTED = ("corpus_bleu_4", "avg_bleu", "rouge_l_f", "dist_2")
SHARES = ("top10_share", "question_share", "copy_share", "tone_clash_share")


def own_examples(scored: dict[str, Scores], title: str, keys: Sequence[str]) -> Grid:
    rows = [
        [name, scores.signature["examples"], *(scores.figures[key] for key in keys)]
        for name, scores in scored.items()
    ]
    return Grid(title, ["System", "Examples", *(HEADINGS.get(k, k) for k in keys)], rows)


def ranking(comparison: Comparison) -> Iterator[Grid]:
    figures = comparison.figures
    names = sorted(figures, key=lambda name: -figures[name][TESTED[0]].value)
    above = {(name, key): [] for name in names for key in TESTED}
    for d in comparison.differences:
        if d.significant:
            winner, loser = (d.first, d.second)[:: 1 if d.difference.value > 0 else -1]
            above[winner, d.metric].append(names.index(loser) + 1)
    columns = ["No.", "System", *(HEADINGS[key] for key in TESTED)]
    yield Grid(
        f"On the {comparison.examples:,} shared examples",
        columns,
        [[n, name, *(figures[name][k] for k in TESTED)] for n, name in enumerate(names, start=1)],
    )
    yield Grid(
        f"Significantly above, on the {comparison.examples:,} shared examples",
        columns,
        [
            [n, name, *(" ".join(map(str, sorted(above[name, k]))) or "none" for k in TESTED)]
            for n, name in enumerate(names, start=1)
        ],
        "The numbers of the systems that this one beats: p below 0.05 after Holm's correction "
        f"for {len(comparison.differences)} tests.",
    )


def differences(comparison: Comparison) -> Grid:
    def rounded(e: Estimate) -> Estimate:
        return Estimate(round(e.value, 3), round(e.low, 3), round(e.high, 3))

    rows = [
        [d.metric, d.first, d.second, rounded(d.difference)]
        + [float(f"{p:.3g}") for p in (d.p_value, d.p_corrected)]
        for d in comparison.differences
    ]
    columns = ["Metric", "A", "B", "A less B", "p", "p (Holm)"]
    return Grid(f"Differences on the {comparison.examples:,} shared examples", columns, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="Our runs on ED's test set, with logs.")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    args = parser.parse_args()
    root = DataLocation.of().root
    if root is None or not (root / "system_outputs").is_dir():
        parser.error("set EMPATHY_DATA to a folder with system_outputs; see README.md")
    ours = {f"ours-{path.stem}": (path, None) for path in args.runs}
    files = {n: (root / "system_outputs" / file, label) for n, (file, label) in SYSTEMS.items()}
    files |= ours
    scored = {n: score(path, system=label, protocol="moel") for n, (path, label) in files.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, scores in scored.items():
            scores.save(Path(folder, f"{name}.json"))
        whole = [name for name in scored if not name.startswith("empdg")]
        comparisons = [
            compare([Path(folder, f"{name}.json") for name in names], metrics=TESTED)
            for names in (whole, scored)
        ]
    grids = [
        own_examples(scored, "Each on its own examples", ("corpus_bleu_4", "dist_1", "dist_2")),
        *(grid for comparison in comparisons for grid in ranking(comparison)),
        own_examples(scored, "Kinds of reply, in percent", SHARES),
    ]
    heading = (
        "Written by `rescore.py`. Every figure is measured from the replies, with "
        "`--protocol moel`. In brackets: 95% intervals.\n"
    )
    page = "\n".join([heading, *map(to_markdown, grids)])
    entries = [replace(run_entry(scores.as_run()), name=name) for name, scores in scored.items()]
    replace_section(args.out, "The systems (rescore.py)", page, entries)
    tables = "\n".join(to_csv(differences(comparison)) for comparison in comparisons)
    write_text(args.out / "differences.csv", tables.replace("\r\n", "\n"))


if __name__ == "__main__":
    main()
