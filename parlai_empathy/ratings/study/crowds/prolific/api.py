"""Requests to Prolific's API: the token, throttling, paging and errors.

It follows https://docs.prolific.com/api-reference/introduction.
"""

import itertools
import json
import os
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study.web.serving import is_loopback

TOKEN_VARIABLE, ADDRESS_VARIABLE = "PROLIFIC_TOKEN", "PROLIFIC_URL"
_API, _PARTICIPANTS_SITE = "https://api.prolific.com", "https://app.prolific.com"
#: Between tries, in seconds. Prolific asks for exponential back-off.
PAUSES = (1, 2, 4, 8, 16, 32, 60)
_TIMEOUT_SECONDS = 60
_PAGE_SIZE = 100

Json = dict[str, Any]


class Declined(EmpathyError):
    """Prolific answered that it did not do what was asked."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Unanswered(EmpathyError):
    """No usable answer came, so Prolific may or may not have done what was asked."""


def stand_in_address() -> str | None:
    """Give the address that replaces Prolific's in a trial. The token goes to no other host."""
    address = os.environ.get(ADDRESS_VARIABLE, "").strip().rstrip("/")
    if address in ("", _API):
        return None
    if not is_loopback(urlsplit(address).hostname or ""):
        raise EmpathyError(f"{ADDRESS_VARIABLE}={address}: only a stand-in on loopback; unset it")
    return address


class Api:
    """Prolific, or its stand-in, for the owner of the token in the environment."""

    def __init__(self) -> None:
        stand_in = stand_in_address()
        self.is_stand_in = stand_in is not None
        self._root, self._site = stand_in or _API, stand_in or _PARTICIPANTS_SITE
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not self._token:
            raise EmpathyError(f"set {TOKEN_VARIABLE} to an API token from Prolific's website")
        if not (self._token.isascii() and self._token.isprintable()) or " " in self._token:
            raise EmpathyError(f"{TOKEN_VARIABLE}: holds more than a token; copy it again")

    def completion_link(self, code: str) -> str:
        return f"{self._site}/submissions/complete?cc={code}"

    def get(self, path: str, **query: object) -> Any:
        return self._request("GET", path, query=query, may_repeat=True)

    def patch(self, path: str, body: Json) -> Any:
        return self._request("PATCH", path, body=body, may_repeat=True)

    def post(self, path: str, body: Json | None = None, *, may_repeat: bool) -> Any:
        """Send a POST. Unless `may_repeat`, only a throttled one is sent again."""
        return self._request("POST", path, body=body, may_repeat=may_repeat)

    def listed(self, path: str, *, by_offset: bool = False, **query: object) -> list[Json]:
        """Give every entry of a list. Some lists are paged by number, and some by offset."""
        entries: dict[str, Json] = {}
        for number in itertools.count(1):
            before = len(entries)
            paging = (
                {"limit": _PAGE_SIZE, "offset": before}
                if by_offset
                else {"page_size": _PAGE_SIZE, "page": number}
            )
            page = self.get(path, **query, **paging)
            entries |= {entry["id"]: entry for entry in page["results"]}
            count = page.get("meta", {}).get("count")
            if len(entries) == before or (count is not None and len(entries) >= count):
                break
        return list(entries.values())

    def _request(
        self,
        method: str,
        path: str,
        *,
        may_repeat: bool,
        query: Mapping[str, Any] | None = None,
        body: Json | None = None,
    ) -> Any:
        for pause in PAUSES:
            try:
                return self._request_once(method, path, query, body)
            except Declined as error:
                if error.status != 429:
                    raise
            except Unanswered:
                if not may_repeat:
                    raise
            time.sleep(pause)
        return self._request_once(method, path, query, body)

    def _request_once(
        self, method: str, path: str, query: Mapping[str, Any] | None, body: Json | None
    ) -> Any:
        place = f"Prolific, {method} {path}"
        try:
            with requests.Session() as session:
                session.trust_env = not self.is_stand_in  # No proxy for loopback.
                answer = session.request(
                    method,
                    f"{self._root}/api/v1/{path}",
                    params=query,
                    json=body,
                    auth=self._sign,  # As a plain header, an entry in .netrc would replace it.
                    timeout=_TIMEOUT_SECONDS,
                    allow_redirects=False,
                )
        except requests.RequestException as error:
            raise Unanswered(f"{place}: no answer ({type(error).__name__})") from error
        status = answer.status_code
        if status == 401:
            raise Declined(status, f"Prolific does not accept the token in {TOKEN_VARIABLE}")
        if status >= 300:
            message = f"{place}: {status} {_reason(answer).replace(self._token, '[token]')[:300]}"
            is_refusal = 400 <= status < 500 and status != 408
            raise Declined(status, message) if is_refusal else Unanswered(message)
        if status == 202:  # Accepted, which is all that there is to know.
            return None
        try:
            return answer.json()
        except ValueError as error:
            raise Unanswered(f"{place}: the answer is not JSON") from error

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Token {self._token}"
        return request


def _reason(answer: requests.Response) -> str:
    try:
        detail = answer.json()["error"]["detail"]
    except (ValueError, KeyError, TypeError):
        return answer.reason or ""
    return detail if isinstance(detail, str) else json.dumps(detail, ensure_ascii=False)
