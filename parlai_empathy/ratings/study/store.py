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

#: The first format.
STUDY_FORMAT = 1
#: Items may have `transcripts`.
TRANSCRIPTS_FORMAT = "1.1"
#: It adds the table `visits`, and a design may have `ties`.
CURRENT_FORMAT = "1.2"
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
#: Raters who were imported, or who came under an earlier format, may have no row.
_VISITS = """TABLE visits (
    rater INTEGER PRIMARY KEY,
    joined REAL,
    outcome TEXT,  -- the way out that they were shown
    waited REAL NOT NULL DEFAULT 0  -- seconds, for partners
)"""


class Refused(Exception):
    """A rater's request that is turned down. Its transaction is rolled back."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Repeated(Refused):
    """The very form that was taken already, as a double click sends it."""

    def __init__(self, message: str) -> None:
        super().__init__(409, message)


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
    meta = {
        "format": CURRENT_FORMAT,
        "design": json.dumps(design.as_json()),
        **{f"{role}_token": new_token() for role in ("link", "owner", "proxy")},
    }
    with atomic_path(folder / FILE_NAME) as scratch:
        scratch.touch(mode=0o600)  # It holds the tokens, and will hold workers' ids.
        with _plain_errors(folder / FILE_NAME), closing(sqlite3.connect(scratch)) as database:
            _make_tables(database, design, meta)
            database.execute("PRAGMA journal_mode = WAL")


def _make_tables(database: sqlite3.Connection, design: Design, meta: dict[str, str]) -> None:
    tasks = [(number, design.items[task.item].id) for number, task in enumerate(design.tasks)]
    database.executescript(f"BEGIN; {_SCHEMA} CREATE {_VISITS};")
    database.executemany("INSERT INTO meta VALUES (?, ?)", meta.items())
    database.executemany("INSERT INTO tasks (id, item) VALUES (?, ?)", tasks)
    database.commit()


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise EmpathyError(f"{path}: {error}") from error


def new_token() -> str:
    return secrets.token_hex(16)


class Study:
    """An open study. Several processes may have it open, but one thread at a time in each.

    One of an earlier format is read as it is, and migrated when it is first written to.
    """

    is_preview = False
    _is_outdated = False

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
        version = meta.get("format")
        self._is_outdated = version in (str(STUDY_FORMAT), TRANSCRIPTS_FORMAT)
        if self._is_outdated:
            # An empty stand-in, which needs no leave to write to the study.
            self.execute("PRAGMA temp_store = MEMORY")
            self.execute(f"CREATE TEMP {_VISITS}")
        elif version != CURRENT_FORMAT:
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
        if self._is_outdated and (writes or self._format() == CURRENT_FORMAT):
            self._migrate()
        with self._transaction(writes):
            yield

    def _format(self) -> str:
        return str(self.row("SELECT value FROM meta WHERE key = 'format'")[0])

    def _migrate(self) -> None:
        with self._transaction(writes=True):
            self.execute("DROP TABLE temp.visits")
            if self._format() != CURRENT_FORMAT:  # Another process may have come first.
                self.execute(f"CREATE {_VISITS}")
                self.execute("UPDATE meta SET value = ? WHERE key = 'format'", CURRENT_FORMAT)
        self._is_outdated = False

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[None]:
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


class PreviewStudy(Study):
    """A study's design with no answers, in memory. Nothing that is done to it reaches the study."""

    is_preview = True

    def __init__(self, study: Study) -> None:
        self.folder, self._path, self.design = study.folder, Path("the preview"), study.design
        self._database = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._database.row_factory = sqlite3.Row
        _make_tables(self._database, self.design, {})
