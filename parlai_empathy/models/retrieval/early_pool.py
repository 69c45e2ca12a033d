"""A pool that is encoded in the background, while a chat replies from the part that is ready."""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait

import torch
from torch import Tensor

from parlai_empathy import progress

#: For so long after the start, a reply waits for the whole pool. A cached one takes far less.
PATIENCE_SECONDS = 8.0
_POLL_SECONDS = 0.05


class EarlyPool:
    """Work starts at once. Call `stop` when the chat ends."""

    def __init__(self, pieces: Iterable[Tensor], size: int) -> None:
        """`pieces` gives the vectors of all `size` replies, in order."""
        self.size = size
        #: How many replies the last call of `vectors` gave.
        self.searched = 0
        self._pieces: list[Tensor] = []
        self._stopping = threading.Event()
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._thread = ThreadPoolExecutor(1)
        self._work = self._thread.submit(self._collect, pieces)

    def _collect(self, pieces: Iterable[Tensor]) -> None:
        for piece in pieces:
            self._pieces.append(piece)
            if self._stopping.is_set():
                return
        self._pieces = [torch.cat(self._pieces)]

    def vectors(self) -> Tensor:
        """Give the vectors of the pool's first replies: all of them, once they are ready."""
        with progress.step("Encoding the pool"):
            while not self._work.done() and (not self._pieces or time.monotonic() < self._deadline):
                wait([self._work], _POLL_SECONDS)
        if self._work.done():
            self._work.result()  # Raises whatever ended the work.
        ready = list(self._pieces)
        vectors = ready[0] if len(ready) == 1 else torch.cat(ready)
        self.searched = len(vectors)
        return vectors

    def stop(self) -> None:
        """Wait for the piece in hand: a thread that is still in torch can crash Python's exit."""
        self._stopping.set()
        self._thread.shutdown()
