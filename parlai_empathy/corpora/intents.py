"""EmpatheticIntents (Welivita and Pu 2020): what a listener's sentence in ED is meant to do."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from parlai_empathy.corpora.conversation import SPLITS, one_line
from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.published import PublishedFiles, on_github
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError

#: Labels 32 to 40 of the data, after ED's emotions. The authors' labels.txt misnumbers `neutral`.
CUED_INTENTS = (
    *("agreeing", "acknowledging", "encouraging", "consoling", "sympathizing"),
    *("suggesting", "questioning", "wishing", "neutral"),
)
_EMOTIONS = 32
_REPOSITORY = "anuradha1992/EmpatheticIntents/0f7e51ac3796d5cd595c688489de2fea22c75041/datasets"

LABELLED_FILES = PublishedFiles(
    folder="empathetic_intents",
    remote=on_github(
        _REPOSITORY,
        {
            "manual_annotations/acknowledging.txt": (
                "21e6d8e1b24797626cdd83005acb60d5b9d61cb58b67b14508e3fa4aaf23f919"
            ),
            "manual_annotations/advising.txt": (
                "092c4211d90df6763c00c8315a0ee0698adba5ccfcace3918177e15c64dbd2fa"
            ),
            "manual_annotations/agreeing.txt": (
                "e87c2732503f1b7e673281be94b562d520f0dd61d1771df7c87a82b7a6c42f98"
            ),
            "manual_annotations/appreciating.txt": (
                "35d03fabe4b48b86249b67a5a017608c9f292c6c98f4a1b54e06657186b1e3f5"
            ),
            "manual_annotations/consoling.txt": (
                "f41d3d47cba657bb61254eb473f5cda44b6d13d13ce2cb3bc0e9a2e6a57f6b31"
            ),
            "manual_annotations/disapproving.txt": (
                "700b6fb2dcc49447b24edeb857ca802ab8c2da29f136309811c9e5f21992b5dc"
            ),
            "manual_annotations/encouraging.txt": (
                "4ca91b616d0b8af1238147e4ec0ef8c16b066d9b5f2d7826f6321dfa0c2befb9"
            ),
            "manual_annotations/expressing_care_concern.txt": (
                "09ccd46d6fed2b80047202c1cfb2aec54e22522a98af3024c03fd7e65a06b647"
            ),
            "manual_annotations/expressing_relief.txt": (
                "8a40565d08b8a3f3d2dafb1aeba59b77bfe3413b31ae6c67dac35bfc1c459081"
            ),
            "manual_annotations/questioning.txt": (
                "b04420d8f7575da4f1783b0330459619df5c68213bec5236090a5cb65d4fb386"
            ),
            "manual_annotations/sharing_experience.txt": (
                "c39342adc7d9e6794fb05ed2d48626d338bbf7e825fe6e62b446a00c9a808d22"
            ),
            "manual_annotations/sharing_opinions.txt": (
                "3b16b7d164c184ff747d8f103c3ffd2fb06f5f476306f93c7c4c71cc01a8c49b"
            ),
            "manual_annotations/suggesting.txt": (
                "0d0a277200546320973a9cb6a9c1e8e2392b835dc5b992531892add5036cc681"
            ),
            "manual_annotations/sympathizing.txt": (
                "ec2648c0de5c109abffcb8a090e31f405475bd018ee4645b89c2a70c85ba8b70"
            ),
            "manual_annotations/wishing.txt": (
                "2afb1b8a152a3adb2147d58370cf15ddc1edad5266646b07675041c6b9cea988"
            ),
        },
    ),
    licence="none stated; the text is ED's, CC BY-NC 4.0",
    citation=(
        "Welivita and Pu, A Taxonomy of Empathetic Response Intents in Human Social "
        "Conversations, 2020"
    ),
)
CUED_FILES = replace(
    LABELLED_FILES,
    remote=on_github(
        _REPOSITORY,
        {
            "train_data/train.txt": (
                "a8ed34243639d3774b7141517fa53e76dd990200ba8ac9ef866f58e71de29959"
            ),
            "train_data/valid.txt": (
                "4a7331edd43ce0fab7fcb5fb001c27d07b90e5c9e1cbd40daf39602bcf0f9b37"
            ),
            "train_data/test.txt": (
                "f36d824c067ac6bc742f59aef2ce0455c14c31d7f05f45b1c7dd5f90f19d9068"
            ),
        },
    ),
)


def labelled(location: DataLocation | None = None) -> list[tuple[str, str]]:
    """(intent, text) of the 506 sentences that people labelled, with 15 intents."""
    sentences = []
    for path in LABELLED_FILES.locate(location or DataLocation.of()):
        texts = [one_line(line) for _, line in read_lines(path) if line.strip()]
        if not texts:
            raise EmpathyError(f"{path}: holds no sentence")
        sentences += [(path.stem.lower(), text) for text in texts]
    return sentences


def cued(
    location: DataLocation | None, split: str, *, as_published: bool = False
) -> list[tuple[str, str]]:
    """(intent, text) of the lines that a search for cue phrases labelled. They are lower-cased.

    Unless `as_published`, train is without the lines that valid, test or `labelled` also has.
    """
    if split not in SPLITS:
        raise EmpathyError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    location = location or DataLocation.of()
    paths = {path.stem.lower(): path for path in CUED_FILES.locate(location)}
    lines = read_cued(paths[split])
    if as_published or split != "train":
        return lines
    held_out = _texts([*labelled(location), *read_cued(paths["valid"]), *read_cued(paths["test"])])
    return [(intent, text) for intent, text in lines if _letters(text) not in held_out]


def read_cued(path: Path) -> list[tuple[str, str]]:
    """The lines with an intent. The others are speakers' situations, labelled with an emotion."""
    lines = []
    for number, line in read_lines(path):
        if not line.strip():
            continue
        start, separator, text = line.partition("<SEP>")
        label = as_whole_number(start)
        if not separator or label is None or label >= _EMOTIONS + len(CUED_INTENTS):
            raise EmpathyError(f"{path}, line {number}: expected a label from 0 to 40, <SEP>, text")
        if label >= _EMOTIONS:
            lines.append((CUED_INTENTS[label - _EMOTIONS], one_line(text)))
    if not lines:
        raise EmpathyError(f"{path}: holds no line with an intent")
    return lines


def _texts(lines: Iterable[tuple[str, str]]) -> set[str]:
    return {_letters(text) for _, text in lines}


def _letters(text: str) -> str:
    """Equal for sentences that differ only in case, spaces and punctuation."""
    return "".join(filter(str.isalnum, text.lower()))
