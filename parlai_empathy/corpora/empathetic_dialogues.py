"""EmpatheticDialogues (Rashkin et al. 2019), and any other table in its format."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from parlai_empathy.corpora.candidates import ListedTurn, check_lists
from parlai_empathy.corpora.conversation import Conversation, id_order
from parlai_empathy.corpora.files.cells import as_whole_number, identifier, keyword
from parlai_empathy.corpora.files.download import Archive
from parlai_empathy.corpora.files.location import Source, first_file
from parlai_empathy.corpora.files.merged_rows import mended
from parlai_empathy.corpora.files.tables import Row, read_table
from parlai_empathy.errors import EmpathyError

EMOTIONS = (
    *("afraid", "angry", "annoyed", "anticipating", "anxious", "apprehensive", "ashamed"),
    *("caring", "confident", "content", "devastated", "disappointed", "disgusted", "embarrassed"),
    *("excited", "faithful", "furious", "grateful", "guilty", "hopeful", "impressed", "jealous"),
    *("joyful", "lonely", "nostalgic", "prepared", "proud", "sad", "sentimental", "surprised"),
    *("terrified", "trusting"),
)

_COLUMNS = ("conv_id", "utterance_idx", "utterance")

_log = logging.getLogger(__name__)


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
        for suffix in (".csv", ".jsonl", ".parquet", ".tsv", ".json", ".xlsx")
        for layout in group
        for name in names
    ]
    if len(files := first_file(folder, *patterns)) > 1:
        raise EmpathyError(f"{files[0]}: one of {len(files)} files for {split}; join them into one")
    return files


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
    """Rows may come in any order. Outer whitespace is kept, as ParlAI's own teacher keeps it."""
    rows = mended(path, read_table(path, _COLUMNS, ed_style=True))
    if not rows:
        raise EmpathyError(f"{path}: holds no rows")
    listed = [turn for row in rows if (turn := _listed_turn(path, row)).candidates]
    check_lists(path, listed, rows[-1].line, ", or a comma not _comma_")
    by_id: dict[str, list[Row]] = {}
    for row in rows:
        if not (conv_id := identifier(row.cells["conv_id"], f"{path}, line {row.line}")):
            raise EmpathyError(f"{path}, line {row.line}: conv_id is empty")
        by_id.setdefault(conv_id, []).append(row)
    turns = {conv_id: list(_in_turn_order(path, conv_id, by_id[conv_id])) for conv_id in by_id}
    conversations = [_conversation(conv_id, group) for conv_id, group in turns.items()]
    # A list of replies without ids follows the file, so the file's order stands if it has one.
    if [row for group in turns.values() for row in group] != rows:
        _log.warning(
            f"{path}: its rows are out of order, so conversations are read in the order of their "
            "ids. Replies that have no ids must follow that order."
        )
        conversations.sort(key=id_order)
    return conversations


def _in_turn_order(path: Path, conv_id: str, rows: Sequence[Row]) -> Iterator[Row]:
    numbered = sorted(((_turn_number(path, row), row) for row in rows), key=lambda pair: pair[0])
    for turn, (number, row) in enumerate(numbered, start=1):
        if number != turn:
            cause = f"has no turn {turn}" if number > turn else f"has turn {number} twice"
            raise EmpathyError(
                f"{path}, line {row.line}: utterance_idx is '{number}', but {conv_id} {cause}"
            )
        yield row


def _turn_number(path: Path, row: Row) -> int:
    cell = row.cells["utterance_idx"].strip()
    if not (number := as_whole_number(cell)):
        raise EmpathyError(
            f"{path}, line {row.line}: utterance_idx is {cell!r}, but turns count 1, 2, 3"
        )
    return number


def _listed_turn(path: Path, row: Row) -> ListedTurn:
    # One plain comma makes room for itself by pushing the empty `tags` into the ninth field.
    if row.unnamed == "" and (selfeval := row.cells.get("selfeval")) and "|" not in selfeval:
        raise EmpathyError(
            f"{path}, line {row.line}: 9 fields, and text in selfeval; write a comma as _comma_"
        )
    return ListedTurn(row.line, _unescape(row.cells["utterance"]).strip(), _candidates(row))


def _candidates(row: Row) -> tuple[str, ...]:
    if isinstance(texts := row.values.get("candidates"), list):
        return tuple(_unescape(str(text)).strip() for text in texts)
    field = (row.unnamed or row.cells.get("candidates", "")).strip()
    texts = _unescape(field).split("|") if field else []
    return tuple(text.replace("_pipe_", "|").strip() for text in texts)


def _conversation(conv_id: str, rows: Sequence[Row]) -> Conversation:
    lists = {turn: _candidates(row) for turn, row in enumerate(rows, start=1)}
    return Conversation(
        id=conv_id,
        utterances=tuple(_unescape(row.cells["utterance"]) for row in rows),
        emotion=keyword(rows[0].cells.get("context", ""), EMOTIONS),
        situation=_unescape(rows[0].cells.get("prompt", "")),
        candidates={turn: texts for turn, texts in lists.items() if texts},
    )


def _unescape(field: str) -> str:
    return field.replace("_comma_", ",").replace("\n", " ")
