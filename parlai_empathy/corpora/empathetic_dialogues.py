"""EmpatheticDialogues (Rashkin et al. 2019), and any other table in its format."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.download import Archive
from parlai_empathy.corpora.location import Source, first_file
from parlai_empathy.corpora.tables import Row, read_table
from parlai_empathy.errors import EmpathyError

_COLUMNS = ("conv_id", "utterance_idx", "utterance")


def _find(folder: Path, split: str) -> list[Path]:
    names = (split, "validation") if split == "valid" else (split,)
    return first_file(
        folder,
        *(
            f"{subfolder}{name}{suffix}"
            for suffix in (".csv", ".jsonl", ".parquet")
            for subfolder in ("", "empatheticdialogues/")
            for name in names
        ),
    )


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
    rows = read_table(path, _COLUMNS, ed_style=True)
    for conv_id, group in groupby(rows, key=lambda row: row.cells["conv_id"].strip()):
        turns = list(group)
        if not conv_id or conv_id in conversations:
            cause = f"the rows of {conv_id} are not together" if conv_id else "conv_id is empty"
            raise EmpathyError(f"{path}, line {turns[0].line}: {cause}")
        conversations[conv_id] = _conversation(path, conv_id, turns)
    if not conversations:
        raise EmpathyError(f"{path}: holds no rows")
    return list(conversations.values())


def _conversation(path: Path, conv_id: str, rows: Sequence[Row]) -> Conversation:
    utterances, candidates = [], {}
    for turn, row in enumerate(rows, start=1):
        # pandas writes 2.0 for 2 once a column has had a gap.
        if (found := row.cells["utterance_idx"].strip()).removesuffix(".0") != str(turn):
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
        emotion=rows[0].cells.get("context", "").strip(),
        situation=_unescape(rows[0].cells.get("prompt", "")),
        candidates=candidates,
    )


def _unescape(field: str) -> str:
    return field.replace("_comma_", ",").replace("\n", " ")
