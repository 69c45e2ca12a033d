"""A server's answers on disk, one file each, written whole as each arrives."""

import functools
import hashlib
import json
import math
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import cache_folder, write_json, write_text
from parlai_empathy.models.llm.served.decoding import LIMIT_FIELDS, answer_limit, without_limit

CACHE_FORMAT = 1
#: A key is a hash, so an answer under another limit is found only by trying that limit.
#: Limits in use are noted in the cache. These are tried too, for entries with no such note.
_USUAL_LIMITS = (range(1, 4096), range(4096, 2**17 + 1, 128), range(4100, 2**17, 100))
_LOCK_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Answer:
    text: str
    cut_off: bool
    refused: bool
    #: The model that the server says it used.
    served_as: str
    prompt_tokens: int
    answer_tokens: int


class AnswerCache:
    """Keyed on the address and the whole request. The API key is in neither."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.folder = cache_folder("llm")

    def check_writable(self) -> None:
        """To be called before paying for an answer that could not be kept."""
        write_json(self.folder / "format.json", {"format": CACHE_FORMAT})

    def get(self, request: dict[str, Any]) -> Answer | None:
        return _read(self._path(self._key(request)))

    def put(self, request: dict[str, Any], answer: Answer) -> None:
        if (limit := answer_limit(request)) is not None:
            self._note("limits", str(limit))
        write_json(self._path(self._key(request)), asdict(answer))

    def finished_within_limit(self, request: dict[str, Any]) -> Answer | None:
        """An answer that ended of itself under a lower limit: more room would not change it."""
        if not self._stored_keys:
            return None
        highest = answer_limit(request) or math.inf
        limits = [limit for limit in self._earlier_limits if limit <= highest]
        for field in LIMIT_FIELDS:
            # The request is written out once, and only the number changes.
            gap = uuid.uuid4().hex
            content = self._content({**without_limit(request), field: gap})
            before, after = content.split(json.dumps(gap).encode())
            for limit in limits:
                key = hashlib.sha256(b"%b%d%b" % (before, limit, after)).hexdigest()
                answer = _read(self._path(key)) if key in self._stored_keys else None
                if answer is not None and not answer.cut_off:
                    return answer
        return None

    @contextmanager
    def claim(self, request: dict[str, Any], while_waiting: Callable[[], None]) -> Iterator[None]:
        """Be the only thread of any command to ask this. A killed holder's lock ends with it."""
        entry = self._path(self._key(request))
        lock = FileLock(entry.with_suffix(".lock"))
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            while not lock.is_locked:
                try:
                    lock.acquire(timeout=_LOCK_POLL_SECONDS)
                except Timeout:
                    while_waiting()
        except OSError as error:
            raise EmpathyError(
                f"{lock.lock_file}: cannot lock: {error.strerror}; "
                "set EMPATHY_CACHE to another folder"
            ) from error
        try:
            yield
        finally:
            lock.release()
        # The answer is stored by now, so two holders of this lock could do no harm.
        with suppress(OSError):
            Path(lock.lock_file).unlink()

    def unsupported_fields(self, model: dict[str, Any]) -> set[str]:
        """The fields that the server has refused for this model and these options."""
        return self._notes(f"unsupported/{self._key(model)}")

    def note_unsupported(self, model: dict[str, Any], field: str) -> None:
        self._note(f"unsupported/{self._key(model)}", field)

    def opens_reasoning(self, model: dict[str, Any]) -> bool:
        """Whether an answer has shown that the server's template opens `<think>` for this model."""
        return self._key(model) in self._notes("opens_reasoning")

    def note_opens_reasoning(self, model: dict[str, Any]) -> None:
        self._note("opens_reasoning", self._key(model))

    def has_failed(self, request: dict[str, Any]) -> bool:
        """Whether a run has skipped this request. That is no reason not to try it again."""
        return (self.folder / "failed" / self._key(request)).exists()

    def note_failure(self, request: dict[str, Any]) -> None:
        self._note("failed", self._key(request))

    @functools.cached_property
    def _stored_keys(self) -> set[str]:
        return {path.stem for path in self.folder.glob("??/*.json")}

    @functools.cached_property
    def _earlier_limits(self) -> list[int]:
        noted = {int(name) for name in self._notes("limits") if name.isdecimal()}
        return sorted(noted.union(*_USUAL_LIMITS))

    def _note(self, topic: str, name: str) -> None:
        """A note is an empty file, so commands that write at once lose none."""
        if not (path := self.folder / topic / name).exists():
            write_text(path, "")

    def _notes(self, topic: str) -> set[str]:
        return {path.name for path in (self.folder / topic).glob("[!.]*")}

    def _content(self, request: dict[str, Any]) -> bytes:
        return json.dumps([CACHE_FORMAT, self._url, request], sort_keys=True).encode()

    def _key(self, request: dict[str, Any]) -> str:
        return hashlib.sha256(self._content(request)).hexdigest()

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"


def _read(path: Path) -> Answer | None:
    try:
        answer = Answer(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None  # A damaged entry is asked for again.
    return answer if isinstance(answer.text, str) else None
