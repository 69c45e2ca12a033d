"""How much a file may ask of memory. Each limit lies far above any real corpus."""

from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError

MAX_NESTING = 100
MAX_EXPANSION = 500
#: Any file may unpack to this much, however well it was compressed.
FREE_BYTES = 64 * 1024**2
#: About what Python spends on holding even an empty line or cell.
_BYTES_AN_ITEM = 64


class Allowance:
    """Stops a small compressed file from unpacking without end."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._left = max(FREE_BYTES, MAX_EXPANSION * path.stat().st_size)

    def spend(self, size: int) -> None:
        self._left -= size + _BYTES_AN_ITEM
        if self._left < 0:
            raise EmpathyError(
                f"{self._path}: unpacks to more than {MAX_EXPANSION} times its size; "
                "if that is right, give it uncompressed"
            )


def is_too_deep(content: Any) -> bool:
    """Python's own limit varies by version, and what it just admits can still not be printed."""
    level = [content]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [item for c in containers for item in (c.values() if isinstance(c, dict) else c)]
    return True
