"""Any OpenAI-compatible server. No answer that has arrived is lost, or asked for again."""

import json
import logging
import math
import random
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from parlai_empathy import progress
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.base import (
    LLM,
    Completion,
    Illustrated,
    LLMSettings,
    Prompt,
    PromptFailed,
    messages_of,
    sampling_of,
)
from parlai_empathy.models.llm.parser import without_reasoning
from parlai_empathy.models.llm.served import decoding
from parlai_empathy.models.llm.served.cache import Answer, AnswerCache
from parlai_empathy.models.llm.served.endpoint import CallFailed, Endpoint, TooLong, checked_url
from parlai_empathy.models.llm.served.symptoms import closes_unopened_reasoning, was_prompt_cut
from parlai_empathy.models.llm.served.traffic import Gate, Stopped, in_threads

ATTEMPTS = 7
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60
LONGEST_WAIT_SECONDS = 600
#: A server's tokenizer is unknown, so limits and dry runs go by this.
CHARACTERS_PER_TOKEN = 4
#: So many new failures in a row are more likely the server's or the settings' than the prompts'.
MOST_FAILURES_IN_A_ROW = 20

_log = logging.getLogger(__name__)


@dataclass
class _Job:
    """One prompt's signal to stop, and what it has cost so far."""

    stop: threading.Event
    requests: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0


class _FieldsChanged(Exception):
    """The server refused a field, so the request must be made anew without it."""


def _messages(prompt: Prompt, text: str) -> list[dict[str, Any]]:
    messages = messages_of(text)
    if isinstance(prompt, Illustrated):
        images = [{"type": "image_url", "image_url": {"url": url}} for url in prompt.images]
        messages[-1]["content"] = [{"type": "text", "text": messages[-1]["content"]}, *images]
    return messages


def _pause_seconds(attempt: int, rate_limited: bool) -> float:
    """Rate limits are by the minute, so their pauses must add up to more than one."""
    growth: int = (3 if rate_limited else 2) ** (attempt - 1)
    # The system's generator, because callers seed the global one.
    jitter = random.SystemRandom().uniform(0.75, 1)
    return min(FIRST_PAUSE_SECONDS * growth, LONGEST_PAUSE_SECONDS) * jitter


