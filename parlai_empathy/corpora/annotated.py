"""Dialogues with a speaker and a label on each turn, and what their readers share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.textfiles import read_lines
from parlai_empathy.errors import EmpathyError

# Older copies of MELD hold cp1252's punctuation as control characters: U+0092 for an apostrophe.
_CP1252 = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
# How a spreadsheet saves a text with quote marks. The original files never double them.
_REQUOTED = re.compile(r'"[^"]*(?:""[^"]*)+"')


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
    if label := known.get(one_line(str(found)).lower()):
        return label
    labels = ", ".join(dict.fromkeys(known.values()))
    raise EmpathyError(f"{place}: the label {str(found)[:40]!r} is not one of {labels}")


def whole_number(found: str, column: str, place: str) -> int:
    # pandas writes 2.0 for 2 once a column has had a gap.
    digits = found.strip().removesuffix(".0")
    if not digits.isdecimal() or len(digits) > 18:
        raise EmpathyError(f"{place}: {column} is {found[:40]!r}, not a whole number")
    return int(digits)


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
                f"found {len(fields)} fields"
            )
        label = checked_label(fields[2], known, f"{path}, line {number}")
        text = fields[1][1:-1].replace('""', '"') if _REQUOTED.fullmatch(fields[1]) else fields[1]
        dialogues[-1].append(make_turn(fields[0], text, label))
    return [tuple(turns) for turns in dialogues if turns]
