"""RECCON's DailyDialog part (Poria et al. 2021): which turns caused each emotion."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora import annotated, dailydialog
from parlai_empathy.corpora.annotated import Turn
from parlai_empathy.corpora.files.location import first_file
from parlai_empathy.corpora.files.remote import FileSource, github_files
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError

_EVIDENCE = "expanded emotion cause evidence"
_LATENT_CAUSE = "b"
_KNOWN = annotated.spellings(
    dailydialog.EMOTIONS,
    happy="happiness",
    happines="happiness",
    excited="happiness",
    sad="sadness",
    angry="anger",
    surprised="surprise",
)

SOURCE = FileSource(
    folder="reccon",
    find=lambda folder, split: first_file(folder, f"**/dailydialog_{split}.json")[:1],
    expected="dailydialog_{split}.json (from RECCON's data/original_annotation)",
    remote=github_files(
        "declare-lab/RECCON/579ea8a726f6705f7a3a02f7535b8f5595ec35aa/data/original_annotation",
        train=(
            "dailydialog_train.json",
            "b05bdc8363a57ecb6f8e7ab5f9e0eba227f0fe24cb9eb70d9e78f96e4a45457a",
        ),
        valid=(
            "dailydialog_valid.json",
            "e2fdbec102c2463ee86ccc2088d50fdcfe2eba5c6129bf6071476908bf453b1e",
        ),
        test=(
            "dailydialog_test.json",
            "0356f0bd2eb8097ff983ff23d9cab5dced525406f3e633d4b24f925f4507c800",
        ),
    ),
)


@dataclass(frozen=True)
class CausedDialogue:
    id: str
    #: Each one's label is its emotion.
    turns: tuple[Turn, ...]
    #: For each turn that is not neutral, the turns that caused its emotion. All count from 1.
    causes: Mapping[int, frozenset[int]]


def read(path: Path) -> list[CausedDialogue]:
    place, dialogues = str(path), []
    try:
        for name, [utterances] in read_json(path).items():
            place = f"{path}, dialogue {name}"
            dialogues.append(_dialogue(name, utterances, place))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise EmpathyError(
            f'{place}: expected {{id: [[utterances]]}}, each with "turn", "speaker", "utterance", '
            f'"emotion" and, unless neutral, "{_EVIDENCE}"'
        ) from error
    return dialogues


def _dialogue(name: str, utterances: list[dict[str, Any]], place: str) -> CausedDialogue:
    turns, causes = [], {}
    for number, utterance in enumerate(utterances, start=1):
        if annotated.whole_number(str(utterance["turn"]), "turn", place) != number:
            raise EmpathyError(f"{place}: utterance {number} has turn {utterance['turn']!r}")
        emotion = annotated.checked_label(utterance["emotion"], _KNOWN, f"{place}, turn {number}")
        text = dailydialog.detokenise(utterance["utterance"])
        turns.append(annotated.make_turn(utterance["speaker"], text, emotion))
        if emotion != "neutral":
            causes[number] = frozenset(
                annotated.whole_number(str(cause), "a cause", f"{place}, turn {number}")
                for cause in utterance[_EVIDENCE]
                if cause != _LATENT_CAUSE
            )
    return CausedDialogue(name, tuple(turns), causes)
