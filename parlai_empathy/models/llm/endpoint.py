"""One attempt at a chat completion, with each way that it can fail told apart."""

import email.utils
import json
import math
import os
import re
import time
from typing import Any
from urllib.parse import urlsplit

from parlai_empathy.errors import EmpathyError, import_extra
from parlai_empathy.models.llm.cache import Answer

KEY_VARIABLE = "OPENAI_API_KEY"

# No code is common to OpenAI, vLLM, llama.cpp and the rest, but these words are.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length)|(prompt|input) is too long",
    re.IGNORECASE,
)


class TooLong(Exception):
    """The server has no room for the prompt."""


class CallFailed(Exception):
    def __init__(self, cause: str, *, final: bool = False, wait: float | None = None) -> None:
        super().__init__(cause)
        #: Asking again cannot help.
        self.final = final
        #: The server's Retry-After, in seconds.
        self.wait = wait


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    # Neither message repeats the address: it may hold a secret.
    if not is_address:
        raise EmpathyError("--llm-url: expected an address such as http://127.0.0.1:8080/v1")
    if "@" in parts.netloc or parts.query:
        raise EmpathyError(
            f"--llm-url is saved with the run, so it may hold no password or query; "
            f"put the key in {KEY_VARIABLE}"
        )
    return url.strip().rstrip("/").removesuffix("/chat/completions")


class Endpoint:
    def __init__(self, url: str, timeout_seconds: float) -> None:
        self._openai = import_extra("openai", "llm")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        # The HTTP library's own complaint would quote the key.
        if not (self._key.isascii() and self._key.isprintable()):
            raise EmpathyError(f"{KEY_VARIABLE} holds a character that no key has")
        # The client's retries are off: ours also cover empty answers, and count towards the cap.
        self._client = self._openai.OpenAI(
            base_url=url, api_key=self._key or "none", timeout=timeout_seconds, max_retries=0
        )

    def call(self, request: dict[str, Any]) -> Answer:
        try:
            body = self._client.post("/chat/completions", body=request, cast_to=str)
        except self._openai.APIStatusError as error:
            return self._rejected(error.response)
        except self._openai.APITimeoutError:
            raise CallFailed("timed out; --llm-timeout allows longer") from None
        except self._openai.APIError:
            raise CallFailed("no connection, or it broke off") from None
        return _read_answer(body)

    def _rejected(self, response: Any) -> Answer:
        status, said = response.status_code, " ".join(response.text.split())
        if status == 413 or (status != 429 and _TOO_LONG.search(said)):
            raise TooLong from None
        if status == 400 and "content_filter" in said:
            return Answer("", False, True, "", 0, 0)
        said = said.replace(self._key, "[key]") if self._key else said
        # Servers also quote the two ends of a wrong key.
        said = f"check {KEY_VARIABLE}" if status == 401 else said[:200]
        raise CallFailed(
            f"HTTP {status}: {said}",
            final=status < 500 and status not in (408, 409, 429) or "insufficient_quota" in said,
            wait=retry_after(response.headers.get("retry-after")),
        ) from None


def retry_after(header: str | None) -> float | None:
    """Seconds to wait, from a number or an HTTP date."""
    try:
        seconds = float(header or "")
    except ValueError:
        try:
            seconds = email.utils.parsedate_to_datetime(header or "").timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return None if math.isnan(seconds) else max(0.0, seconds)


def _read_answer(body: str) -> Answer:
    try:
        content = json.loads(body)
        if not content["choices"]:
            raise CallFailed("the answer has no choices")
        choice, used = content["choices"][0], content.get("usage") or {}
        text, finish = choice["message"].get("content"), choice.get("finish_reason")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        refused = finish == "content_filter" or bool(choice["message"].get("refusal"))
        if finish == "error" or not (isinstance(text, str) or refused or finish == "length"):
            raise CallFailed("the answer has no content")
        return Answer(
            text=text if isinstance(text, str) else "",
            cut_off=finish == "length",
            refused=refused,
            served_as=str(content.get("model") or ""),
            prompt_tokens=int(used.get("prompt_tokens") or 0),
            answer_tokens=int(used.get("completion_tokens") or 0),
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CallFailed("the answer is cut off, or is no chat completion") from None
