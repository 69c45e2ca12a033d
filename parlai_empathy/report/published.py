"""Figures that other people published, to be shown apart from what was measured here."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.core.display import Cell, Grid
from parlai_empathy.core.intervals import Estimate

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
    [("fastText", 43.0), ("DeepMoji", 48.0), ("RoBERTa-base", 54.5), ("SEAN-GNN", 61.2)],
    "The first two are from Rashkin et al. 2019, who give whole percentages; the rest are later.",
)
_SITUATIONS_CUT = _grid(
    ["Accuracy (%)"],
    [("fastText", 41.0), ("DeepMoji", 45.0)],
    "Rashkin et al. 2019 on ED-CUT, in whole percentages.",
)

_CHATGPT = '"Is ChatGPT Equipped with Emotional Dialogue Capabilities?" (2023).'
_LABEL_NOTE = (
    f"{_CHATGPT} On whole test sets, with other prompts and contexts than ours, so these are a "
    "guide and no ranking against the runs above."
)


def _recognition(column: str, supervised: float, *by_shots: float) -> Grid:
    rows = [(f"ChatGPT, {n}-shot", figure) for n, figure in zip((0, 1, 3), by_shots, strict=True)]
    return _grid([column], [("Best supervised", supervised), *rows], _LABEL_NOTE)


_SUPPORT_ROWS: list[tuple[Any, ...]] = [
    ("BlenderBot-Joint", 17.69, 2.96, 17.87, 18.78, 7.02, 3.20, 1.63, 14.92),
    ("MISC", 31.67, 4.62, 20.17, 16.31, 6.57, 3.26, 1.83, 17.24),
    ("GLHG", None, 3.50, 21.61, 19.66, 7.57, 3.74, 2.13, 16.37),
    ("MultiESC", 42.01, None, None, 21.65, 9.18, 4.99, 3.09, 20.41),
    ("ChatGPT, 1-shot", 17.0, 5.92, 31.38, 13.91, 4.53, 1.96, 1.02, 13.19),
]
_SUPPORT_NOTE = (
    f"As listed in {_CHATGPT} These papers use different splits and tokenizers, so these are a "
    "guide and no ranking against the runs above."
)
_SUPPORT = _grid(
    ["Strategy accuracy (%)", "Dist-1", "Dist-2", *(f"BLEU-{n}" for n in range(1, 5)), "ROUGE-L"],
    _SUPPORT_ROWS,
    _SUPPORT_NOTE,
)
#: By the `corpus` of a label task's signature.
_LABEL_TASKS = {
    "iemocap": _recognition("Weighted F1", 69.74, 44.97, 47.46, 48.58),
    "meld": _recognition("Weighted F1", 67.25, 57.30, 58.63, 58.35),
    "emorynlp": _recognition("Weighted F1", 40.94, 37.47, 35.60, 35.92),
    "dailydialog": _recognition("Micro F1, without neutral", 60.34, 40.66, 42.00, 42.39),
    "cause": _grid(
        ["Macro F1", "F1 of no", "F1 of yes"],
        [
            ("Best supervised", 80.24, 90.48, 70.00),
            ("RoBERTa-base", 76.51, None, None),
            ("ChatGPT, 0-shot", 68.29, None, None),
            ("ChatGPT, 1-shot", 67.47, None, None),
        ],
        _LABEL_NOTE,
    ),
    "acts": _grid(
        ["Accuracy (%)", "Weighted F1"],
        [
            ("Best supervised", 84.0, 79.0),
            ("ChatGPT, 1-shot", 67.0, 65.0),
            ("ChatGPT, 1-shot with definitions", 71.0, 70.0),
            ("ChatGPT, 3-shot", 73.0, 71.0),
        ],
        f"{_LABEL_NOTE} They are whole percentages.",
    ),
    "strategies": _grid(
        ["Accuracy (%)"], [row[:2] for row in _SUPPORT_ROWS if row[1]], _SUPPORT_NOTE
    ),
}

_ROBOT_NOTE = (
    "Chen et al. 2025, from their repository's README. Their models saw video, had other prompts, "
    "and were not scored on empty answers."
)
_ROBOT_PROSE = ["BLEU-1", "BLEU-4", "ROUGE-L", "CIDEr", "SPICE", "BERTScore"]
_ROBOT_PROSE_NOTE = (
    f"{_ROBOT_NOTE} The code behind their BLEU, ROUGE-L, CIDEr and SPICE is not known. Their "
    "BERTScore is with bert-base-uncased, and is shown times 100."
)
_ROBOT = {
    "understanding": _grid(
        _ROBOT_PROSE,
        [
            ("GPT-4o", 19.1, 5.3, 23.7, 8.8, 14.8, 62.2),
            ("GPT-4-turbo", 14.1, 3.1, 20.4, 1.6, 10.1, 61.2),
            ("GPT-4-vision", 15.2, 3.3, 21.4, 3.1, 12.1, 61.5),
            ("LLaVA", 13.7, 2.7, 15.6, 7.2, 8.9, 57.6),
        ],
        _ROBOT_PROSE_NOTE,
    ),
    "planning": _grid(
        _ROBOT_PROSE,
        [
            ("GPT-4o", 30.8, 12.0, 26.1, 25.9, 16.7, 64.1),
            ("GPT-4-turbo", 25.7, 6.9, 23.5, 14.9, 14.5, 62.1),
            ("GPT-4-vision", 25.9, 6.4, 23.4, 15.5, 11.8, 62.5),
            ("LLaVA", 13.1, 2.6, 17.3, 3.7, 8.4, 56.8),
        ],
        _ROBOT_PROSE_NOTE,
    ),
    "actions": _grid(
        ["Overlap", "LCS", "TF-IDF", "Legality"],
        [
            ("GPT-4o", 27.60, 25.17, 21.03, 9.97),
            ("GPT-4-turbo", 32.14, 28.92, 24.76, None),
            ("GPT-4-vision", 35.20, 29.58, 27.69, None),
            ("LLaVA", 17.19, 15.21, 12.09, 9.46),
        ],
        _ROBOT_NOTE,
    ),
}
_DIMENSIONS = [
    *("Association", "Coherence", "Emotional communication", "Individual understanding"),
    *("Emotion regulation", "Helpfulness", "Adaptability", "Legality"),
]


def _robot_judged(gpt: tuple[float, ...], llava: tuple[float, ...]) -> Grid:
    return _grid(
        [*_DIMENSIONS[: len(gpt) - 1], "Overall"],
        [("GPT-4o", *gpt), ("LLaVA", *llava)],
        f"{_ROBOT_NOTE} Their judge, gpt-4-turbo, had other prompts, and its zeros were dropped.",
    )


_ROBOT_JUDGED = {
    "understanding": _robot_judged((8.21, 8.57, 7.46, 6.91, 7.79), (7.25, 7.96, 6.56, 6.64, 7.10)),
    "planning": _robot_judged(
        (4.77, 5.51, 5.16, 4.63, 7.09, 5.76, 4.50, 5.35),
        (4.10, 4.58, 4.04, 3.92, 4.96, 4.95, 3.49, 4.29),
    ),
    "actions": _robot_judged(
        (7.00, 7.41, 6.69, 5.69, 8.43, 8.08, 6.19, 9.97, 7.43),
        (6.10, 7.09, 6.36, 5.39, 7.91, 7.35, 5.31, 9.46, 6.87),
    ),
}


def published_figures(signature: Mapping[str, Any]) -> Grid | None:
    if signature.get("split") != "test" or signature.get("mutators"):
        return None
    if signature.get("language") not in (None, "en"):
        return None
    task = signature.get("task")
    if task == "empathetic_dialogues" and "protocol" in signature:
        return _MIME if signature["protocol"] == "moel" else _ED_PAPER
    if task == "empathy_situations" and signature.get("corpus") == "situations":
        return _SITUATIONS_CUT if signature.get("ed_cut") else _SITUATIONS
    if signature.get("kind") == "labels":
        return _LABEL_TASKS.get(str(signature.get("corpus")))
    if task == "empathy_robot":
        return _ROBOT.get(str(signature.get("stage")))
    if signature.get("judged_task") == "empathy_robot" and signature.get("design") == "likert":
        return _ROBOT_JUDGED.get(str(signature.get("stage")))
    return _SUPPORT if task == "empathy_esconv" else None
