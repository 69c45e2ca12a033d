"""IEMOCAP (Busso et al. 2008) with six labels, from the user's own licensed copy.

Written from public descriptions of the formats, and never run on the corpus itself.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from parlai_empathy.corpora import annotated
from parlai_empathy.corpora.annotated import Dialogue, Turn
from parlai_empathy.corpora.files.location import Source, first_file
from parlai_empathy.corpora.files.textfiles import plain_suffix, read_json, read_lines
from parlai_empathy.errors import EmpathyError

EMOTIONS = ("happy", "sad", "neutral", "angry", "excited", "frustrated")

_KNOWN = annotated.spellings(EMOTIONS, **{label[:3]: label for label in EMOTIONS})
#: No agreement, surprise, fear, other and disgust. Such turns stay, as context.
_UNSCORED = ("xxx", "sur", "fea", "oth", "dis")
_SPOKEN = re.compile(r"(Ses\w+_([FM])\d+)\s+\[[\d.]+\s*-\s*[\d.]+\]:(.*)")
_RATED = re.compile(r"\[[\d.]+\s*-\s*[\d.]+\]\s+(Ses\w+)\s+(\w+)")


def _find(folder: Path, split: str) -> list[Path]:
    sessions = "5" if split == "test" else "[1-4]"
    official = first_file(folder, f"**/Session{sessions}/dialog/transcriptions/Ses*.txt")
    if official:
        # Papers differ on valid. Ours is the last tenth by name: 12 dialogues of Session4.
        cut = len(official) - max(1, len(official) // 10)
        return {"train": official[:cut], "valid": official[cut:], "test": official}[split]
    name = "dev" if split == "valid" else split
    return first_file(folder, f"**/{name}_data.json", f"**/iemocap_{name}.txt")[:1]


SOURCE = Source(
    folder="iemocap",
    find=_find,
    expected="IEMOCAP_full_release (licensed: ask at https://sail.usc.edu/iemocap/), DialogXL's "
    "JSON or CoMPM's text files (pickles are not read)",
)


def read(files: Sequence[Path], split: str) -> list[Dialogue]:
    if files[0].name.lower().startswith("ses"):
        return [Dialogue(path.stem, tuple(_official_turns(path))) for path in files]
    if plain_suffix(files[0]) == ".json":
        dialogues = list(_json_dialogues(files[0]))
    else:
        dialogues = annotated.read_tabbed(files[0], _KNOWN)
    return [Dialogue(f"iemocap:{split}:{n}", turns) for n, turns in enumerate(dialogues, start=1)]


def _label(cell: object, place: str) -> str | None:
    if cell is None or cell in _UNSCORED:
        return None
    return annotated.checked_label(cell, _KNOWN, place)


def _official_turns(transcription: Path) -> Iterator[Turn]:
    ratings = transcription.parent.parent / "EmoEvaluation" / transcription.name
    labels = {
        rated[1]: _label(rated[2], f"{ratings}, line {number}")
        for number, line in read_lines(ratings)
        if (rated := _RATED.match(line.strip()))
    }
    if not labels:
        raise EmpathyError(f"{ratings}: rates no utterance; is the file cut off?")
    for _, line in read_lines(transcription):
        if spoken := _SPOKEN.match(line.strip()):
            yield annotated.make_turn(spoken[2], spoken[3], labels.pop(spoken[1], None))
    if lost := [utterance for utterance, label in labels.items() if label]:
        raise EmpathyError(f"{transcription}: lacks {lost[0]}, which is rated; is it cut off?")


def _json_dialogues(path: Path) -> Iterator[tuple[Turn, ...]]:
    place = str(path)
    try:
        for number, turns in enumerate(read_json(path), start=1):
            place = f"{path}, dialogue {number}"
            yield tuple(
                # Of `Ses01F_impro01_M`, the last letter is the speaker.
                annotated.make_turn(
                    turn["speaker"].rsplit("_")[-1], turn["text"], _label(turn.get("label"), place)
                )
                for turn in turns
            )
    except (KeyError, TypeError, AttributeError) as error:
        raise EmpathyError(
            f'{place}: expected a list of dialogues, each a list of objects with "speaker" '
            'and "text"'
        ) from error
