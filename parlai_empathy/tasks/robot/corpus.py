"""Read EmpathyRobot (Chen et al. 2025): its test items, and training items kept apart from them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.conversation import SPLITS, one_line
from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation, Source, first_file
from parlai_empathy.corpora.files.published import PublishedFiles, without_download
from parlai_empathy.corpora.files.textfiles import parse_json, read_json, read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics import languages

CHARACTERS, SCRIPTS, ACTIONS = "character.json", "action_list.json", "robot_actions.txt"
#: The `origin` of an item that `empathy_scenarios` wrote, and the version of its `format`.
MODEL_WRITTEN, WRITTEN_FORMAT = "model-written", 1

SOURCE = Source(
    "empathyrobot",
    lambda folder, split: first_file(folder, "testset_100.json"),
    f"testset_100.json, with {CHARACTERS}, {SCRIPTS} and {ACTIONS}",
)

FILES = PublishedFiles(
    SOURCE.folder,
    without_download(["testset_100.json", CHARACTERS, SCRIPTS, ACTIONS]),
    licence="none stated; for research",
    citation="Chen et al., EmpathyAgent: Can Embodied Agents Conduct Empathetic Actions?, 2025",
)

_VALID_EVERY = 10
# The published test file lost the last byte of one dash.
_DAMAGED_DASH = b"\xe2\x80?"


@dataclass(frozen=True)
class Response:
    #: In action syntax, with the utterance.
    actions: str
    plan: str


@dataclass(frozen=True)
class RobotItem:
    #: Its position in the file, from 0: the authors' `data_idx`.
    id: str
    character: str
    #: It also names the video.
    script_id: str
    script: tuple[str, ...]
    #: The variant for this character and script.
    scenario_id: str
    scenario: str
    dialogue: str
    #: The preferred one first. There are none where the ranks prefer no single one.
    responses: tuple[Response, ...]
    is_model_written: bool = False


@dataclass(frozen=True)
class RobotSplit:
    name: str
    path: Path
    items: Sequence[RobotItem]
    #: The robot's legal actions.
    actions: tuple[str, ...]
    #: Items of a training file that were left out for being test items.
    test_items_dropped: int = 0

    @property
    def hash(self) -> str:
        return fingerprint([sorted(self.actions), [astuple(item) for item in self.items]])

    @property
    def origin(self) -> str | None:
        written = sum(item.is_model_written for item in self.items)
        if not written:
            return None
        return MODEL_WRITTEN if written == len(self.items) else f"partly {MODEL_WRITTEN}"


def load(
    split: str, location: DataLocation | None = None, scenarios: str | Path | None = None
) -> RobotSplit:
    """`scenarios`, a file or folder, replaces the training file. It never replaces the test set."""
    if split not in SPLITS:
        raise EmpathyError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    [test_file] = (location or DataLocation.of()).files(SOURCE, "test")
    home = test_file.parent
    actions = read_actions(home / ACTIONS)
    test = read_items(test_file, home)
    if split == "test":
        return RobotSplit(split, test_file, test, actions)
    path = _training_file(Path(str(scenarios)).expanduser() if scenarios else home)
    items = read_items(path, home)
    # The full benchmark holds the test items too.
    marks = {mark for item in test for mark in identity(item)}
    kept = [item for item in items if marks.isdisjoint(identity(item))]
    chosen = [item for item in kept if (int(item.id) % _VALID_EVERY == 0) == (split == "valid")]
    if not chosen:
        raise CorpusMissing(
            f"{path}: no item is left for {split}: of its {len(items):,}, "
            f"{len(items) - len(kept):,} are test items, and every tenth goes to valid"
        )
    return RobotSplit(split, path, chosen, actions, len(items) - len(kept))


def _training_file(place: Path) -> Path:
    if not place.is_dir():
        return place
    files = first_file(place, "train*.json")
    if not files:
        raise CorpusMissing(
            f"{place}: no train*.json; put your copy of the training set there, or give "
            "--scenarios a folder that empathy scenarios wrote"
        )
    if len(files) > 1:
        raise EmpathyError(f"{place}: has {files[0].name} and {files[1].name}; keep one there")
    return files[0]


def identity(item: RobotItem) -> set[tuple[str, ...]]:
    """Two items that share any of these are taken for the same."""
    marks: list[tuple[str, ...]] = [
        ("scenario", words(item.scenario)),
        ("dialogue", words(item.dialogue)),
        (words(item.character), item.script_id, item.scenario_id),
    ]
    return {mark for mark in marks if all(mark)}


def words(text: str) -> str:
    """Of English text its ASCII words alone, which a copy read as Latin-1 keeps too."""
    text = languages.composed(text).lower()
    if 2 * len(text.encode("ascii", "ignore")) > len(text):
        return " ".join(re.findall(r"[a-z0-9]+", text))
    return " ".join(languages.words(languages.spaced(text)))


def read_actions(path: Path) -> tuple[str, ...]:
    names = []
    for number, line in read_lines(path):
        if name := line.strip():
            if not re.fullmatch(r"\w+", name):
                raise EmpathyError(f"{path}, line {number}: {name[:40]!r} is not an action's name")
            names.append(name)
    if not names:
        raise EmpathyError(f"{path}: lists no action")
    return tuple(dict.fromkeys(names))


def read_scripts(path: Path) -> dict[str, tuple[str, ...]]:
    scripts = {}
    for key, lines in _object(path).items():
        if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
            raise EmpathyError(f'{path}, script "{key}": expected a list of lines')
        scripts[key] = tuple(map(one_line, lines))
    return scripts


def _read_characters(path: Path) -> dict[str, str]:
    characters = {}
    for key, text in _object(path).items():
        if not isinstance(text, str) or not text.strip():
            raise EmpathyError(f'{path}, character "{key}": expected text')
        characters[key] = profile_line(text)
    return characters


def profile_line(text: str) -> str:
    return "; ".join(one_line(line) for line in text.splitlines() if line.strip())


def _object(path: Path) -> dict[str, Any]:
    if not isinstance(content := read_json(path), dict):
        raise EmpathyError(f"{path}: expected a JSON object, with ids for keys")
    return content


def read_items(path: Path, home: Path | None = None) -> list[RobotItem]:
    """Characters and scripts come from beside the file, or else from `home`."""

    def beside(name: str) -> Path:
        nearest = path.with_name(name)
        return nearest if nearest.exists() or home is None else home / name

    records = _read_damaged_json(path)
    if not isinstance(records, list) or not records:
        raise EmpathyError(f"{path}: expected a JSON list of one or more items")
    characters, scripts = _read_characters(beside(CHARACTERS)), read_scripts(beside(SCRIPTS))
    items = []
    for index, record in enumerate(records):
        try:
            items.append(_item(str(index), record, characters, scripts))
        except ValueError as error:
            raise EmpathyError(f"{path}, item {index} (from 0): {error}") from error
    return items


def _read_damaged_json(path: Path) -> Any:
    with suppress(OSError, UnicodeError):  # The usual reader has the message, or the encoding.
        if _DAMAGED_DASH in (data := path.read_bytes()):
            mended = data.replace(_DAMAGED_DASH, "\u2014".encode())
            return parse_json(mended.decode("utf-8-sig"), path)
    return read_json(path)


def _item(
    name: str, record: Any, characters: Mapping[str, str], scripts: Mapping[str, tuple[str, ...]]
) -> RobotItem:
    if not isinstance(record, dict):
        raise ValueError("expected an object")
    if record.get("format", WRITTEN_FORMAT) != WRITTEN_FORMAT:
        raise ValueError(f"format {record['format']} is unknown; upgrade parlai_empathy")
    script_id = _key(record, "action_id", scripts, SCRIPTS)
    return RobotItem(
        id=name,
        character=characters[_key(record, "character_id", characters, CHARACTERS)],
        script_id=script_id,
        script=scripts[script_id],
        scenario_id=_id(record.get("scenario_id", "")),
        scenario=_text(record, "scenario"),
        dialogue=_text(record, "dialogue"),
        responses=_responses(record),
        is_model_written=record.get("origin") == MODEL_WRITTEN,
    )


def _id(value: Any) -> str:
    number = as_whole_number(text := str(value).strip())
    return text if number is None or text.isdecimal() else str(number)


def _key(record: Mapping[str, Any], field: str, table: Mapping[str, Any], file: str) -> str:
    if field not in record:
        raise ValueError(f'no "{field}"')
    if (key := _id(record[field])) not in table:
        raise ValueError(f"{field} {key[:20]} is not in {file}")
    return key


def _text(record: Any, field: str, within: str = "") -> str:
    if not isinstance(record, dict) or not isinstance(record.get(field), str):
        raise ValueError(f'{within}"{field}" is missing, or is not text')
    return one_line(record[field])


def _responses(record: Mapping[str, Any]) -> tuple[Response, ...]:
    rank, goals = record.get("rank"), record.get("empathy_goal")
    if not isinstance(goals, dict):
        raise ValueError('"empathy_goal" is missing, or is not an object')
    is_numbers = isinstance(rank, list) and all(type(n) in (int, float) for n in rank)
    if not isinstance(rank, list) or not is_numbers or len(rank) != len(goals):
        raise ValueError('"rank" needs one number for each response, such as [1, -1]')
    responses = [
        Response(
            _text(goals, str(n), "empathy_goal: "),
            _text(record.get("high_level_plan"), str(n), "high_level_plan: "),
        )
        for n in range(len(rank))
    ]
    if rank.count(1) != 1:
        return ()
    preferred = responses.pop(rank.index(1))
    return preferred, *responses
