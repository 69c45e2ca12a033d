"""Dialogues with a speaker and a label on each turn, and what their readers share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.cells import as_whole_number, folded
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError, counted

# Older copies of MELD hold cp1252's punctuation as control characters: U+0092 for an apostrophe.
_CP1252 = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
# How a spreadsheet saves a text with quote marks. The original files never double them.
_REQUOTED = re.compile(r'"[^"]*(?:""[^"]*)+"')
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: str
    text: str
    #: None for a turn that is only context.
    label: str | None

    @property
    def line(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


@dataclass(frozen=True, slots=True)
class Dialogue:
    id: str
    turns: tuple[Turn, ...]


def make_turn(speaker: str, text: str, label: str | None) -> Turn:
    return Turn(one_line(speaker.translate(_CP1252)), one_line(text.translate(_CP1252)), label)


def spellings(labels: Sequence[str], **others: str) -> dict[str, str]:
    """Each way to write a label, in lower case, and the label."""
    return {**{label.lower(): label for label in labels}, **others}


def checked_label(found: object, known: Mapping[str, str], place: str) -> str:
    if label := known.get(folded(one_line(str(found)))):
        return label
    labels = ", ".join(dict.fromkeys(known.values()))
    raise EmpathyError(f"{place}: the label {str(found)[:40]!r} is not one of {labels}")


def whole_number(found: str, column: str, place: str) -> int:
    if (number := as_whole_number(found)) is None:
        raise EmpathyError(f"{place}: {column} is {found[:40]!r}, not a whole number")
    return number


def add_turn(turns: dict[int, Turn], number: int, turn: Turn, place: str) -> None:
    if turns.setdefault(number, turn) is not turn:
        raise EmpathyError(f"{place}: its dialogue already has an utterance {number}")


def in_order(turns: Mapping[int, Turn]) -> tuple[Turn, ...]:
    return tuple(turns[number] for number in sorted(turns))


def read_tabbed(path: Path, known: Mapping[str, str]) -> list[tuple[Turn, ...]]:
    """CoMPM's format: speaker, text and label between tabs, and a blank line between dialogues."""
    dialogues: list[list[Turn]] = [[]]
    for number, line in read_lines(path):
        if not line.strip():
            dialogues.append([])
            continue
        fields = line.rstrip().split("\t")
        if len(fields) != 3:
            raise EmpathyError(
                f"{path}, line {number}: expected speaker, text and label with tabs between; "
                f"found {counted(len(fields), 'field')}"
            )
        if all(map(_QUOTED.fullmatch, fields)):
            fields = list(map(_unquoted, fields))
        elif _REQUOTED.fullmatch(fields[1]):
            fields[1] = _unquoted(fields[1])
        label = checked_label(fields[2], known, f"{path}, line {number}")
        dialogues[-1].append(make_turn(fields[0], fields[1], label))
    return [tuple(turns) for turns in dialogues if turns]


def _unquoted(field: str) -> str:
    return field[1:-1].replace('""', '"')
