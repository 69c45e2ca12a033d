"""Find, download and read EQ-Bench's items."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.location import DataLocation, first_file
from parlai_empathy.corpora.files.remote import FileSource, github_files, locate
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError

PUBLISHED_ITEMS = 171
TOP_RATING = 10

_FILE = "eq_bench_v2_questions_171.json"
SOURCE = FileSource(
    "eqbench",
    lambda folder, _split: first_file(folder, _FILE, f"data/{_FILE}"),
    _FILE,
    remote=github_files(
        "EQ-bench/EQ-Bench/d28c60c514fe6667dc5818114ed10088f91f09f3/data",
        test=(_FILE, "b4e9bf11df7e88bc12381efab18565f8b0ff0d4743fe8708c4482df91c4e617a"),
    ),
)

#: The parts of a stored prompt that ask for a critique and for revised ratings.
_REVISION = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r" Then critique[^.]*\.[^.]*\.",
        r"First pass scores:\n",
        r"Critique:.*(?=\n\[End of answer\])",
    )
]


@dataclass(frozen=True)
class Item:
    number: int
    #: As stored: it asks for first ratings, a critique and revised ratings.
    revising_prompt: str
    #: The reference rating of each emotion.
    ratings: Mapping[str, int]

    @property
    def plain_prompt(self) -> str:
        """The prompt without the revision, as has been the benchmark's default since v2.1."""
        prompt = self.revising_prompt
        for part in _REVISION:
            prompt = part.sub("", prompt, count=1)
        return f"{prompt}\n\nYour answer:"

    @property
    def opening(self) -> str:
        """The dialogue's first line, which follows the instruction. Several items share each."""
        return [line for line in self.revising_prompt.split("\n") if line.strip()][1]


def load(location: DataLocation) -> list[Item]:
    return read(locate(SOURCE, "test", location)[0])


def read(path: Path) -> list[Item]:
    content = read_json(path)
    if not isinstance(content, dict) or not content:
        raise EmpathyError(f"{path}: expected an object with an item under each number")
    items = [_item(key, fields, f"{path}, item {key[:20]}") for key, fields in content.items()]
    if len({item.number for item in items}) < len(items):
        raise EmpathyError(f"{path}: two items have the same number")
    return sorted(items, key=lambda item: item.number)


def _item(key: str, fields: Any, place: str) -> Item:
    if (number := as_whole_number(key)) is None or not isinstance(fields, dict):
        raise EmpathyError(f"{place}: expected an object under a whole number")
    prompt = fields.get("prompt")
    if not isinstance(prompt, str) or not all(part.search(prompt) for part in _REVISION):
        raise EmpathyError(f"{place}: its prompt is missing, or is not one of EQ-Bench v2")
    # `reference_answer` is for the scoring of version 1.
    reference = fields.get("reference_answer_fullscale")
    if not isinstance(reference, dict):
        raise EmpathyError(f"{place}: no reference_answer_fullscale, as EQ-Bench v2 has")
    ratings = {}
    for name in ("emotion1", "emotion2", "emotion3", "emotion4"):
        emotion, rating = reference.get(name), as_whole_number(str(reference.get(f"{name}_score")))
        if not isinstance(emotion, str) or not emotion.isalpha() or emotion in ratings:
            raise EmpathyError(f"{place}: {name} must be one word, and another than the others")
        if rating is None or rating > TOP_RATING:
            raise EmpathyError(f"{place}: {name}_score is no whole number from 0 to {TOP_RATING}")
        ratings[emotion] = rating
    return Item(number, prompt.strip(), ratings)
