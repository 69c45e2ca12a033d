"""One flush to the disk for all the answers that arrive together.

A flush takes milliseconds. With one for each answer, the last of 50 raters waits for 50.
"""

import asyncio
import os

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study.store import FILE_NAME, Study


class GroupCommit:
    """Takes over what SQLite's `synchronous = FULL` does: flush the log after a commit."""

    def __init__(self, study: Study) -> None:
        study.execute("PRAGMA journal_mode = WAL")  # Another tool may have changed it.
        study.execute("PRAGMA synchronous = NORMAL")
        # SQLite holds no lock on this file, so closing it here releases none.
        self._log = (study.folder / f"{FILE_NAME}-wal").resolve()
        self._next: asyncio.Task[None] | None = None

    async def wait(self) -> None:
        """Return once all that has been committed is on the disk."""
        self._next = self._next or asyncio.create_task(self._flush())
        await asyncio.shield(self._next)

    async def _flush(self) -> None:
        """Runs after the requests that were ready. It blocks, so no commit can slip past it."""
        self._next = None
        try:
            with self._log.open("rb+") as log:
                os.fsync(log.fileno())
        except OSError as error:
            raise EmpathyError(f"{self._log}: cannot write: {error.strerror}") from error
