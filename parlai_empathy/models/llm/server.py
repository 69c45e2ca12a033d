"""Any OpenAI-compatible server. No answer that has arrived is lost, or asked for again."""

import json
import logging
import math
import random
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.base import LLM, Completion, Illustrated, LLMSettings, Prompt
from parlai_empathy.models.llm.cache import Answer, AnswerCache
from parlai_empathy.models.llm.endpoint import CallFailed, Endpoint, TooLong, checked_url
from parlai_empathy.models.llm.parser import without_reasoning

ATTEMPTS = 7
FIRST_PAUSE_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 600
#: A server's tokenizer is unknown, so limits and dry runs go by this.
CHARACTERS_PER_TOKEN = 4

_log = logging.getLogger(__name__)


class _Stopped(Exception):
    """Another request has failed, or the user has pressed Ctrl-C."""


def _content(prompt: Prompt, text: str) -> str | list[dict[str, Any]]:
    if not isinstance(prompt, Illustrated):
        return text
    images = [{"type": "image_url", "image_url": {"url": url}} for url in prompt.images]
    return [{"type": "text", "text": text}, *images]


class ServedLLM(LLM):
    def __init__(self, settings: LLMSettings) -> None:
        super().__init__(settings)
        self._url = checked_url(settings.url or "")
        self._cache = AnswerCache(self._url)
        if taken := settings.request_fields.keys() & {"model", "messages", "stream", "n"}:
            raise EmpathyError(f"--llm-options: {min(taken)} cannot be changed")
        if not settings.dry_run:
            self._cache.check_writable()
            self._endpoint = Endpoint(self._url, settings.timeout_seconds)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        #: One lock for each distinct request, so that twins wait for one answer.
        self._asking: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._counted: set[str] = set()
        self._sent = 0
        self._quiet_until = 0.0
        self._served_as: set[str] = set()

    def signature(self) -> dict[str, Any]:
        return {
            "llm": self.settings.name,
            "llm_url": self._url,
            "served_as": ",".join(sorted(self._served_as)) or None,
            "request": json.dumps(self._decoding(), sort_keys=True, separators=(",", ":")),
            **super().signature(),
        }

    def complete(self, prompts: Sequence[Prompt]) -> list[Completion]:
        self._stop.clear()
        self._asking.clear()
        # Leaving the block waits for the requests in flight, which are paid for already.
        with ThreadPoolExecutor(self.settings.batch_size) as pool:
            try:
                futures = [pool.submit(self._complete_or_stop, prompt) for prompt in prompts]
                errors = [future.exception() for future in futures]
            except BaseException:
                self._stop.set()
                raise
        if failures := [e for e in errors if e is not None and not isinstance(e, _Stopped)]:
            raise failures[0]
        return [future.result() for future in futures]

    def _complete_or_stop(self, prompt: Prompt) -> Completion:
        try:
            return self._complete(prompt)
        except BaseException:
            self._stop.set()
            raise

    def _complete(self, prompt: Prompt) -> Completion:
        limit = self.settings.prompt_tokens or math.inf
        for version, text in enumerate(prompt()):
            if (estimate := math.ceil(len(text) / CHARACTERS_PER_TOKEN)) > limit:
                continue
            messages = [{"role": "user", "content": _content(prompt, text)}]
            request = {"model": self.settings.name, "messages": messages, **self._decoding()}
            if self.settings.dry_run:
                return self._count(request, estimate, shortened=version > 0)
            try:
                return self._answer(request, text, shortened=version > 0)
            except TooLong:
                continue
        raise EmpathyError(
            f"--llm {self.settings.name}: even the shortest prompt is too long for the server "
            "or for --text-truncate; --label-truncate counts against the server's limit too"
        )

    def _decoding(self) -> dict[str, Any]:
        fields = {"temperature": 0, "max_tokens": self.settings.answer_tokens}
        if "max_completion_tokens" in self.settings.request_fields:
            del fields["max_tokens"]
        return {
            k: v for k, v in {**fields, **self.settings.request_fields}.items() if v is not None
        }

    def _count(self, request: dict[str, Any], size: int, shortened: bool) -> Completion:
        key = fingerprint(request)
        with self._lock:
            is_new = key not in self._counted and self._cache.get(request) is None
            self._counted.add(key)
        most = request.get("max_completion_tokens") or request.get("max_tokens") or 0
        if not is_new:
            return Completion(shortened=shortened)
        return Completion(shortened=shortened, requests=1, prompt_tokens=size, answer_tokens=most)

    def _answer(self, request: dict[str, Any], text: str, shortened: bool) -> Completion:
        with self._lock:
            asking = self._asking[text]
        with asking:
            attempts = 0
            if (answer := self._cache.get(request)) is None:
                answer, attempts = self._ask(request)
                self._cache.put(request, answer)
        if answer.cut_off and not without_reasoning(answer.text):
            raise self.all_reasoning()
        self._note_model(answer.served_as)
        return Completion(
            text=answer.text,
            shortened=shortened,
            cut_off=answer.cut_off,
            refused=answer.refused,
            requests=attempts,
            prompt_tokens=answer.prompt_tokens if attempts else 0,
            answer_tokens=answer.answer_tokens if attempts else 0,
        )

    def _ask(self, request: dict[str, Any]) -> tuple[Answer, int]:
        attempt = 0
        while True:
            attempt += 1
            self._take_turn()
            try:
                return self._endpoint.call(request), attempt
            except CallFailed as failure:
                if failure.final or attempt == ATTEMPTS:
                    raise self._stopped(f"{failure} (attempt {attempt})") from None
                self._back_off(failure, attempt)

    def _back_off(self, failure: CallFailed, attempt: int) -> None:
        if failure.wait is not None:
            if failure.wait > LONGEST_WAIT_SECONDS:
                raise self._stopped(f"{failure}; it asks to wait {failure.wait:,.0f} s") from None
            with self._lock:  # The limit is the account's, so all requests wait.
                self._quiet_until = max(self._quiet_until, time.monotonic() + failure.wait)
        # The system's generator, because callers seed the global one.
        jitter = random.SystemRandom().uniform(0.75, 1)
        self._stop.wait(FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * jitter)

    def _take_turn(self) -> None:
        while not self._stop.is_set() and (wait := self._quiet_until - time.monotonic()) > 0:
            self._stop.wait(wait)
        with self._lock:
            if self._stop.is_set():
                raise _Stopped
            if self._sent == self.settings.max_requests:
                raise self._stopped(f"reached --llm-max-requests {self._sent}")
            self._sent += 1

    def _stopped(self, cause: str) -> EmpathyError:
        return EmpathyError(
            f"{self._url}: {cause}. Nothing was scored. Every answer so far is kept in "
            f"{self._cache.folder}: run the command again to go on"
        )

    def _note_model(self, served_as: str) -> None:
        # llama.cpp names the path of its file.
        name = PurePath(served_as).name if PurePath(served_as).is_absolute() else served_as
        with self._lock:
            if name and name not in self._served_as:
                self._served_as.add(name)
                if len(self._served_as) > 1:
                    _log.warning(
                        f"--llm {self.settings.name}: the answers, cached ones included, come "
                        f"from several models: {', '.join(sorted(self._served_as))}"
                    )
