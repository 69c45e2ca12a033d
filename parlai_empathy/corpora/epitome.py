"""EPITOME's Reddit part (Sharma et al. 2020), with our split: the authors never released theirs.

These are real people's posts about their mental health. Never show or quote them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.published import PublishedFiles, on_github, without_download
from parlai_empathy.corpora.files.tables import Row, read_table
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError, counted

#: Emotional reactions, interpretations and explorations.
MECHANISMS = ("er", "ip", "ex")
EXPERTS = ("expert1", "expert2", "expert3")
SPLIT_FILE = Path(__file__).with_name("epitome_split.json")

FILES = PublishedFiles(
    folder="epitome",
    remote=on_github(
        "behavioral-data/Empathy-Mental-Health/0e11f98901527550885dbf253bd2af92dbcec43b/dataset",
        {
            "emotional-reactions-reddit.csv": (
                "225b28ffdc257f8a997d557eb937e78b68235e6203c87c7e2203d00fef8545cc"
            ),
            "interpretations-reddit.csv": (
                "2cedbe4252c919d22a6f46685afa16d3192a91e3306c2d4a386be12a30ad3f29"
            ),
            "explorations-reddit.csv": (
                "9efa1af8e0537c16894379598f2076cb380ae18aacd9a8d26ebd381f5b7f9645"
            ),
        },
    ),
    licence="none stated; for research; never quote the posts",
    citation=(
        "Sharma, Miner, Atkins and Althoff, A Computational Approach to Understanding Empathy "
        "Expressed in Text-Based Mental Health Support, EMNLP 2020"
    ),
)
EXPERT_FILES = PublishedFiles(
    folder="epitome",
    remote=without_download(["expert_ratings.csv"]),
    licence="MIT",
    citation="Kumar et al., When LLMs are Reliable for Judging Empathic Communication, 2025",
)

#: 0 (none), 1 (weak) or 2 (strong) for each of `MECHANISMS`.
Levels = tuple[int, ...]

_COLUMNS = ("sp_id", "rp_id", "seeker_post", "response_post", "level", "rationales")
_EXPERT_COLUMNS = ("level_emotional_reactions", "level_interpretations", "level_explorations")
_MENTION = re.compile(r"(?<![A-Za-z0-9])/?u/[\w-]+")


@dataclass(frozen=True, slots=True)
class Exchange:
    #: From 0.
    row: int
    post: str
    response: str
    levels: Levels
    #: For each mechanism, the spans that were marked. A few are not in `response` to the letter.
    rationales: tuple[tuple[str, ...], ...]
    #: "train", "valid" or "test"; or "expert" where experts rated a response to the same post.
    split: str = ""
    #: Running numbers in place of Reddit's ids, such as "s0001" and "r0001".
    post_id: str = ""
    response_id: str = ""


def load(location: DataLocation | None = None) -> list[Exchange]:
    """All rows, each with its split."""
    paths = FILES.locate(location or DataLocation.of())
    exchanges, split = read(paths), read_json(SPLIT_FILE)
    if levels_hash(exchanges) != split["levels_sha256"]:
        raise EmpathyError(
            f"{paths[0].parent}: {'this' if len(exchanges) == 1 else 'these'} "
            f"{counted(len(exchanges), 'row is', 'rows are')} not EPITOME's {split['rows']:,} in "
            "their order, so the split by row number does not fit; use the authors' files"
        )
    held_out = {row: name for name, rows in split["held_out"].items() for row in rows}
    return [replace(exchange, split=held_out.get(exchange.row, "train")) for exchange in exchanges]


def expert_ratings(location: DataLocation | None = None) -> dict[int, dict[str, Levels]]:
    """The 50 items that were rated again: by row, then by rater. Test on them, and never fit.

    The raters are `EXPERTS` and three models. A pair that recurs is under its first row.
    """
    location = location or DataLocation.of()
    (path,) = EXPERT_FILES.locate(location)
    return read_expert_ratings(path, read(FILES.locate(location)))


def read(paths: Sequence[Path]) -> list[Exchange]:
    """Join the files of the three mechanisms, row by row. No split is set."""
    tables = [read_table(path, _COLUMNS) for path in paths]
    for path, table in zip(paths, tables, strict=True):
        if not table:
            raise EmpathyError(f"{path}: holds no row")
        if len(table) != len(tables[0]):
            raise EmpathyError(
                f"{path}: has {counted(len(table), 'row')} and {paths[0].name} {len(tables[0]):,}; "
                "is a file cut off?"
            )
    exchanges = []
    posts: dict[str, int] = {}
    responses: dict[str, int] = {}
    for number, rows in enumerate(zip(*tables, strict=True)):
        post_id, response_id = ids = _ids(rows[0])
        for path, row in zip(paths, rows, strict=True):
            if _ids(row) != ids:
                raise EmpathyError(
                    f"{path}, line {row.line}: its sp_id and rp_id are not those of the same row "
                    f"of {paths[0].name}; the three files need one order"
                )
        # The file of emotional reactions has lost words such as "Reddit"; the others are whole.
        cells = rows[-1].cells
        exchange = Exchange(
            row=number,
            post=_plain(cells["seeker_post"]),
            response=_plain(cells["response_post"]),
            levels=tuple(_level(p, row, "level") for p, row in zip(paths, rows, strict=True)),
            rationales=tuple(_spans(row.cells["rationales"]) for row in rows),
            post_id=f"s{posts.setdefault(post_id, len(posts) + 1):04}",
            response_id=f"r{responses.setdefault(response_id, len(responses) + 1):04}",
        )
        if not (exchange.post and exchange.response):
            raise EmpathyError(f"{paths[-1]}, line {rows[-1].line}: no post, or no response")
        exchanges.append(exchange)
    return exchanges


def read_expert_ratings(path: Path, exchanges: Sequence[Exchange]) -> dict[int, dict[str, Levels]]:
    first_rows = {(e.post_id, e.response_id): e.row for e in reversed(exchanges)}
    ratings: dict[int, dict[str, Levels]] = {}
    for row in read_table(path, ("sp_id", "rp_id", "rater", *_EXPERT_COLUMNS)):
        if _ids(row) not in first_rows:
            raise EmpathyError(f"{path}, line {row.line}: no row has this sp_id and rp_id")
        given, rater = ratings.setdefault(first_rows[_ids(row)], {}), row.cells["rater"].strip()
        if rater in given:
            raise EmpathyError(f"{path}, line {row.line}: {rater!r} rates this item a second time")
        given[rater] = tuple(_level(path, row, column) for column in _EXPERT_COLUMNS)
    return dict(sorted(ratings.items()))


def levels_hash(exchanges: Sequence[Exchange]) -> str:
    """Tells the rows and their order, whatever became of ids and user names."""
    return sha256(bytes(level for exchange in exchanges for level in exchange.levels)).hexdigest()


def _ids(row: Row) -> tuple[str, str]:
    return row.cells["sp_id"].strip(), row.cells["rp_id"].strip()


def _plain(text: str) -> str:
    return _MENTION.sub("u/someone", one_line(text))


def _spans(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_plain, cell.split("|"))))


def _level(path: Path, row: Row, column: str) -> int:
    level = as_whole_number(row.cells[column])
    if level is None or level > 2:
        # The cell is not shown: in a row that has slipped, it would be somebody's post.
        raise EmpathyError(f"{path}, line {row.line}: {column} is not 0, 1 or 2")
    return level