class ServedLLM(LLM):
    def __init__(self, settings: LLMSettings) -> None:
        super().__init__(settings)
        self._url = checked_url(settings.url or "")
        self._cache = AnswerCache(self._url)
        if taken := settings.request_fields.keys() & {"model", "messages", "stream", "n"}:
            raise EmpathyError(f"--llm-options: {min(taken)} cannot be changed")
        if not settings.dry_run:
            self._cache.check_writable()
            self._endpoint = Endpoint(self._url, settings.timeout_seconds, settings.key_variable)
        self._lock = threading.Lock()
        self._gate = Gate(settings.batch_size)
        self._counted: set[str] = set()
        self._sent = self._failures_in_a_row = 0
        self._served_as: set[str] = set()
        self._warned: set[str] = set()
        self._model = {"model": settings.name, **decoding.without_limit(settings.request_fields)}
        self._opens_reasoning = self._cache.opens_reasoning(self._model)
        self._gave_untagged_cut_off = False
        self._unsupported: set[str] = set()
        for field in self._cache.unsupported_fields(self._model):
            self._leave_out(field)

    def signature(self) -> dict[str, Any]:
        return {
            "llm": self.settings.name,
            "llm_url": self._url,
            "served_as": ",".join(sorted(self._served_as)) or None,
            "request": json.dumps(self._decoding(), sort_keys=True, separators=(",", ":")),
            **super().signature(),
        }

    def complete(self, prompts: Sequence[Prompt]) -> list[Completion]:
        def complete_one(index: int, stop: threading.Event) -> Completion:
            job = _Job(stop)
            try:
                completion = self._complete(prompts[index], job)
            except PromptFailed as failure:
                completion = self._failed(failure, index)
            return _with_cost(completion, job)

        completions = in_threads(complete_one, len(prompts), self.settings.batch_size)
        completions = self._without_untagged_reasoning(completions)
        if not self.settings.dry_run:
            self._limit_failures(prompts, completions)
        return completions

    def _limit_failures(self, prompts: Sequence[Prompt], completions: Sequence[Completion]) -> None:
        """Stop after many failures in a row. Each counts once, so a rerun always gets further."""
        for prompt, completion in zip(prompts, completions, strict=True):
            if not completion.failed:
                self._failures_in_a_row = 0
                continue
            request = self._request(prompt, next(prompt()))
            if not self._cache.has_failed(request):
                self._cache.note_failure(request)
                self._failures_in_a_row += 1
            if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                raise EmpathyError(
                    f"{MOST_FAILURES_IN_A_ROW} prompts in a row failed, so the fault may not be "
                    f"theirs; the last: {completion.failed}. {self._way_on()}"
                )

    def _complete(self, prompt: Prompt, job: _Job) -> Completion:
        limit = self.settings.prompt_tokens or math.inf
        for version, text in enumerate(prompt()):
            if (estimate := math.ceil(len(text) / CHARACTERS_PER_TOKEN)) > limit:
                continue
            if self.settings.dry_run:
                self._count(self._request(prompt, text), estimate, job)
                return Completion(shortened=version > 0)
            try:
                return self._completion(self._answer(prompt, text, job), text, version > 0)
            except TooLong:
                continue
        raise PromptFailed(
            f"--llm {self.settings.name}: even the shortest prompt is too long for the server or "
            f"for --text-truncate; {self._answer_limit()[1]} counts against the server's limit too"
        )

    def _decoding(self) -> dict[str, Any]:
        return decoding.decoding_fields(self.settings, self._unsupported)

    def _request(self, prompt: Prompt, text: str) -> dict[str, Any]:
        fields = decoding.sampled(self._decoding(), self.settings, sampling_of(text))
        return {"model": self.settings.name, "messages": _messages(prompt, text), **fields}

    def _answer_limit(self) -> tuple[int | None, str]:
        return decoding.answer_limit(self._decoding()), decoding.limit_setting(self.settings)

    def _count(self, request: dict[str, Any], prompt_tokens: int, job: _Job) -> None:
        key = fingerprint(request)
        with self._lock:
            is_twin = key in self._counted
            self._counted.add(key)
        if not (is_twin or self._cache.get(request) or self._cache.finished_within_limit(request)):
            job.requests, job.prompt_tokens = 1, prompt_tokens
            job.answer_tokens = decoding.answer_limit(request) or 0

    def _answer(self, prompt: Prompt, text: str, job: _Job) -> Answer:
        request = self._request(prompt, text)
        if answer := self._cache.get(request):
            return answer
        start = time.monotonic()

        def while_waiting() -> None:
            if job.stop.is_set():
                raise Stopped
            if time.monotonic() - start > self.settings.timeout_seconds:
                self._warn_once("waiting for a request that is being sent already")

        try:
            with self._cache.claim(request, while_waiting):
                if not (answer := self._cache.get(request)):
                    answer = self._cache.finished_within_limit(request) or self._ask(request, job)
                    self._cache.put(request, answer)
        except _FieldsChanged:
            return self._answer(prompt, text, job)
        return answer

    def _completion(self, answer: Answer, prompt: str, shortened: bool) -> Completion:
        self._note_model(answer.served_as)
        content = "\n".join(message["content"] for message in messages_of(prompt))
        if was_prompt_cut(content, answer.prompt_tokens):
            shortened = True
            self._warn_once(
                "the server counted too few tokens for some prompts, so it cut them, perhaps of "
                "their instructions; give --text-truncate, or a larger window under a new name"
            )
        if answer.refused:  # What a filter let through before it stepped in is no answer.
            return Completion(shortened=shortened, refused=True)
        if answer.cut_off and not without_reasoning(answer.text):
            raise self.all_reasoning()
        return Completion(text=answer.text, shortened=shortened, cut_off=answer.cut_off)

    def _without_untagged_reasoning(self, completions: list[Completion]) -> list[Completion]:
        """Where the template opens `<think>`, a cut-off answer that never closes it is thoughts."""
        if any(closes_unopened_reasoning(completion.text) for completion in completions):
            self._opens_reasoning = True
            self._cache.note_opens_reasoning(self._model)
        if self._opens_reasoning and self._gave_untagged_cut_off:
            # The caller has taken those thoughts for an answer. A rerun knows from the start.
            raise EmpathyError(f"{self.all_reasoning()}. {self._way_on()}")
        checked = []
        for index, completion in enumerate(completions):
            if completion.cut_off and "</think>" not in completion.text:
                if self._opens_reasoning:
                    completion = _with_cost(self._failed(self.all_reasoning(), index), completion)
                else:
                    self._gave_untagged_cut_off = True
            checked.append(completion)
        return checked

    def _ask(self, request: dict[str, Any], job: _Job) -> Answer:
        attempt = 1
        while True:
            try:
                with self._gate.passage(job.stop) as width:
                    return self._send(request, job)
            except CallFailed as failure:
                if failure.unsupported and self._can_do_without(failure.unsupported, request):
                    raise _FieldsChanged from None
                if failure.crowded and width > 1:  # Not an attempt: it has yet to be tried alone.
                    if self._gate.narrow_to(width // 2):
                        self._warn_once(f"the server is full; sending {width // 2} at a time")
                    continue
                if failure.final or attempt == ATTEMPTS:
                    kind = self._stopped if failure.hits_all else self._prompt_failed
                    raise kind(f"{failure} (attempt {attempt})") from None
                self._back_off(failure, attempt, job)
                attempt += 1

    def _send(self, request: dict[str, Any], job: _Job) -> Answer:
        with self._lock:
            if self._sent == self.settings.max_requests:
                raise self._stopped(f"reached --llm-max-requests {self._sent}")
            self._sent += 1
        job.requests += 1
        answer = self._endpoint.call(request)
        job.prompt_tokens, job.answer_tokens = answer.prompt_tokens, answer.answer_tokens
        return answer

    def _back_off(self, failure: CallFailed, attempt: int, job: _Job) -> None:
        if failure.wait is not None:
            if failure.wait > LONGEST_WAIT_SECONDS:
                raise self._stopped(f"{failure}; it asks to wait {failure.wait:,.0f} s") from None
            self._gate.close_for(failure.wait)  # The limit is the account's, so all requests wait.
        cause = "is limiting the rate" if failure.rate_limited else "failed"
        with progress.step(f"The server {cause}; waiting for attempt {attempt + 1} of {ATTEMPTS}"):
            job.stop.wait(max(_pause_seconds(attempt, failure.rate_limited), failure.wait or 0))

    def _can_do_without(self, field: str, request: dict[str, Any]) -> bool:
        """Stop sending a field that the server refuses, in this run and in later ones."""
        without = decoding.decoding_fields(self.settings, {field})
        if field not in decoding.WITHOUT_FIELD or field not in request or field in without:
            return False
        self._cache.note_unsupported(self._model, field)
        self._leave_out(field)
        return True

    def _leave_out(self, field: str) -> None:
        self._unsupported.add(field)
        self._warn_once(f"the server refuses {field}, so {decoding.WITHOUT_FIELD.get(field)}")

    def _way_on(self) -> str:
        return (
            f"Nothing was scored. Every answer so far is kept in {self._cache.folder}: "
            "run the command again to go on"
        )

    def _stopped(self, cause: str) -> EmpathyError:
        if cause.startswith("HTTP 404"):
            ending = "" if "/v1" in self._url else ", which on most servers ends in /v1"
            cause = f"{cause.rstrip('.')}. Check the name in --llm, and --llm-url{ending}"
        return EmpathyError(f"{self._url}: {cause}. {self._way_on()}")

    def _prompt_failed(self, cause: str) -> EmpathyError:
        return PromptFailed(f"{self._url}: {cause}", self._way_on())

    def _note_model(self, served_as: str) -> None:
        # llama.cpp names the path of its file.
        name = PurePath(served_as).name if PurePath(served_as).is_absolute() else served_as
        with self._lock:
            self._served_as.update([name] if name else [])
            names = sorted(self._served_as)
        if len(names) > 1:
            self._warn_once(
                f"the answers, cached ones included, come from several models: {', '.join(names)}"
            )

    def _warn_once(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                _log.warning(printable(f"--llm {self.settings.name}: {message}"))


def _with_cost(completion: Completion, cost: _Job | Completion) -> Completion:
    return replace(
        completion,
        requests=cost.requests,
        prompt_tokens=cost.prompt_tokens,
        answer_tokens=cost.answer_tokens,
    )
