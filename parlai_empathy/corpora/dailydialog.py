"""DailyDialog (Li et al. 2017): the authors' text release, or ParlAI's JSON lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from parlai_empathy.corpora.annotated import Dialogue, Turn, checked_label, spellings
from parlai_empathy.corpora.conversation import Conversation, one_line
from parlai_empathy.corpora.files.download import Archive
from parlai_empathy.corpora.files.location import Source, first_file
from parlai_empathy.corpora.files.textfiles import plain_suffix, read_json_lines, read_lines
from parlai_empathy.errors import EmpathyError, counted

EMOTIONS = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")
ACTS = ("inform", "question", "directive", "commissive")

# The text release has numbers, and ParlAI's has names.
_KNOWN = {
    "emotion": spellings(EMOTIONS, no_emotion="neutral")
    | {str(number): label for number, label in enumerate(EMOTIONS)},
    "act": spellings(ACTS) | {str(number): label for number, label in enumerate(ACTS, start=1)},
}
_END_OF_UTTERANCE = "__eou__"
_ASCII = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u3002", "''\"\"--.")


def _find(folder: Path, split: str) -> list[Path]:
    name = "validation" if split == "valid" else split
    return first_file(folder, f"**/dialogues_{name}.txt", f"{split}.json")[:1]


SOURCE = Source(
    folder="dailydialog",
    find=_find,
    expected="{split}.json (from dailydialog.tar.gz) or the unzipped ijcnlp_dailydialog folder",
    archive=Archive(
        urls=(
            "https://dl.fbaipublicfiles.com/parlai/dailydialog/dailydialog.tar.gz",
            "http://parl.ai/downloads/dailydialog/dailydialog.tar.gz",
        ),
        sha256="c3adb09bd715b9fa5cd1ac41613b7de61eb5afbe477826a6146abefef573e6bb",
    ),
)


def read(path: Path, split: str) -> list[Conversation]:
    dialogues = _json_dialogues(path) if plain_suffix(path) == ".json" else _text_dialogues(path)
    conversations = [
        Conversation(f"dailydialog:{split}:{index}", tuple(map(detokenise, utterances)))
        for index, utterances in enumerate(dialogues, start=1)
    ]
    if not conversations:
        raise EmpathyError(f"{path}: holds no dialogue")
    return conversations


def read_labelled(path: Path, split: str, kind: str) -> list[Dialogue]:
    """`kind` is `emotion` or `act`. The corpus names no speakers: A and B take turns."""
    conversations = read(path, split)
    if plain_suffix(path) == ".json":
        rows = [
            (number, [turn.get(kind) for turn in record["dialogue"]])
            for number, record in read_json_lines(path)
        ]
    else:
        name = path.name.lower().replace("dialogues_", f"dialogues_{kind}_")
        [path, *_] = first_file(path.parent, name) or [path.with_name(name)]
        rows = [(number, list(line.split())) for number, line in read_lines(path) if line.strip()]
    if len(rows) != len(conversations):
        raise EmpathyError(
            f"{path}: {counted(len(rows), 'line')} of labels for "
            f"{counted(len(conversations), 'dialogue')}"
        )
    dialogues = []
    for conversation, (number, labels) in zip(conversations, rows, strict=True):
        place, texts = f"{path}, line {number}", conversation.utterances
        if len(labels) != len(texts):
            raise EmpathyError(
                f"{place}: {counted(len(labels), 'label')} for {counted(len(texts), 'utterance')}"
            )
        turns = (
            Turn("AB"[index % 2], text, checked_label(labels[index], _KNOWN[kind], place))
            for index, text in enumerate(texts)
        )
        dialogues.append(Dialogue(conversation.id, tuple(turns)))
    return dialogues


def detokenise(text: str) -> str:
    """Undo the corpus's uneven spacing, so that its replies read, and score, like ED's."""
    text = one_line(text.translate(_ASCII))
    text = re.sub(r"(?<=\w) ' (?=(?:s|t|m|d|re|ve|ll|clock|am)\b)", "'", text, flags=re.IGNORECASE)
    text = re.sub(r" (?=[.,!?;:%)])|(?<=[($]) ", "", text)
    return re.sub(r"(?<=[a-z][.?!])(?=[A-Z])", " ", text)


def _text_dialogues(path: Path) -> Iterator[list[str]]:
    for number, line in read_lines(path):
        if line.strip():
            *utterances, rest = line.split(_END_OF_UTTERANCE)
            if rest.strip():
                raise EmpathyError(
                    f"{path}, line {number}: does not end in {_END_OF_UTTERANCE}; "
                    "is the file cut off?"
                )
            yield utterances


def _json_dialogues(path: Path) -> Iterator[list[str]]:
    for number, record in read_json_lines(path):
        try:
            yield [turn["text"].strip() for turn in record["dialogue"]]
        except (KeyError, TypeError, AttributeError) as error:
            raise EmpathyError(
                f'{path}, line {number}: expected "dialogue", a list of objects with "text"'
            ) from error
