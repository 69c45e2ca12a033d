"""The routes. Pages are plain forms with no script, so that any browser and keyboard will do.

Handlers use the store on the event loop, with no `await` inside a transaction: one request
never sees another's half-made change.
"""

import asyncio
import json
import logging
import secrets
import time
from collections.abc import Callable, Mapping
from urllib.parse import parse_qsl

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.requests import ClientDisconnect

from parlai_empathy.corpora.files.spreadsheets import csv_text
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study import assignments, chat, collection, raters, results
from parlai_empathy.ratings.study.group_commit import GroupCommit
from parlai_empathy.ratings.study.store import Refused, Study
from parlai_empathy.ratings.study.web import pages
from parlai_empathy.ratings.study.web.serving import is_loopback

MAX_BODY_BYTES = 65_536
_MAX_ID_LENGTH = 100
_ID_PARAMETERS = ("PROLIFIC_PID", "workerId", "rater")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",  # A rater's token is in the address.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_log = logging.getLogger(__name__)


def make_app(
    study: Study,
    responders: Mapping[str, chat.Responder] | None = None,
    completion_code: str | None = None,
    clock: Callable[[], float] = time.time,
) -> FastAPI:
    """`responders` are live chat's agents, by system. `completion_code` replaces raters' own."""
    site = _Site(study, responders or {}, completion_code, clock)
    router = APIRouter()
    router.get("/join/{link}")(site.show_consent)
    router.post("/join/{link}")(site.join)
    router.get("/rate/{token}")(site.show_page)
    router.post("/rate/{token}")(site.take_form)
    router.get("/results/{name}.csv")(site.show_results)
    router.post("/reply")(site.reply_to_proxy)
    app = FastAPI(openapi_url=None, routes=router.routes)
    app.exception_handler(Refused)(site.show_refusal)
    app.exception_handler(EmpathyError)(site.show_failure)
    return app


