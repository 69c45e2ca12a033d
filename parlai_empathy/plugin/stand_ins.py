"""Put our own objects in the place of some of ParlAI's for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def standing_in(owner: Any, **stand_ins: Any) -> Iterator[None]:
    """Set these attributes of a module or object until the block ends."""
    originals = {name: getattr(owner, name) for name in stand_ins}
    try:
        for name, stand_in in stand_ins.items():
            setattr(owner, name, stand_in)
        yield
    finally:
        for name, original in originals.items():
            setattr(owner, name, original)
