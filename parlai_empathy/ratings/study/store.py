"""A study on disk: one SQLite file, with the design and everything that raters did."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path
from parlai_empathy.outputs import check_outputs
from parlai_empathy.ratings.study.design import Design

STUDY_FORMAT = 1
#: Of a study whose items have `transcripts`.
TRANSCRIPTS_FORMAT = "1.1"
FILE_NAME = "study.sqlite"

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE raters (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    token TEXT NOT NULL UNIQUE,
    code TEXT NOT NULL,
    sandbox INTEGER NOT NULL,
    finished INTEGER NOT NULL DEFAULT 0,
    flag TEXT NOT NULL DEFAULT ''  -- why this rater is excluded
);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    item TEXT NOT NULL,
    load INTEGER NOT NULL DEFAULT 0  -- answers that count, and those being given
);
CREATE INDEX tasks_by_load ON tasks (load, id);
CREATE TABLE assignments (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,  -- random, or where an imported answer came from
    rater INTEGER NOT NULL REFERENCES raters,
    task INTEGER REFERENCES tasks,
    item TEXT,
    systems TEXT NOT NULL,  -- JSON, left one first
    expected TEXT,  -- the right answer, if this is an attention check
    state TEXT NOT NULL CHECK (state IN ('open', 'lapsed', 'abandoned', 'done')),
    opened REAL,
    expires REAL,
    seconds REAL,
    answers TEXT,  -- JSON, by aspect
    excluded TEXT NOT NULL DEFAULT ''
);
CREATE INDEX assignments_by_rater ON assignments (rater, item);
CREATE INDEX assignments_by_task ON assignments (task);
CREATE INDEX open_assignments ON assignments (expires) WHERE state = 'open';
CREATE TABLE exchanges (
    assignment INTEGER NOT NULL REFERENCES assignments,
    side INTEGER NOT NULL,
    position INTEGER NOT NULL,
    message TEXT NOT NULL,
    reply TEXT NOT NULL,
    is_crisis INTEGER NOT NULL,  -- the reply is the crisis notice, not the agent's
    PRIMARY KEY (assignment, side, position)
);
CREATE TABLE situations (
    rater INTEGER PRIMARY KEY REFERENCES raters,
    offered TEXT NOT NULL,  -- JSON
    emotion TEXT,
    text TEXT,
    waiting_since REAL,
    seen REAL NOT NULL
);
CREATE TABLE dialogues (
    id INTEGER PRIMARY KEY,
    speaker INTEGER NOT NULL REFERENCES raters,
    listener INTEGER NOT NULL REFERENCES raters,
    state TEXT NOT NULL CHECK (state IN ('open', 'abandoned', 'done')),
    updated REAL NOT NULL,
    speaker_answers TEXT,  -- JSON: what each thought of the other
    listener_answers TEXT
);
CREATE TABLE utterances (
    dialogue INTEGER NOT NULL REFERENCES dialogues,
    position INTEGER NOT NULL,
    rater INTEGER NOT NULL REFERENCES raters,
    text TEXT NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (dialogue, position)
);
CREATE TABLE hits (
    site TEXT NOT NULL,
    batch INTEGER NOT NULL,
    hit_id TEXT NOT NULL,
    reward TEXT NOT NULL,
    PRIMARY KEY (site, batch)
);
"""


class Refused(Exception):
    """A rater's request that is turned down. Its transaction is rolled back."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def is_study(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def study_files(folder: Path) -> list[Path]:
    """The database, and the files that SQLite keeps beside it while it is open."""
    return [folder / f"{FILE_NAME}{ending}" for ending in ("", "-wal", "-shm", "-journal")]


def check_study_outputs(folder: Path, outputs: Sequence[Path]) -> None:
    """Refuse to write what is made from the study in `folder` over it, or where nothing can be."""
    check_outputs(outputs, study_files(folder))


def check_is_new(folder: Path) -> None:
    if is_study(folder):
        raise EmpathyError(f"{folder}: already holds a study; choose another folder")


def create_study(folder: Path, design: Design) -> None:
    check_is_new(folder)
    has_transcripts = any(item.transcripts for item in design.items)
    meta = {
        "format": str(TRANSCRIPTS_FORMAT if has_transcripts else STUDY_FORMAT),
        "design": json.dumps(design.as_json()),
        **{f"{role}_token": new_token() for role in ("link", "owner", "proxy")},
    }
    tasks = [(number, design.items[task.item].id) for number, task in enumerate(design.tasks)]
    with atomic_path(folder / FILE_NAME) as scratch:
        scratch.touch(mode=0o600)  # It holds the tokens, and will hold workers' ids.
        with _plain_errors(folder / FILE_NAME), closing(sqlite3.connect(scratch)) as database:
            database.executescript(f"BEGIN; {_SCHEMA}")
            database.executemany("INSERT INTO meta VALUES (?, ?)", meta.items())
            database.executemany("INSERT INTO tasks (id, item) VALUES (?, ?)", tasks)
            database.commit()
            database.execute("PRAGMA journal_mode = WAL")


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise EmpathyError(f"{path}: {error}") from error


def new_token() -> str:
    return secrets.token_hex(16)


class Study:
    """An open study. Several processes may have it open, but one thread at a time in each."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / FILE_NAME
        if not is_study(folder):
            raise EmpathyError(f"{folder}: not a study; make one with empathy study create")
        # In a read-only folder SQLite cannot make its lock file, and an archive needs none.
        is_archive = not os.access(folder, os.W_OK) and not Path(f"{self._path}-wal").exists()
        address = self._path.resolve().as_uri() + ("?immutable=1" if is_archive else "")
        with _plain_errors(self._path):
            self._database = sqlite3.connect(
                address, timeout=30, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            self._read_meta()
        except BaseException:
            self._database.close()
            raise

    def _read_meta(self) -> None:
        self._database.row_factory = sqlite3.Row
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA foreign_keys = ON")
        meta = {row["key"]: row["value"] for row in self.rows("SELECT * FROM meta")}
        if (version := meta.get("format")) not in (str(STUDY_FORMAT), TRANSCRIPTS_FORMAT):
            raise EmpathyError(
                f"{self._path}: study format {version} is unknown; upgrade parlai_empathy"
            )
        self.design = Design.from_json(json.loads(meta["design"]), str(self._path))
        self.link_token: str = meta["link_token"]
        self.owner_token: str = meta["owner_token"]
        self.proxy_token: str = meta["proxy_token"]

    def __enter__(self) -> "Study":
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        """All of the block's changes or none. Its reads see one moment."""
        self.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            self._database.rollback()
            raise

    def execute(self, statement: str, *values: Any) -> int:
        """Gives the id of the row, where one was inserted."""
        with _plain_errors(self._path):
            return self._database.execute(statement, values).lastrowid or 0

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with _plain_errors(self._path):
            return self._database.execute(query, values).fetchall()

    def row(self, query: str, *values: Any) -> Any:
        """The first row, or None."""
        return next(iter(self.rows(query, *values)), None)
