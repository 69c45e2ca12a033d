"""20 Newsgroups (Lang 1995), split by date: the official archive, or a table made from it."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from parlai_empathy.corpora.annotated import Dialogue, Turn, checked_label, spellings
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.cells import identifier
from parlai_empathy.corpora.files.download import Archive
from parlai_empathy.corpora.files.location import Source, first_file
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.errors import EmpathyError

GROUPS = (
    *("alt.atheism", "comp.graphics", "comp.os.ms-windows.misc", "comp.sys.ibm.pc.hardware"),
    *("comp.sys.mac.hardware", "comp.windows.x", "misc.forsale", "rec.autos", "rec.motorcycles"),
    *("rec.sport.baseball", "rec.sport.hockey", "sci.crypt", "sci.electronics", "sci.med"),
    *("sci.space", "soc.religion.christian", "talk.politics.guns", "talk.politics.mideast"),
    *("talk.politics.misc", "talk.religion.misc"),
)

_SUBJECT = re.compile(r"^Subject:(.*(?:\n[ \t].*)*)", re.MULTILINE)


def _find(folder: Path, split: str) -> list[Path]:
    name = "test" if split == "test" else "train"
    posts = first_file(folder, f"**/20news-bydate-{name}/*/[0-9]*")
    return first_file(folder, f"{name}.jsonl*", f"{name}.csv")[:1] or posts


SOURCE = Source(
    folder="newsgroups",
    find=_find,
    expected="the unpacked 20news-bydate.tar.gz, or train.jsonl and test.jsonl",
    # The copy that scikit-learn downloads.
    archive=Archive(
        urls=(
            "https://ndownloader.figshare.com/files/5975967",
            # figshare's first address often answers scripts with 403.
            "https://api.figshare.com/v2/file/download/5975967",
        ),
        sha256="8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
        other_names=("20news-bydate.tar.gz", "20newsbydate.tar.gz"),
    ),
)


def read(files: Sequence[Path], split: str) -> list[Dialogue]:
    """Subject and body on one line. The other headers are left out: some name the group."""
    known = spellings(GROUPS)
    posts = []
    for place, number, group, text in _posts(files) if files[0].name.isdecimal() else _rows(files):
        label = checked_label(group, known, place)
        post_id = f"{label}/{number}"
        if split == "test" or _is_held_out(post_id) == (split == "valid"):
            posts.append(Dialogue(post_id, (Turn("", one_line(text), label),)))
    return sorted(posts, key=lambda post: post.id)


def _is_held_out(post_id: str) -> bool:
    """There is no valid split: a tenth of train stands in, whatever the edition and order."""
    return int(hashlib.sha256(post_id.encode()).hexdigest(), 16) % 10 == 0


def _rows(files: Sequence[Path]) -> Iterator[tuple[str, str, str, str]]:
    for row in read_table(files[0], ("id", "label", "text")):
        text = f"{row.cells.get('subject', '')} {row.cells['text']}"
        place = f"{files[0]}, line {row.line}"
        if not (number := identifier(row.cells["id"], place)):
            raise EmpathyError(f"{place}: no id")
        yield place, number, row.cells["label"], text


def _posts(files: Sequence[Path]) -> Iterator[tuple[str, str, str, str]]:
    for path in files:
        try:
            # The archive is Latin-1 with stray control bytes, which read_lines would refuse.
            headers, _, body = path.read_text("latin-1").partition("\n\n")
        except OSError as error:
            raise EmpathyError(f"{path}: cannot read: {error.strerror}") from error
        subject = _SUBJECT.search(headers)
        yield str(path), path.name, path.parent.name, f"{subject[1] if subject else ''} {body}"
