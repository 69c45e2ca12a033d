"""World logs that are whole or absent. Cut between two lines, they would pass for a part."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from parlai.core.message import Message
from parlai.utils.distributed import is_distributed, is_primary_worker
from parlai.utils.io import PathManager
from parlai.utils.world_logging import WorldLogger

from parlai_empathy.core.messages import ROLES
from parlai_empathy.core.samples import USER
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path
from parlai_empathy.models import ranks
from parlai_empathy.plugin.stand_ins import standing_in


class WholeLogger(WorldLogger):
    def __init__(self, opt: Any, on_failure: Callable[[EmpathyError], None] | None = None) -> None:
        """`on_failure` takes the error of a failed write, so that the evaluation can go on."""
        super().__init__(opt)
        self._on_failure = on_failure
        if not self.keep_all:
            self.keep_fields.append(ROLES)

    def _add_msgs(self, acts: Sequence[Any], idx: int = 0) -> None:
        """Spell out the role that a message leaves unsaid, since older logs left out all."""
        asked, *answers = acts
        if ROLES not in asked and "conv_id" in asked and "\n" not in asked.get("text", ""):
            asked = Message(asked, **{ROLES: [USER]})
        super()._add_msgs([asked, *answers], idx)

    def write(self, *arguments: Any, **options: Any) -> None:
        self._write(*arguments, **options)
        if not is_distributed():
            return
        # ParlAI has each rank write its part. A run needs them all, under the name that was given.
        part, parts = self.get_logs(), ranks.gather(self.get_logs())
        if is_primary_worker():
            self._logs = list(itertools.chain.from_iterable(parts))
            self._write(self.opt["world_logs"], *arguments[1:], **options)
            self._logs = part

    def _write(self, *arguments: Any, **options: Any) -> None:
        # `_open_whole` makes the folder, and says so in one line if it cannot.
        try:
            with standing_in(PathManager, open=_open_whole, mkdirs=lambda folder: None):
                super().write(*arguments, **options)
        except EmpathyError as error:
            if self._on_failure is None:
                raise
            self._on_failure(error)


@contextmanager
def _open_whole(path: str, mode: str) -> Iterator[IO[Any]]:
    # A reply can hold half of an emoji, and UTF-8 cannot.
    with (
        atomic_path(Path(path)) as scratch,
        scratch.open(mode, encoding="utf-8", errors="replace") as stream,
    ):
        yield stream
