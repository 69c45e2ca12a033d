"""Find, download and read EmoBench's items."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.cells import identifier, keyword
from parlai_empathy.corpora.files.location import DataLocation, first_file
from parlai_empathy.corpora.files.remote import FileSource, github_files, locate
from parlai_empathy.corpora.files.tables import keyed_row
from parlai_empathy.corpora.files.textfiles import read_json_lines
from parlai_empathy.errors import EmpathyError

#: Emotional application, and emotional understanding.
PARTS = ("ea", "eu")
LANGUAGES = ("en", "zh")
LETTERS = "ABCDEFGH"
#: In each part and language.
PUBLISHED_ITEMS = 200
#: What an item of each part asks, in order. It is right only if all of it is.
TOPICS = {"ea": ("",), "eu": ("emotion", "cause")}

_FOLDER = "Sahandfer/EmoBench/3b4f84312541f8469e909965e1fff3691ef85c62/data"


def _source(name: str, sha256: str) -> FileSource:
    return FileSource(
        "emobench",
        lambda folder, _split: first_file(folder, name, f"data/{name}"),
        name,
        remote=github_files(_FOLDER, test=(name, sha256)),
    )


SOURCES = {
    "ea": _source("EA.jsonl", "344c84913ed4adc9f26261a03cc4ddbecceeef4fcb8f77ab0405f8a63e8a4628"),
    "eu": _source("EU.jsonl", "60140a7617779bdb496cd50dcebaf33037c39c65821ae300a6a24a72fd7c7037"),
}


@dataclass(frozen=True)
class Question:
    #: `action` or `response` in EA; `emotion` or `cause` in EU.
    topic: str
    choices: tuple[str, ...]
    #: The place of the right choice.
    right: int


@dataclass(frozen=True)
class Item:
    id: str
    scenario: str
    subject: str
    questions: tuple[Question, ...]


def load(part: str, language: str, location: DataLocation) -> list[Item]:
    return read(locate(SOURCES[part], "test", location)[0], part, language)


def read(path: Path, part: str, language: str) -> list[Item]:
    items: dict[str, Item] = {}
    for line, record in read_json_lines(path):
        fields, place = keyed_row(path, line, record).values, f"{path}, line {line}"
        if _one_of(fields, "language", LANGUAGES, place) != language:
            continue
        if not (item_id := identifier(fields.get("qid"), place)):
            raise EmpathyError(f"{place}: no qid")
        if item_id in items:
            raise EmpathyError(f"{place}: the qid {item_id!r:.20} is used twice in {language}")
        questions = tuple(_question(fields, topic, place) for topic in TOPICS[part])
        scenario, subject = (_text(fields, name, place) for name in ("scenario", "subject"))
        items[item_id] = Item(item_id, scenario, subject, questions)
    if not items:
        raise EmpathyError(f"{path}: has no item in {language}")
    return list(items.values())


def _question(fields: Mapping[str, Any], topic: str, place: str) -> Question:
    choices_name, label_name = (f"{topic}_{name}".lstrip("_") for name in ("choices", "label"))
    listed = fields.get(choices_name)
    is_list = isinstance(listed, list) and all(isinstance(x, str) and x.strip() for x in listed)
    choices = tuple(" ".join(choice.split()) for choice in listed or ()) if is_list else ()
    if not 2 <= len(set(choices)) == len(choices) <= len(LETTERS):
        raise EmpathyError(f"{place}: {choices_name} must list 2 to {len(LETTERS)} different texts")
    if (label := _text(fields, label_name, place)) not in choices:
        raise EmpathyError(f"{place}: {label_name} is none of the {choices_name}")
    topic = topic or _one_of(fields, "question_type", ("action", "response"), place)
    return Question(topic, choices, choices.index(label))


def _text(fields: Mapping[str, Any], name: str, place: str) -> str:
    text = fields.get(name)
    if not isinstance(text, str) or not text.strip():
        raise EmpathyError(f"{place}: {name} is missing, or is not text")
    return " ".join(text.split())


def _one_of(fields: Mapping[str, Any], name: str, known: tuple[str, ...], place: str) -> str:
    if (word := keyword(_text(fields, name, place), known)) not in known:
        raise EmpathyError(f"{place}: {name} is {word!r:.30}, not {' or '.join(known)}")
    return word
