"""MELD (Poria et al. 2019): the text and emotions of its three CSV files."""

from pathlib import Path

from parlai_empathy.corpora import annotated
from parlai_empathy.corpora.annotated import Dialogue, Turn
from parlai_empathy.corpora.files.location import first_file
from parlai_empathy.corpora.files.remote import FileSource, github_files
from parlai_empathy.corpora.files.tables import read_table

EMOTIONS = ("neutral", "joy", "surprise", "anger", "sadness", "disgust", "fear")


def _find(folder: Path, split: str) -> list[Path]:
    return first_file(folder, f"**/{'dev' if split == 'valid' else split}_sent_emo.csv")[:1]


SOURCE = FileSource(
    folder="meld",
    find=_find,
    expected="train_sent_emo.csv, dev_sent_emo.csv and test_sent_emo.csv",
    remote=github_files(
        "declare-lab/MELD/2d2011b409d3ca2d7e94460cd007d434b1d0a102/data/MELD",
        train=(
            "train_sent_emo.csv",
            "d2fa2d6529cf03cac2989efec05c9b27d8fd2f4c8fc5974c7ae88aa537fa02db",
        ),
        valid=(
            "dev_sent_emo.csv",
            "2e89c6f8aa182d6f62f8c6331aece905ac7273ca4999660bfb5213e1d0370c1c",
        ),
        test=(
            "test_sent_emo.csv",
            "8d37103938f7067600839fe29d5a114a6cd1bcdafb75bec101e06464c5006888",
        ),
    ),
)


def read(path: Path, split: str) -> list[Dialogue]:
    known = annotated.spellings(EMOTIONS)
    dialogues: dict[int, dict[int, Turn]] = {}
    for row in read_table(path, ("utterance", "speaker", "emotion", "dialogue_id", "utterance_id")):
        place, cells = f"{path}, line {row.line}", row.cells
        label = annotated.checked_label(cells["emotion"], known, place)
        dialogue = annotated.whole_number(cells["dialogue_id"], "Dialogue_ID", place)
        number = annotated.whole_number(cells["utterance_id"], "Utterance_ID", place)
        turn = annotated.make_turn(cells["speaker"], cells["utterance"], label)
        annotated.add_turn(dialogues.setdefault(dialogue, {}), number, turn, place)
    return [
        Dialogue(f"meld:{split}:{dialogue}", annotated.in_order(dialogues[dialogue]))
        for dialogue in sorted(dialogues)
    ]