class _Site:
    def __init__(
        self,
        study: Study,
        responders: Mapping[str, chat.Responder],
        completion_code: str | None,
        clock: Callable[[], float],
    ) -> None:
        self._study, self._design, self._now = study, study.design, clock
        self._responders, self._completion_code = responders, completion_code
        self._disk = GroupCommit(study)
        self._one_reply_at_a_time = asyncio.Lock()  # ParlAI's agents are not thread-safe.

    async def show_consent(self, link: str, request: Request) -> Response:
        self._check_link(link)
        given = (request.query_params.get(parameter) for parameter in _ID_PARAMETERS)
        name = _checked_id(next(filter(None, given), ""))
        return _html(pages.render("consent.html", self._design, name=name))

    async def join(self, link: str, request: Request) -> Response:
        self._check_link(link)
        form, study = await _read_form(request), self._study
        if form.get("consent") != "yes":
            raise Refused(422, "You can only take part if you agree.")
        name = _checked_id(form.get("rater", ""))
        # An id is no secret, so it takes this cookie to come back under one.
        cookie = f"rater_{fingerprint([self._design.id, name])}"
        with study.transaction():
            rater = study.row("SELECT * FROM raters WHERE token = ?", request.cookies.get(cookie))
            if not rater:
                if study.row("SELECT 1 FROM raters WHERE name = ?", name):
                    raise Refused(
                        409,
                        "This id has already started. Go on in the browser where you began, "
                        "or ask the researcher for your personal link.",
                    )
                work = collection if self._design.kind == "collection" else assignments
                if not work.has_room(study, self._now()):
                    raise Refused(410, "This study has all the people it needs. Thank you.")
                rater = raters.add_rater(study, name)
        response = await self._acknowledge(f"../rate/{rater['token']}")
        response.set_cookie(cookie, rater["token"], max_age=30 * 86_400, httponly=True)
        return response

    async def show_page(self, token: str) -> Response:
        study, now = self._study, self._now()
        with study.transaction():
            rater = raters.find_rater(study, token)
            if self._design.kind == "collection":
                if step := collection.current_step(study, rater, now):
                    return _html(pages.collection_page(study, rater, step))
            elif assignment := assignments.current_assignment(study, rater, now):
                return _html(pages.assignment_page(study, rater, assignment))
            is_finished = raters.find_rater(study, token)["finished"]
        code = (self._completion_code or rater["code"]) if is_finished else None
        return _html(pages.render("done.html", self._design, code=code))

    async def take_form(self, token: str, request: Request) -> Response:
        form, study = await _read_form(request), self._study
        if self._design.kind == "chat" and "side" in form:
            await self._take_message(token, form)
            return await self._acknowledge(token)
        with study.transaction():
            rater, now = raters.find_rater(study, token), self._now()
            if self._design.kind == "collection":
                collection.submit(study, rater, form, now)
            else:
                held = assignments.held_assignment(study, rater, form.get("item", ""), now)
                if self._design.kind == "chat" and not chat.is_long_enough(study, held):
                    raise Refused(422, "Please chat a little longer first.")
                assignments.submit(study, rater, held, form, now)
        return await self._acknowledge(token)

    async def _acknowledge(self, next_page: str) -> Response:
        await self._disk.wait()
        return RedirectResponse(next_page, 303, _HEADERS)

    async def _take_message(self, token: str, form: Mapping[str, str]) -> None:
        study = self._study
        with study.transaction():
            pending = chat.read_message(study, raters.find_rater(study, token), form, self._now())
        reply, is_crisis = await self._answer(pending.system, list(pending.history))
        with study.transaction():
            # Once more: the same form may have been sent again while the agent was thinking.
            chat.read_message(study, raters.find_rater(study, token), form, self._now())
            chat.save_exchange(study, pending, reply, is_crisis, self._now())

    async def _answer(self, system: str, history: list[str]) -> tuple[str, bool]:
        async with self._one_reply_at_a_time:
            try:
                return await asyncio.to_thread(chat.answer, self._responders[system], history)
            except Exception as error:
                _log.exception("The agent %s failed to reply", system)
                raise Refused(503, "The chatbot could not reply. Please try again.") from error

    async def show_results(self, name: str, request: Request) -> Response:
        _check_bearer(request, self._study.owner_token)
        if name not in results.TABLES:
            raise Refused(404, f"Choose from {', '.join(results.TABLES)}.")
        with self._study.transaction(writes=False):
            text = csv_text(*results.TABLES[name](self._study))
        return Response("\ufeff" + text, media_type="text/csv", headers=_HEADERS)

    async def reply_to_proxy(self, request: Request) -> Response:
        """For agents/proxy.py, which knows an agent only by its position in the study."""
        if not (request.client and is_loopback(request.client.host)):
            raise Refused(403, "The agents answer only on this machine.")
        _check_bearer(request, self._study.proxy_token)
        try:
            asked = json.loads(await _read_body(request))
            system = dict(enumerate(self._design.systems))[asked["agent"]]
            *earlier, last = (plain_line(text) for text in asked["history"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise Refused(422, 'Send JSON with "agent" and "history".') from error
        reply, is_crisis = await self._answer(system, [*earlier, last])
        return JSONResponse({"text": reply, "is_crisis": is_crisis})

    async def show_refusal(self, request: Request, refusal: Refused) -> Response:
        may_go_on = request.method == "POST" and refusal.status != 404
        page = pages.render("refusal.html", self._design, message=str(refusal), may_go_on=may_go_on)
        return _html(page, refusal.status)

    async def show_failure(self, request: Request, error: EmpathyError) -> Response:
        _log.error("%s", error)
        return await self.show_refusal(
            request, Refused(503, "The study could not save that. Please try again.")
        )

    def _check_link(self, link: str) -> None:
        if not _is_same(link, self._study.link_token):
            raise Refused(404, "This link is not valid.")


def _html(page: str, status: int = 200) -> Response:
    return HTMLResponse(page, status, _HEADERS)


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _check_bearer(request: Request, token: str) -> None:
    if not _is_same(request.headers.get("authorization", ""), f"Bearer {token}"):
        raise Refused(401, "This needs the header Authorization: Bearer TOKEN.")


def _checked_id(text: str) -> str:
    if len(name := plain_line(text)) > _MAX_ID_LENGTH:
        raise Refused(422, f"An id has at most {_MAX_ID_LENGTH} characters.")
    return name


async def _read_body(request: Request) -> bytes:
    """Counts what arrives, since a chunked body declares no length."""
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY_BYTES:
                raise Refused(413, "That is too much to send at once.")
    except ClientDisconnect as error:
        raise Refused(400, "The form arrived only in part.") from error
    return body


async def _read_form(request: Request) -> dict[str, str]:
    try:
        fields = parse_qsl((await _read_body(request)).decode(), max_num_fields=200)
    except ValueError as error:
        raise Refused(400, "The form could not be read.") from error
    if len(form := dict(fields)) < len(fields):
        raise Refused(422, "A question has two answers.")
    return form
