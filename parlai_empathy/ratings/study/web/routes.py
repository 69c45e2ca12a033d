"""The routes. Pages are plain forms, so that any browser and keyboard will do.

Handlers use the store on the event loop, with no `await` inside a transaction: one request
never sees another's half-made change.
"""

import json
import logging
import time
from collections.abc import Callable, Mapping

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from parlai_empathy.corpora.files.spreadsheets import csv_text
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study import chat, csv_tables, exits
from parlai_empathy.ratings.study.store import Refused, Study
from parlai_empathy.ratings.study.web import pages, requests
from parlai_empathy.ratings.study.web.group_commit import GroupCommit
from parlai_empathy.ratings.study.web.joining import Entrance
from parlai_empathy.ratings.study.web.preview import Preview
from parlai_empathy.ratings.study.web.replies import Agents
from parlai_empathy.ratings.study.web.requests import MAX_BODY_BYTES
from parlai_empathy.ratings.study.web.serving import STUDY_HEADER
from parlai_empathy.ratings.study.web.working import Desk
from parlai_empathy.safety import crisis_reply

__all__ = ["MAX_BODY_BYTES", "make_app"]


_log = logging.getLogger(__name__)


def make_app(
    study: Study,
    responders: Mapping[str, chat.Responder] | None = None,
    completion_code: str | None = None,
    clock: Callable[[], float] = time.time,
    reply_timeout: float = chat.REPLY_TIMEOUT_SECONDS,
) -> FastAPI:
    """Make the study's site. `completion_code` is stored, and replaces raters' own.

    `responders` are live chat's agents, by system. Several threads call one at once, unless it
    is a `chat.OneAtATime`.
    """
    with study.transaction():  # It also migrates a study of an earlier format.
        if completion_code:
            exits.save_completion_code(study, completion_code)
    if study.design.kind in ("chat", "collection"):
        crisis_reply("Hello.")  # Its first call takes a second, which would hold up every rater.
    disk, agents = GroupCommit(study), Agents(responders or {}, reply_timeout)
    entrance, desk = Entrance(study, disk, clock), Desk(study, disk, agents, clock)
    preview, site = Preview(study, agents, clock), _Site(study, agents)
    router = APIRouter()
    for prefix, joining, working in (("", entrance, desk), ("/preview", preview, preview)):
        router.get(prefix + "/join/{link}")(joining.show_consent)
        router.post(prefix + "/join/{link}")(joining.join)
        router.get(prefix + "/rate/{token}")(working.show_page)
        router.post(prefix + "/rate/{token}")(working.take_form)
    router.get("/")(site.show_front)
    router.get("/results/{name}.csv")(site.show_results)
    router.post("/reply")(site.reply_to_proxy)
    app = FastAPI(openapi_url=None, routes=router.routes)
    app.exception_handler(Refused)(site.show_refusal)
    app.exception_handler(EmpathyError)(site.show_failure)
    app.exception_handler(404)(site.show_not_found)
    app.add_middleware(_NamingStudy, study_id=study.design.id)
    return app


class _NamingStudy:
    def __init__(self, app: ASGIApp, study_id: str) -> None:
        self._app, self._header = app, (STUDY_HEADER.lower().encode(), study_id.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_header(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], self._header]
            await send(message)

        await self._app(scope, receive, send_with_header)


class _Site:
    """What is not a rater's work: the owner's routes, and the pages for errors."""

    def __init__(self, study: Study, agents: Agents) -> None:
        self._study, self._agents = study, agents

    async def show_front(self) -> Response:
        return requests.html(pages.render("front.html", self._study.design))

    async def show_results(self, name: str, request: Request) -> Response:
        requests.check_bearer(request, self._study.owner_token)
        if name not in csv_tables.TABLES:
            raise Refused(404, f"Choose from {', '.join(csv_tables.TABLES)}.")
        with self._study.transaction(writes=False):
            text = csv_text(*csv_tables.TABLES[name](self._study))
        return Response("\ufeff" + text, media_type="text/csv", headers=requests.HEADERS)

    async def reply_to_proxy(self, request: Request) -> Response:
        """For agents/proxy.py, which knows an agent only by its position in the study."""
        if not requests.is_local(request):
            raise Refused(403, "The agents answer only on this machine.")
        requests.check_bearer(request, self._study.proxy_token)
        try:
            asked = json.loads(await requests.read_body(request))
            system = dict(enumerate(self._study.design.systems))[asked["agent"]]
            *earlier, last = (plain_line(text) for text in asked["history"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise Refused(422, 'Send JSON with "agent" and "history".') from error
        reply, is_crisis = await self._agents.reply(system, [*earlier, last])
        return JSONResponse({"text": reply, "is_crisis": is_crisis})

    async def show_refusal(self, request: Request, refusal: Refused) -> Response:
        way_on = "" if request.method == "POST" and refusal.status != 404 else None
        page = pages.refusal_page(self._study, pages.Draft(refusal=refusal), way_on)
        return requests.html(page, refusal.status)

    async def show_failure(self, request: Request, error: EmpathyError) -> Response:
        _log.error("%s", error)
        return await self.show_refusal(
            request, Refused(503, "The study could not save that. Please try again.")
        )

    async def show_not_found(self, request: Request, error: Exception) -> Response:
        return await self.show_refusal(request, Refused(404, "This link is not valid."))
