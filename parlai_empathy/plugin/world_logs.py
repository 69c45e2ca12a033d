"""World logs that are whole or absent. Cut between two lines, they would pass for a part."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from unittest.mock import patch

from parlai.utils.io import PathManager
from parlai.utils.world_logging import WorldLogger

from parlai_empathy.files import atomic_path


class WholeLogger(WorldLogger):
    def write(self, *arguments: Any, **options: Any) -> None:
        with patch.object(PathManager, "open", _open_whole):
            super().write(*arguments, **options)


@contextmanager
def _open_whole(path: str, mode: str) -> Iterator[IO[Any]]:
    with atomic_path(Path(path)) as scratch, scratch.open(mode, encoding="utf-8") as stream:
        yield stream
