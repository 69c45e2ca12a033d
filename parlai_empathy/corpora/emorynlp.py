"""EmoryNLP (Zahiri and Choi 2018): the official JSON, CoMPM's text, or MELD's smaller CSV."""

import re
from collections.abc import Iterator
from pathlib import Path

from parlai_empathy.corpora import annotated
from parlai_empathy.corpora.annotated import Dialogue, Turn
from parlai_empathy.corpora.files.location import first_file
from parlai_empathy.corpora.files.remote import FileSource, github_files
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.corpora.files.textfiles import plain_suffix, read_json
from parlai_empathy.errors import EmpathyError

EMOTIONS = ("neutral", "joyful", "peaceful", "powerful", "scared", "mad", "sad")

_KNOWN = annotated.spellings(EMOTIONS)
_FIRST_OF_A_LIST = re.compile(r"""\[\s*u?(['"])(.*?)\1""")


def _find(folder: Path, split: str) -> list[Path]:
    official = {"train": "trn", "valid": "dev", "test": "tst"}[split]
    name = "dev" if split == "valid" else split
    return first_file(
        folder,
        f"**/emotion-detection-{official}.json",
        f"**/EMORY_{name}.txt",
        f"**/emorynlp_{name}_final.csv",
    )[:1]


SOURCE = FileSource(
    folder="emorynlp",
    find=_find,
    expected="emotion-detection-trn.json, -dev.json and -tst.json",
    # The official release has no checksum. This edition has its text, labels and first speakers.
    remote=github_files(
        "rungjoo/CoMPM/528a904da0aa5f1303f2e0a71eef496182900911/dataset/EMORY",
        train=(
            "EMORY_train.txt",
            "b686aba4a7feb151346327ac7a9a55a09da810c529a7485c556f4be392a512c7",
        ),
        valid=("EMORY_dev.txt", "1059dea45b362559646f3216cba08a519a6ee7eddaa87808ad44c9e4ff5d916e"),
        test=("EMORY_test.txt", "a4c0ca8ae410e3a8a1bb2aec371cdf925ad486eae064cedc53f5749a2e654b72"),
    ),
)


def read(path: Path, split: str) -> list[Dialogue]:
    """Scenes are numbered, and a shared line is its first speaker's, so editions agree."""
    if plain_suffix(path) == ".txt":
        scenes = annotated.read_tabbed(path, _KNOWN)
    else:
        scenes = list((_json_scenes if plain_suffix(path) == ".json" else _csv_scenes)(path))
    return [Dialogue(f"emorynlp:{split}:{n}", turns) for n, turns in enumerate(scenes, start=1)]


def _json_scenes(path: Path) -> Iterator[tuple[Turn, ...]]:
    place = str(path)
    try:
        for episode in read_json(path)["episodes"]:
            for scene in episode["scenes"]:
                place = f"{path}, scene {scene['scene_id']}"
                yield tuple(
                    annotated.make_turn(
                        (utterance["speakers"] or [""])[0],
                        utterance["transcript"],
                        annotated.checked_label(utterance["emotion"], _KNOWN, place),
                    )
                    for utterance in scene["utterances"]
                )
    except (KeyError, TypeError, AttributeError) as error:
        raise EmpathyError(
            f'{place}: expected "episodes" with "scenes" with "utterances", each with '
            '"speakers", "transcript" and "emotion"'
        ) from error


def _csv_scenes(path: Path) -> Iterator[tuple[Turn, ...]]:
    numbers = ("season", "episode", "scene_id", "utterance_id")
    scenes: dict[tuple[int, ...], dict[int, Turn]] = {}
    for row in read_table(path, ("utterance", "speaker", "emotion", *numbers)):
        place, cells = f"{path}, line {row.line}", row.cells
        *scene, number = (annotated.whole_number(cells[key], key, place) for key in numbers)
        listed = _FIRST_OF_A_LIST.match(cells["speaker"].strip())
        label = annotated.checked_label(cells["emotion"], _KNOWN, place)
        speaker = listed[2] if listed else cells["speaker"]
        turn = annotated.make_turn(speaker, cells["utterance"], label)
        annotated.add_turn(scenes.setdefault(tuple(scene), {}), number, turn, place)
    return (annotated.in_order(scenes[scene]) for scene in sorted(scenes))
