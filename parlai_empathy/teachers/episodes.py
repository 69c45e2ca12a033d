"""The order in which a teacher gives its episodes, and how it holds them."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any


class Episodes:
    """Episodes by index: held in memory, or for `:stream` read again on each pass."""

    def __init__(self, read: Callable[[], Iterator[Sequence[Any]]], stream: bool) -> None:
        self._read = read
        self._held = None if stream else list(read())
        self.count = self.examples = 0
        for episode in read() if self._held is None else self._held:
            self.count += 1
            self.examples += len(episode)
        self._reader: Iterator[Sequence[Any]] = iter(())
        self._position = self.count
        self._current: Sequence[Any] = ()

    def __getitem__(self, index: int) -> Sequence[Any]:
        if self._held is not None:
            return self._held[index]
        if index < self._position:
            self._reader, self._position = self._read(), -1
        while self._position < index:
            self._current = next(self._reader)
            self._position += 1
        return self._current


class Shuffle:
    """Each episode once an epoch. ParlAI draws with replacement, and so misses a third."""

    def __init__(self, size: int, seed: str) -> None:
        self._random = random.Random(seed)
        self._size = size
        self._left: list[int] = []

    def next(self) -> int:
        if not self._left:
            self._left = self._random.sample(range(self._size), self._size)
        return self._left.pop()
