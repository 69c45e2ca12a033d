"""ESConv (Liu et al. 2021): the official ESConv.json, or its split into three JSON-lines files."""

import logging
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora import annotated
from parlai_empathy.corpora.conversation import SPLITS, Conversation, one_line
from parlai_empathy.corpora.files.cells import folded
from parlai_empathy.corpora.files.location import first_file
from parlai_empathy.corpora.files.remote import FileSource, github_files
from parlai_empathy.corpora.files.textfiles import plain_suffix, read_json, read_json_lines
from parlai_empathy.errors import EmpathyError

STRATEGIES = (
    *("Question", "Restatement or Paraphrasing", "Reflection of feelings", "Self-disclosure"),
    *("Affirmation and Reassurance", "Providing Suggestions", "Information", "Others"),
)

#: Names that only FailedESConv.json has, each with the strategy that we take it for.
_RENAMED = {
    "restatement": "Restatement or Paraphrasing",
    "approval and reassurance": "Affirmation and Reassurance",
    "direct guidance": "Providing Suggestions",
}
_KNOWN = annotated.spellings(STRATEGIES, questions="Question", other="Others") | _RENAMED
_IS_SUPPORTER = {
    **dict.fromkeys(("sys", "supporter", "listener"), True),
    **dict.fromkeys(("usr", "seeker", "speaker"), False),
}
_log = logging.getLogger(__name__)


def _find(folder: Path, split: str) -> list[Path]:
    # The failed conversations must not stand in for a split that is missing beside the others.
    has_splits = first_file(folder, *(f"{name}.txt" for name in SPLITS))
    failed = [] if has_splits else first_file(folder, "**/FailedESConv.json")
    return (first_file(folder, f"{split}.txt", "**/ESConv.json") or failed)[:1]


SOURCE = FileSource(
    folder="esconv",
    find=_find,
    expected="ESConv.json (from thu-coai/Emotional-Support-Conversation) or {split}.txt",
    # The official file has no checksum. These are its official 70/15/15 split.
    remote=github_files(
        "yulinlp/T5-PEFT/be2ffc3fc712312221043fc1bd5e70992a06b13f/dataset/esconv",
        train=("train.txt", "e545e49c49b5d47636f15702d9acd1f1d0b25a18e8a2d7528ca53a5d341242f8"),
        valid=("valid.txt", "d3650e8e75e76b7eb63c1ef6e29b175eb5a3f8a78c3f654cab6c5d0d3f2ea6c8"),
        test=("test.txt", "fd62a8b3dd9705d8442217fa7f486129ed407f9bf577ca9e710e4a7780f44081"),
    ),
)


@dataclass(frozen=True, slots=True)
class SupportConversation(Conversation):
    """Messages in a row from one person stay apart: each has a strategy of its own."""

    #: One for each utterance; None for the help seeker's.
    strategies: tuple[str | None, ...] = ()

    def speaker(self, turn: int) -> str:
        return "Supporter" if self.strategies[turn - 1] else "Seeker"


def read(path: Path, split: str) -> list[SupportConversation]:
    if plain_suffix(path) == ".json":
        records = _official_split(path, split)
    else:
        records = [(f"{path}, line {number}", record) for number, record in read_json_lines(path)]
    if not records:
        raise EmpathyError(f"{path}: holds no conversation for {split}")
    names = Counter[str]()
    conversations = [
        _conversation(f"esconv:{split}:{number}", record, place, names)
        for number, (place, record) in enumerate(records, start=1)
    ]
    if renamed := [f"{n!r} as {_RENAMED[n]!r} ({names[n]:,})" for n in _RENAMED if names[n]]:
        _log.warning(f"{path}: read strategies that ESConv does not have: {', '.join(renamed)}")
    return conversations


def _official_split(path: Path, split: str) -> list[tuple[str, Any]]:
    """The rule of the authors' codes_zcj/_reformat/process.py."""
    if not isinstance(content := read_json(path), list):
        raise EmpathyError(f"{path}: expected a list of conversations")
    records = [(f"{path}, conversation {n}", record) for n, record in enumerate(content, start=1)]
    random.Random(13).shuffle(records)
    size = int(0.15 * len(records))
    parts = {"valid": slice(size), "test": slice(size, 2 * size), "train": slice(2 * size, None)}
    return records[parts[split]]


def _conversation(
    conv_id: str, record: Any, place: str, names: Counter[str]
) -> SupportConversation:
    """Read one record, and count in `names` how it spells its strategies."""
    utterances, strategies = [], []
    try:
        for turn in record["dialog"]:
            utterances.append(one_line(turn["text"] if "text" in turn else turn["content"]))
            strategy = None
            if _IS_SUPPORTER[turn["speaker"].strip().lower()]:
                name = turn.get("annotation", turn)["strategy"].strip(" []")
                strategy = annotated.checked_label(name, _KNOWN, place)
                names[folded(name)] += 1
            strategies.append(strategy)
    except (KeyError, TypeError, AttributeError) as error:
        raise EmpathyError(
            f'{place}: expected "dialog", a list of turns with a text, a speaker (seeker or '
            "supporter) and the supporter's strategy"
        ) from error
    return SupportConversation(
        id=conv_id,
        utterances=tuple(utterances),
        emotion=str(record.get("emotion_type") or ""),
        situation=one_line(str(record.get("situation") or "")),
        # An opening greeting answers nothing, and the authors' code leaves it out too.
        marked_turns=tuple(t for t, used in enumerate(strategies, start=1) if used and t > 1),
        strategies=tuple(strategies),
    )
