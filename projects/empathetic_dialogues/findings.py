"""Test the paper's claims on a finished benchmark: `findings.py RUNS_FOLDER`."""

import sys
from pathlib import Path

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.core.display import Grid, cell_text, is_share, p_text
from parlai_empathy.core.intervals import holm
from parlai_empathy.report.formats import to_markdown
from parlai_empathy.scoring import compare

RANKING, BLEU = ("p@1,100",), ("avg_bleu",)
ADDITIONS = [
    *(f"{kind}-prepend-{k}" for kind in ("emotion", "topic") for k in (1, 3, 5)),
    *("multitask", "ensemble"),
]
#: For each claim: a row, the row that it is set against, and the metrics.
CLAIMS = {
    "ED candidates raise BLEU": [
        ("retriever-pretrained-ed", "retriever-pretrained-reddit", BLEU),
        ("retriever-pretrained-ed", "retriever-pretrained-dailydialog", BLEU),
    ],
    "Fine-tuning raises everything": [
        ("retriever-fine-tuned", "retriever-pretrained-ed", RANKING + BLEU),
        ("generator-fine-tuned", "generator-pretrained", BLEU),
    ],
    "It helps on DailyDialog and hurts on Reddit": [
        (f"{corpus}-fine-tuned", f"{corpus}-pretrained", RANKING)
        for corpus in ("dailydialog", "reddit")
    ],
    "Extra labels help little": [
        *((f"retriever-{name}", "retriever-no-addition", RANKING + BLEU) for name in ADDITIONS),
        *((f"generator-{name}", "generator-fine-tuned", BLEU) for name in ADDITIONS),
    ],
}
COLUMNS = ("row", "against", "metric", "difference [95%]", "p", "p (Holm)")
NOTE = "Paired by conversation, with one training seed a row. Holm's correction is for this table."


def table(claim: str, folder: Path) -> str:
    found = [
        difference
        for *rows, metrics in CLAIMS[claim]
        for difference in compare([folder / f"{r}.json" for r in rows], metrics=metrics).differences
    ]
    lines = [
        [
            *(own.first, own.second, own.metric),
            cell_text(own.difference, 4 if is_share(own.metric) else 2),
            *map(p_text, (own.p_value, corrected)),
        ]
        for own, corrected in zip(found, holm([own.p_value for own in found]), strict=True)
    ]
    return to_markdown(Grid(claim, COLUMNS, lines, NOTE))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tables = "\n".join(table(claim, Path(sys.argv[1])) for claim in CLAIMS)
    replace_section(Path(__file__).parent, "Paired tests (findings.py)", tables)
