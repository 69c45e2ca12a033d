"""The figures that the benchmark's authors published for each stage."""

from parlai_empathy.core.display import Grid
from parlai_empathy.tasks.published import published_table

_NOTE = (
    "Chen et al. 2025, from their repository's README. Their models saw video, had other prompts, "
    "and were not scored on empty answers."
)
_PROSE = ["BLEU-1", "BLEU-4", "ROUGE-L", "CIDEr", "SPICE", "BERTScore"]
_PROSE_NOTE = (
    f"{_NOTE} The code behind their BLEU, ROUGE-L, CIDEr and SPICE is not known. Their "
    "BERTScore is with bert-base-uncased, and is shown times 100."
)
BY_STAGE = {
    "understanding": published_table(
        _PROSE,
        [
            ("GPT-4o", 19.1, 5.3, 23.7, 8.8, 14.8, 62.2),
            ("GPT-4-turbo", 14.1, 3.1, 20.4, 1.6, 10.1, 61.2),
            ("GPT-4-vision", 15.2, 3.3, 21.4, 3.1, 12.1, 61.5),
            ("LLaVA", 13.7, 2.7, 15.6, 7.2, 8.9, 57.6),
        ],
        _PROSE_NOTE,
    ),
    "planning": published_table(
        _PROSE,
        [
            ("GPT-4o", 30.8, 12.0, 26.1, 25.9, 16.7, 64.1),
            ("GPT-4-turbo", 25.7, 6.9, 23.5, 14.9, 14.5, 62.1),
            ("GPT-4-vision", 25.9, 6.4, 23.4, 15.5, 11.8, 62.5),
            ("LLaVA", 13.1, 2.6, 17.3, 3.7, 8.4, 56.8),
        ],
        _PROSE_NOTE,
    ),
    "actions": published_table(
        ["Overlap", "LCS", "TF-IDF", "Legality"],
        [
            ("GPT-4o", 27.60, 25.17, 21.03, 9.97),
            ("GPT-4-turbo", 32.14, 28.92, 24.76, None),
            ("GPT-4-vision", 35.20, 29.58, 27.69, None),
            ("LLaVA", 17.19, 15.21, 12.09, 9.46),
        ],
        _NOTE,
    ),
}
_DIMENSIONS = [
    *("Association", "Coherence", "Emotional communication", "Individual understanding"),
    *("Emotion regulation", "Helpfulness", "Adaptability", "Legality"),
]


def _judged(gpt: tuple[float, ...], llava: tuple[float, ...]) -> Grid:
    return published_table(
        [*_DIMENSIONS[: len(gpt) - 1], "Overall"],
        [("GPT-4o", *gpt), ("LLaVA", *llava)],
        f"{_NOTE} Their judge, gpt-4-turbo, had other prompts, and its zeros were dropped.",
    )


#: From their LLM judge, on a scale from 1 to 10.
JUDGED_BY_STAGE = {
    "understanding": _judged((8.21, 8.57, 7.46, 6.91, 7.79), (7.25, 7.96, 6.56, 6.64, 7.10)),
    "planning": _judged(
        (4.77, 5.51, 5.16, 4.63, 7.09, 5.76, 4.50, 5.35),
        (4.10, 4.58, 4.04, 3.92, 4.96, 4.95, 3.49, 4.29),
    ),
    "actions": _judged(
        (7.00, 7.41, 6.69, 5.69, 8.43, 8.08, 6.19, 9.97, 7.43),
        (6.10, 7.09, 6.36, 5.39, 7.91, 7.35, 5.31, 9.46, 6.87),
    ),
}
