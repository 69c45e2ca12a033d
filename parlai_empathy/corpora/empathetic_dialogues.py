"""EmpatheticDialogues (Rashkin et al. 2019), and any other table in its format."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from parlai_empathy.corpora.cells import as_whole_number, identifier, keyword
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.download import Archive
from parlai_empathy.corpora.location import Source, first_file
from parlai_empathy.corpora.merged_rows import mended
from parlai_empathy.corpora.tables import Row, read_table
from parlai_empathy.errors import EmpathyError

EMOTIONS = (
    *("afraid", "angry", "annoyed", "anticipating", "anxious", "apprehensive", "ashamed"),
    *("caring", "confident", "content", "devastated", "disappointed", "disgusted", "embarrassed"),
    *("excited", "faithful", "furious", "grateful", "guilty", "hopeful", "impressed", "jealous"),
    *("joyful", "lonely", "nostalgic", "prepared", "proud", "sad", "sentimental", "surprised"),
    *("terrified", "trusting"),
)

_COLUMNS = ("conv_id", "utterance_idx", "utterance")


def _find(folder: Path, split: str) -> list[Path]:
    names = (split, "validation") if split == "valid" else (split,)
    layouts = (
        *("{}", "empatheticdialogues/{}"),
        # The names that Hugging Face and its users give an export.
        *("empathetic*dialogues[-_]{}", "**/{}-[0-9]*-of-[0-9]*", "**/{}/[0-9][0-9][0-9][0-9]"),
    )
    patterns = [
        layout.format(name) + suffix
        for group in (layouts[:2], layouts[2:])
        for suffix in (".csv", ".jsonl", ".parquet", ".tsv", ".json")
        for layout in group
        for name in names
    ]
    if len(found := first_file(folder, *patterns)) > 1:
        raise EmpathyError(f"{found[0]}: one of {len(found)} files for {split}; join them into one")
    return found


SOURCE = Source(
    folder="empatheticdialogues",
    find=_find,
    expected="{split}.csv (from empatheticdialogues.tar.gz)",
    archive=Archive(
        urls=(
            "https://dl.fbaipublicfiles.com/parlai/empatheticdialogues/empatheticdialogues.tar.gz",
            "http://parl.ai/downloads/empatheticdialogues/empatheticdialogues.tar.gz",
        ),
        sha256="56f234d77b7dd1f005fd365bb17769cfe346c3c84295b69bc069c8ccb83be03d",
    ),
)


def read(path: Path) -> list[Conversation]:
    """Outer whitespace is kept, as ParlAI's own teacher keeps it."""
    conversations: dict[str, Conversation] = {}
    rows = mended(path, read_table(path, _COLUMNS, ed_style=True))
    for conv_id, group in groupby(rows, key=lambda row: _conv_id(path, row)):
        turns = list(group)
        if not conv_id or conv_id in conversations:
            cause = f"the rows of {conv_id} are not together" if conv_id else "conv_id is empty"
            raise EmpathyError(f"{path}, line {turns[0].line}: {cause}")
        conversations[conv_id] = _conversation(path, conv_id, turns)
    if not conversations:
        raise EmpathyError(f"{path}: holds no rows")
    return list(conversations.values())


def _conv_id(path: Path, row: Row) -> str:
    return identifier(row.cells["conv_id"], f"{path}, line {row.line}")


def _conversation(path: Path, conv_id: str, rows: Sequence[Row]) -> Conversation:
    utterances, candidates = [], {}
    for turn, row in enumerate(rows, start=1):
        if (found := row.cells["utterance_idx"].strip()) != str(turn) and (
            as_whole_number(found) != turn
        ):
            raise EmpathyError(
                f"{path}, line {row.line}: utterance_idx is {found!r}, "
                f"but this is turn {turn} of {conv_id}"
            )
        # One plain comma makes room for itself by pushing the empty `tags` into the ninth field.
        if row.unnamed == "" and (selfeval := row.cells.get("selfeval")) and "|" not in selfeval:
            raise EmpathyError(
                f"{path}, line {row.line}: 9 fields, and text in selfeval; write a comma as _comma_"
            )
        utterances.append(_unescape(row.cells["utterance"]))
        if listed := (row.unnamed or row.cells.get("candidates", "")).strip():
            candidates[turn] = tuple(
                _unescape(candidate).replace("_pipe_", "|").strip()
                for candidate in listed.split("|")
            )
            if utterances[-1].strip() not in candidates[turn]:
                raise EmpathyError(
                    f"{path}, line {row.line}: the field after the last column is not a list of "
                    "candidates with the reply in it; is the file cut off, or a comma not _comma_?"
                )
    return Conversation(
        id=conv_id,
        utterances=tuple(utterances),
        emotion=keyword(rows[0].cells.get("context", ""), EMOTIONS),
        situation=_unescape(rows[0].cells.get("prompt", "")),
        candidates=candidates,
    )


def _unescape(field: str) -> str:
    return field.replace("_comma_", ",").replace("\n", " ")
