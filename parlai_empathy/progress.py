"""Say what a slow step is doing, on a terminal and in a log alike. A quick step says nothing."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from parlai_empathy.errors import printable

#: A step is first shown after this many seconds, and then as often again.
SECONDS = 4.0

_Item = TypeVar("_Item")


@dataclass(eq=False)
class Step:
    title: str
    total: int | None = None
    unit: str = ""
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    is_shown: bool = True

    def advance(self, count: int = 1) -> None:
        self.done += count

    def __str__(self) -> str:
        elapsed = time.monotonic() - self.started
        parts = [_duration(elapsed)]
        if self.total:
            parts.insert(0, f"{self.done:,} of {self.total:,} {self.unit}".rstrip())
            if 0 < self.done < self.total:
                left = elapsed * (self.total - self.done) / self.done
                parts.append(f"about {_duration(left)} left")
        elif self.done:
            parts.insert(0, f"{self.done:,} {self.unit}".rstrip())
        return printable(f"{self.title}: {', '.join(parts)}")


#: The open steps, the innermost last. Only that one is shown.
_steps: list[Step] = []


@contextmanager
def step(title: str, total: int | None = None, unit: str = "") -> Iterator[Step]:
    """Show `title` on stderr while the block runs. Call `advance` on the step to count work."""
    current, finished = Step(title, total, unit), threading.Event()
    is_outermost = not _steps
    _steps.append(current)
    if is_outermost:
        # A thread, since loading a model or waiting for a server is one long call.
        threading.Thread(target=_report, args=(finished,), daemon=True).start()
    try:
        yield current
    finally:
        _steps.remove(current)
        finished.set()


@contextmanager
def idle() -> Iterator[None]:
    """Hide the open steps while the block waits for people, as a server does."""
    with step("idle") as waiting:
        waiting.is_shown = False
        yield


def track(
    items: Iterable[_Item], title: str, total: int | None = None, unit: str = ""
) -> Iterator[_Item]:
    """Give the items, and count them as a step."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with step(title, total, unit) as current:
        for item in items:
            yield item
            current.advance()


def _report(finished: threading.Event) -> None:
    while not finished.wait(SECONDS):
        # Whole lines: they read the same in a log, and do not break into a library's warnings.
        with suppress(IndexError, OSError, ValueError):  # The step ended, or stderr was closed.
            if (innermost := _steps[-1]).is_shown:
                sys.stderr.write(f"{innermost}\n")
                sys.stderr.flush()


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
