"""Write collected conversations as ED's three files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Row

from parlai_empathy.corpora.conversation import SPLITS
from parlai_empathy.corpora.files.spreadsheets import FORMULA_SIGNS, OTHER_SEPARATORS
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import write_text
from parlai_empathy.ratings.study import collection
from parlai_empathy.ratings.study.store import Study, check_study_outputs

_HEADER = "conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags\n"
#: Where a cell could start with a formula that calls a function, as =HYPERLINK(...), or another
#: program, as =cmd|...!A1. No other formula can do harm.
_CALL = rf"[{FORMULA_SIGNS}].*(?:\w\(|\|.*!)|=.*\w\s+\("
_CALL_AHEAD = re.compile(rf'(?:^|(?<=[{OTHER_SEPARATORS}]))(?=["\s]*(?:{_CALL}))')


def export_conversations(study: Study, folder: Path) -> list[str]:
    """Gives the lines to tell the user: what was written, and what was left out."""
    if study.design.kind != "collection":
        raise EmpathyError(f"{study.folder}: only a collection study has conversations")
    paths = {split: folder / f"{split}.csv" for split in SPLITS}
    check_study_outputs(study.folder, list(paths.values()))
    dialogues = collection.dialogues(study)
    kept = [dialogue for dialogue in dialogues if dialogue["counts"]]
    flagged = sum(dialogue["state"] == "done" for dialogue in dialogues) - len(kept)
    # A pair that is parted in its first chat never begins the second.
    unfinished = len({collection.pairing_of(d) for d in dialogues if d["state"] != "done"})
    said = [f"Left out: {unfinished} unfinished, {flagged} with a flagged person"]
    if not kept:
        raise EmpathyError(f"{study.folder}: no conversation to export. {said[0]}")
    for split, chosen in _split(study, kept).items():
        path = paths[split]
        write_text(path, _HEADER + "".join(line for d in chosen for line in _lines(study, d)))
        said.append(f"{path}: {counted(len(chosen), 'conversation')}")
    texts = [text for d in kept for text in (d["text"], *(row["text"] for row in _said(study, d)))]
    if guarded := sum(bool(_CALL_AHEAD.search(text)) for text in texts):
        said.append(f"Texts that a spreadsheet would run, and so gained an apostrophe: {guarded}")
    return said


def _split(study: Study, dialogues: list[Row]) -> dict[str, list[Row]]:
    """80/10/10 by situation. Two that differ only in case or punctuation are one."""
    by_situation = defaultdict(list)
    for dialogue in dialogues:
        by_situation[" ".join(re.findall(r"\w+", dialogue["text"].casefold()))].append(dialogue)
    groups = list(by_situation.values())
    study.design.random("split").shuffle(groups)
    fewest = 1 if len(groups) >= 3 else 0  # Three are enough to leave no split empty.
    tenth = max(round(len(groups) / 10), fewest)
    parts = groups[2 * tenth :], groups[:tenth], groups[tenth : 2 * tenth]
    return {
        split: sorted((d for group in part for d in group), key=lambda d: d["id"])
        for split, part in zip(SPLITS, parts, strict=True)
    }


def _said(study: Study, dialogue: Row) -> list[Row]:
    query = "SELECT * FROM utterances WHERE dialogue = ? ORDER BY position"
    return study.rows(query, dialogue["id"])


def _lines(study: Study, dialogue: Row) -> Iterator[str]:
    answers = (dialogue["speaker_answers"], dialogue["listener_answers"])
    selfeval = "_".join("|".join(json.loads(given or "{}").values()) for given in answers)
    for row in _said(study, dialogue):
        fields = (
            *(f"{study.design.id}_conv:{dialogue['id']}", row["position"] + 1, dialogue["emotion"]),
            *(dialogue["text"], row["rater"], row["text"], selfeval, ""),
        )
        yield ",".join(_field(str(field)) for field in fields) + "\n"


def _field(text: str) -> str:
    """Keep the text as it was typed, unless a spreadsheet would run it. ED has no quoting."""
    return _CALL_AHEAD.sub("'", text).replace(",", "_comma_")
