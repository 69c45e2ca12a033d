"""Reddit threads from Pushshift comment dumps.

A reply may come before its parent, or in a later file, so comments pass through an
SQLite index in the cache. Memory then stays flat whatever the size of the dumps.
"""

import hashlib
import html
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from parlai_empathy import progress
from parlai_empathy.cache import cached_file
from parlai_empathy.corpora.conversation import Conversation, one_line
from parlai_empathy.corpora.files.location import Source
from parlai_empathy.corpora.files.textfiles import plain_suffix, read_json_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path, cache_folder, fingerprint

MAX_ANCESTORS = 8
_INDEX_FORMAT = 1  # Raise it when cleaning or splitting changes.

_MARKUP = (
    (re.compile(r"^[ \t]*>.*$", re.MULTILINE), ""),  # quoted lines
    (re.compile(r"^[ \t]*(?:#+|[*+-] |[-*_=]{3,}[ \t]*$)", re.MULTILINE), ""),
    (re.compile(r"\[([^\[\]]{0,500})\] ?\((?:[^()]|\([^()]{0,200}\)){0,2000}\)"), r"\1"),
    (re.compile(r"<?(?:https?://|www\.)\S+", re.IGNORECASE), ""),
    (re.compile(r"</?[a-zA-Z][^<>]{0,200}>"), ""),
    (re.compile(r"(?<!\w)_{1,2}([^_\n]{1,500})_{1,2}(?!\w)"), r"\1"),
    (re.compile(r"[*`^\u200b]+|~~|\\(?=[^\w\s]|_)"), ""),
)


def _find(folder: Path, split: str) -> list[Path]:
    dumps = (path for path in folder.glob("RC_*") if path.is_file())
    return sorted(
        path for path in dumps if plain_suffix(path) in ("", ".json", ".jsonl", ".ndjson")
    )


SOURCE = Source(
    folder="reddit",
    find=_find,
    expected="Pushshift comment dumps named RC_* (plain, .gz, .bz2, .xz or .zst)",
)


def clean(body: str) -> str:
    """A comment's own words: empty if it was deleted, or only quotes and links."""
    if body.strip() in ("[deleted]", "[removed]"):
        return ""
    # Entities typed into a comment are escaped once more by the API.
    text = html.unescape(html.unescape(body)).replace("\r\n", "\n").replace("\r", "\n")
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    text = one_line(text).encode("utf-8", "ignore").decode()
    return text if re.search(r"\w", text) else ""


def split_of(thread_id: str) -> str:
    """80/10/10 by thread, and unchanged when more dumps are added."""
    bucket = int.from_bytes(hashlib.sha256(thread_id.encode()).digest()[:8]) % 10
    return {8: "valid", 9: "test"}.get(bucket, "train")


class Threads:
    """One conversation for each reply: its chain of parents, then the reply."""

    def __init__(self, dumps: Sequence[Path], split: str) -> None:
        self._split = split
        stamps = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in dumps]
        self._index = cached_file(
            cache_folder("reddit", f"{fingerprint([_INDEX_FORMAT, stamps])}.sqlite"),
            read=_sound_index,
            write=lambda path: _build_index(dumps, path),
        )

    def __iter__(self) -> Iterator[Conversation]:
        with closing(sqlite3.connect(self._index, check_same_thread=False)) as index:
            replies = index.execute(
                "SELECT id, parent, text FROM comment WHERE split = ? ORDER BY rowid",
                (self._split,),
            )
            for comment_id, parent, text in replies:
                chain = [text]
                while parent and len(chain) <= MAX_ANCESTORS:
                    parent_row = index.execute(
                        "SELECT parent, text FROM comment WHERE id = ? AND split = ?",
                        (parent, self._split),
                    ).fetchone()
                    if not parent_row:
                        break
                    parent = parent_row[0]
                    chain.insert(0, parent_row[1])
                if len(chain) > 1:
                    yield Conversation(
                        f"reddit:{comment_id}", tuple(chain), marked_turns=(len(chain),)
                    )


def _sound_index(index: Path) -> Path:
    if not index.is_file():
        raise EmpathyError(f"{index}: no such file")
    try:
        with (
            progress.step("Checking the Reddit index"),
            closing(sqlite3.connect(index)) as database,
        ):
            database.execute("SELECT 1 FROM comment LIMIT 1")
            [verdict] = database.execute("PRAGMA quick_check").fetchone()
    except sqlite3.DatabaseError as error:
        raise EmpathyError(f"{index}: damaged: {error}") from error
    if verdict != "ok":
        raise EmpathyError(f"{index}: damaged: {verdict}")
    return index


def _build_index(dumps: Sequence[Path], index: Path) -> None:
    try:
        with atomic_path(index) as scratch, closing(sqlite3.connect(scratch)) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("CREATE TABLE comment (id TEXT UNIQUE, parent, split, text)")
            for dump in dumps:
                database.executemany(
                    "INSERT OR IGNORE INTO comment VALUES (?, ?, ?, ?)", _comments(dump)
                )
            database.commit()
    except sqlite3.OperationalError as error:
        raise EmpathyError(f"{index}: cannot write: {error}") from error


def _comments(dump: Path) -> Iterator[tuple[str, str | None, str, str]]:
    records = progress.track(read_json_lines(dump), f"Indexing {dump.name}", unit="comments")
    for number, record in records:
        for key in ("id", "parent_id", "link_id", "body"):
            if not isinstance(record.get(key), str):
                raise EmpathyError(f'{dump}, line {number}: no "{key}"; is it a comment dump?')
        if text := clean(record["body"]):
            kind, _, parent = record["parent_id"].partition("_")
            yield record["id"], parent if kind == "t1" else None, split_of(record["link_id"]), text
