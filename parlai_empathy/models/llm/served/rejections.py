"""What a server means by an error. No code is common to all servers, so their words are read."""

import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

KEY_VARIABLE = "OPENAI_API_KEY"

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length|prompt length)"
    r"|(prompt|input) is too long|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
_MODERATED = re.compile(
    r"content[ _](filter|policy|management policy)|invalid_prompt|requires moderation"
    r"|flagged_input|prohibited_content|data_inspection_failed|content exists risk",
    re.IGNORECASE,
)
#: llama.cpp says this to every active request when the cache that they share is full.
_CROWDED = "context size has been exceeded"
_UNSUPPORTED = re.compile(
    r"unsupported (?:parameter|value)\W{1,5}(max_tokens|temperature)\b"
    r"|\b(max_tokens|temperature)\W{1,5}(?:is not supported|does not support|is deprecated)",
    re.IGNORECASE,
)
#: Statuses under 500 that pass with time.
_PASSING = (408, 409, 429)
#: The key, the credit, the address or the rate is at fault, and not one prompt. 403 and 503 are
#: not among them: a firewall can block one text, and one prompt can crash a server behind a proxy.
_HIT_ALL = (401, 402, 404, 405, 407, 429)
#: OpenAI's 429 for one request that is over a whole minute's tokens. No pause helps.
_OVER_ANY_RATE = "request too large"
_SHOWN_CHARACTERS = 300


class TooLong(Exception):
    """The server has no room for the prompt."""


class CallFailed(Exception):
    def __init__(
        self,
        cause: str,
        *,
        final: bool = False,
        wait: float | None = None,
        hits_all: bool = False,
        rate_limited: bool = False,
        crowded: bool = False,
        unsupported: str | None = None,
    ) -> None:
        super().__init__(cause)
        #: Asking again cannot help.
        self.final = final
        #: The server's Retry-After, in seconds.
        self.wait = wait
        #: Any other prompt would fail too, so skipping this one cannot help.
        self.hits_all = hits_all
        self.rate_limited = rate_limited
        #: The server has no room for so many requests at a time.
        self.crowded = crowded
        #: The field of the request that the model does not take.
        self.unsupported = unsupported


@dataclass(frozen=True)
class Rejection:
    status: int
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def inside_answer(cls, error: Any) -> "Rejection":
        """An error that came with status 200. Its code is the status that it stands for."""
        body = json.dumps({"error": error})
        code = str(error.get("code")) if isinstance(error, dict) else ""
        if re.fullmatch(r"[45]\d\d", code):
            return cls(int(code), body)
        if "rate_limit" in body:
            return cls(429, body)
        is_invalid = "invalid_request" in body or _MODERATED.search(body)
        return cls(400 if is_invalid else 500, body)

    @property
    def is_moderation(self) -> bool:
        if not _MODERATED.search(self.body):
            return False
        if self.status == 400:
            return not _TOO_LONG.search(self._message)
        # A firewall's page can speak of a content filter too, but it is not JSON.
        return self.status in (403, 422, 451) and bool(self._error)

    def failure(self, key: str) -> TooLong | CallFailed:
        """What to raise. `key` is kept out of its message."""
        is_crowded = self.status >= 500 and _CROWDED in self.body.lower()
        says_too_long = _TOO_LONG.search(self.body) and not is_crowded and self.status != 429
        if self.status == 413 or says_too_long:
            return TooLong()
        cause = f"HTTP {self.status}: {self._shown(key)}"
        if self.status == 429 and _OVER_ANY_RATE in self.body.lower():
            return CallFailed(cause, final=True)
        has_no_credit = "insufficient_quota" in self.body
        unsupported = self._unsupported_field()
        return CallFailed(
            cause,
            final=has_no_credit or (self.status < 500 and self.status not in _PASSING),
            wait=self._wait(),
            hits_all=self.status in _HIT_ALL or has_no_credit or unsupported is not None,
            rate_limited=self.status == 429,
            crowded=is_crowded,
            unsupported=unsupported,
        )

    @property
    def _error(self) -> dict[str, Any]:
        """The body's error object, or an empty one."""
        try:
            content = json.loads(self.body)
            content = content[0] if isinstance(content, list) else content  # As Gemini sends it.
            error = content.get("error", content)
        except (ValueError, LookupError, AttributeError):
            return {}
        return error if isinstance(error, dict) else {"message": error}

    @property
    def _message(self) -> str:
        error = self._error
        if not error.get("message"):
            return self.body
        code, details = error.get("code"), error.get("metadata")
        name = f"{code}: " if isinstance(code, str) else ""
        # OpenRouter says only "Provider returned error", and quotes the provider apart.
        quoted = details.get("raw", "") if isinstance(details, dict) else ""
        return f"{name}{error['message']} {quoted}"

    def _shown(self, key: str) -> str:
        if self.status == 401:  # Servers also quote the two ends of a wrong key.
            return f"check {KEY_VARIABLE}"
        message = self._message.replace(key, "[key]") if key else self._message
        message = " ".join(message.split())[:_SHOWN_CHARACTERS]
        return "".join(filter(str.isprintable, message)).rstrip(".")

    def _unsupported_field(self) -> str | None:
        if self.status not in (400, 422):
            return None
        if match := _UNSUPPORTED.search(self.body):
            return (match[1] or match[2]).lower()
        error = self._error
        if error.get("code") in ("unsupported_parameter", "unsupported_value"):
            return str(error.get("param"))
        return None

    def _wait(self) -> float | None:
        milliseconds = self.headers.get("retry-after-ms", "")
        if re.fullmatch(r"\d+(\.\d*)?", milliseconds):
            return float(milliseconds) / 1000
        return retry_after(self.headers.get("retry-after"))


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
