"""Read and check what a request brings, and make the responses."""

import re
import secrets
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.requests import ClientDisconnect

from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study.store import Refused
from parlai_empathy.ratings.study.web import pages
from parlai_empathy.ratings.study.web.serving import is_loopback

MAX_BODY_BYTES = 65_536
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    f"script-src '{pages.script_hash()}'; connect-src 'self'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",  # A rater's token is in the address.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MAX_ID_LENGTH = 100
#: What a site was to replace with the rater's id: {{%PROLIFIC_PID%}}, ${workerId}, [%id%].
_PLACEHOLDER = re.compile(r"\$?\{.*\}|\[?%.*%\]?")
_PROXY_HEADER = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|cf-connecting-ip")
#: A page of live chat has one of each for every chatbot.
_FIELDS_OF_EACH_CHAT = ("text", "position")


class Form(dict[str, str]):
    """The fields by name. Where a name may come twice, `listed` has all its values."""

    def __init__(self, fields: list[tuple[str, str]]) -> None:
        super().__init__(fields)
        self._fields = fields

    def listed(self, name: str) -> list[str]:
        return [value for key, value in self._fields if key == name]


def html(page: str, status: int = 200) -> Response:
    return HTMLResponse(page, status, HEADERS)


def redirect(address: str) -> Response:
    """Give only relative addresses: a reverse proxy may put the pages under any path."""
    return RedirectResponse(address, 303, HEADERS)


def is_from_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def is_local(request: Request) -> bool:
    """Whether it began on this machine. A reverse proxy connects from loopback too."""
    own_name = (request.scope.get("server") or ("",))[0]
    host = request.url.hostname or ""
    return (
        bool(request.client and is_loopback(request.client.host))
        and (is_loopback(host) or host == own_name)
        and not any(map(_PROXY_HEADER.fullmatch, request.headers))
        # Left to its defaults, nginx adds no header and rewrites the host, but speaks HTTP/1.0.
        and request.scope.get("http_version") != "1.0"
    )


def is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def check_bearer(request: Request, token: str) -> None:
    if not is_same(request.headers.get("authorization", ""), f"Bearer {token}"):
        raise Refused(401, "This needs the header Authorization: Bearer TOKEN.")


def checked_id(text: str) -> str:
    if len(name := plain_line(text)) > _MAX_ID_LENGTH:
        raise Refused(422, f"An id has at most {_MAX_ID_LENGTH} characters.")
    return name


def is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(name))


async def read_body(request: Request) -> bytes:
    """Read a request's body, and refuse one that is too large.

    Counts what arrives, since a chunked body declares no length.
    """
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY_BYTES:
                raise Refused(413, "That is too much to send at once.")
    except ClientDisconnect as error:
        raise Refused(400, "The form arrived only in part.") from error
    return body


async def read_form(request: Request) -> Form:
    try:
        text = (await read_body(request)).decode()
        fields = parse_qsl(text, keep_blank_values=True, max_num_fields=200)
    except ValueError as error:
        raise Refused(400, "The form could not be read.") from error
    names = [name for name, _ in fields if name not in _FIELDS_OF_EACH_CHAT]
    if len(set(names)) < len(names):
        raise Refused(422, "A question has two answers.")
    return Form(fields)
