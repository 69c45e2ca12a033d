"""Send requests side by side, hold them back when a server asks, and stop them all at once."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import TypeVar

#: After Ctrl-C, answers that arrive within this time are still saved.
GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.05

Result = TypeVar("Result")


class Stopped(Exception):
    """Another request has failed, or the user has pressed Ctrl-C."""


def in_threads(
    work: Callable[[int, threading.Event], Result], count: int, width: int
) -> list[Result]:
    """`work(index, stop)` for each index under `count`, `width` at a time, in order.

    An error sets `stop`, and is raised once the work in flight, which is paid for, has ended.
    """
    stop = threading.Event()
    waiting: SimpleQueue[int] = SimpleQueue()
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def take_work() -> None:
        while not stop.is_set():
            try:
                index = waiting.get_nowait()
                results[index] = work(index, stop)
            except (Empty, Stopped):
                return
            except BaseException as error:
                errors[index] = error
                stop.set()

    for index in range(count):
        waiting.put(index)
    # Python waits at exit for a ThreadPoolExecutor's threads, stalled or not, but not for daemons.
    threads = [threading.Thread(target=take_work, daemon=True) for _ in range(min(count, width))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        stop.set()
        # Not `join` again: once interrupted, it can take a running thread for a finished one.
        deadline = time.monotonic() + GRACE_SECONDS
        while set(threads).intersection(threading.enumerate()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        raise
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(count)]


class Gate:
    """Every request passes here, so that what one is told holds for all."""

    def __init__(self, width: int) -> None:
        self._changed = threading.Condition()
        self._width = width
        self._is_narrowed = False
        self._in_flight = 0
        self._closed_until = 0.0

    @contextmanager
    def passage(self, stop: threading.Event) -> Iterator[int]:
        """Wait for a turn. Gives the number of requests that may be in flight at once."""
        with self._changed:
            while not stop.is_set() and not self._is_open():
                self._changed.wait(_POLL_SECONDS)
            if stop.is_set():
                raise Stopped
            self._in_flight += 1
            width = self._width
        try:
            yield width
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify()

    def close_for(self, seconds: float) -> None:
        with self._changed:
            self._closed_until = max(self._closed_until, time.monotonic() + seconds)

    def narrow_to(self, width: int) -> bool:
        """Let no more than `width` through at once. False if that was so already."""
        with self._changed:
            if width >= self._width:
                return False
            self._width, self._is_narrowed = width, True
            return True

    def _is_open(self) -> bool:
        is_full = self._is_narrowed and self._in_flight >= self._width
        return not is_full and time.monotonic() >= self._closed_until
