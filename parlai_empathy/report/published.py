"""Figures that other people published, to be shown apart from what was measured here."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.metrics.intervals import Estimate
from parlai_empathy.scoring.display import Cell, Grid

_TITLE = "Published figures, not measured here"


def _grid(columns: list[str], rows: list[tuple[Any, ...]], note: str) -> Grid:
    cells: list[list[Cell]] = [
        [f"{name} (published)", *(None if x is None else Estimate(x) for x in figures)]
        for name, *figures in rows
    ]
    return Grid(_TITLE, ["System", *columns], cells, note)


_ED_PAPER = _grid(
    ["P@1,100 (%)", "AVG BLEU", "Perplexity"],
    [
        ("Transformer retriever, pretrained, ED pool", 43.25, 5.51, None),
        ("Transformer retriever, fine-tuned", 56.90, 5.88, None),
        ("BERT retriever, pretrained, ED pool", 49.94, 5.97, None),
        ("BERT retriever, fine-tuned", 65.92, 6.21, None),
        ("Generator, pretrained", None, 5.01, 27.96),
        ("Generator, fine-tuned", None, 6.27, 21.24),
    ],
    "Rashkin et al. 2019. Every model was first trained on 1.7 billion Reddit replies. BLEU and "
    "perplexity count the tokens of the paper's dictionary, and P@1,100 uses its candidates, so "
    "these are a guide and no ranking against the runs above.",
)
_MIME = _grid(
    ["BLEU-4"],
    [("MIME, greedy", 2.76), ("MIME, beam", 3.13), ("MIME, top-k", 1.76)],
    "Majumder et al. 2020, from the header of their result file; on 5,255 examples.",
)
_SITUATIONS = _grid(
    ["Accuracy (%)"],
    [("fastText", 43.0), ("DeepMoji", 48.0)],
    "Rashkin et al. 2019, who give whole percentages.",
)


def published_figures(signature: Mapping[str, Any]) -> Grid | None:
    if signature.get("split") != "test" or signature.get("mutators"):
        return None
    task = signature.get("task")
    if task == "empathetic_dialogues" and "protocol" in signature:
        return _MIME if signature["protocol"] == "moel" else _ED_PAPER
    if task == "empathy_situations" and signature.get("corpus") == "situations":
        return None if signature.get("ed_cut") else _SITUATIONS
    return None
