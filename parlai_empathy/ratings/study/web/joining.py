"""The raters' link: consent, coming back, and a study that is full."""

import hashlib
import hmac
from collections.abc import Callable
from sqlite3 import Row

from fastapi import Request, Response

from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.study import assignments, collection, exits, raters
from parlai_empathy.ratings.study.store import Refused, Study, new_token
from parlai_empathy.ratings.study.web import pages, requests
from parlai_empathy.ratings.study.web.group_commit import GroupCommit
from parlai_empathy.ratings.study.web.requests import Form, html, redirect

_ID_PARAMETERS = ("PROLIFIC_PID", "workerId", "rater")
_COOKIE_SECONDS = 30 * 86_400


class Entrance:
    def __init__(self, study: Study, disk: GroupCommit, clock: Callable[[], float]) -> None:
        self._study, self._disk, self._now = study, disk, clock

    async def show_consent(self, link: str, request: Request) -> Response:
        """Show the consent page, or send a returning rater on to their work.

        It stores nothing, so that a link checker or a mail scanner is no rater.
        """
        check_link(link, self._study.link_token)
        study, name = self._study, id_in_address(request)
        lacks_id = requests.is_placeholder(name)
        name = "" if lacks_id else name
        with study.transaction(writes=False):
            known = self._returning(request, name)
            # After a finished rater, the next person at a shared computer may give their own id.
            if known and (name or not known["finished"] or not self._has_room()):
                return redirect(f"../rate/{known['token']}")
            if self._has_started(name):
                return html(pages.render("started.html", study.design))
            if not self._has_room():
                return html(pages.exit_page(study, exits.FULL))
            return html(pages.consent_page(study, name, lacks_id, known, self._now()))

    async def join(self, link: str, request: Request) -> Response:
        check_link(link, self._study.link_token)
        form, study = await requests.read_form(request), self._study
        if form.get("decline"):
            # Its page says that nothing is stored, which would be untrue of someone who has begun.
            if self._has_started(requests.checked_id(form.get("rater", ""))):
                return html(pages.render("started.html", study.design), 409)
            return html(pages.exit_page(study, exits.NO_CONSENT))
        name = consenting_id(form)
        token = self._token_for(form, name)
        with study.transaction():
            rater = self._returning(request, name) or self._rater(token)
            if not rater:
                if self._has_started(name):
                    raise Refused(
                        409,
                        "This id has already started. Go on in the browser where you began, "
                        "or ask the researcher for your personal link.",
                    )
                if not self._has_room():
                    return html(pages.exit_page(study, exits.FULL), 410)
                rater = raters.add_rater(study, name, token=token)
                raters.note_arrival(study, rater["id"], self._now())
        await self._disk.wait()
        response = redirect(f"../rate/{rater['token']}")
        for cookie in {self._cookie(name), self._cookie("")}:
            is_https = request.url.scheme == "https"
            response.set_cookie(
                cookie, rater["token"], max_age=_COOKIE_SECONDS, httponly=True, secure=is_https
            )
        return response

    def _has_started(self, name: str) -> bool:
        return bool(self._study.row("SELECT 1 FROM raters WHERE name = ?", name))

    def _has_room(self) -> bool:
        work = collection if self._study.design.kind == "collection" else assignments
        return bool(work.has_room(self._study, self._now()))

    def _cookie(self, name: str) -> str:
        """An id is no secret, so it takes this cookie to come back under one.

        The cookie of the empty id holds whoever last started in the browser.
        """
        return f"rater_{fingerprint([self._study.design.id, name])}"

    def _returning(self, request: Request, name: str) -> Row | None:
        return self._rater(request.cookies.get(self._cookie(name)))

    def _rater(self, token: str | None) -> Row | None:
        rater: Row | None = self._study.row("SELECT * FROM raters WHERE token = ?", token)
        return rater

    def _token_for(self, form: Form, name: str) -> str:
        """One consent page gives one token: a double click drops the first click's cookie."""
        if not (visit := form.get("visit")):
            return new_token()
        return derived_token(self._study, f"rater {visit} {name}")


def derived_token(study: Study, purpose: str) -> str:
    """Give a token that is the same each time, and that only the study can work out."""
    digest = hmac.new(study.owner_token.encode(), purpose.encode(), hashlib.sha256)
    return digest.hexdigest()[:32]


def check_link(link: str, token: str) -> None:
    if not requests.is_same(link, token):
        raise Refused(404, "This link is not valid.")


def id_in_address(request: Request) -> str:
    given = (request.query_params.get(parameter) for parameter in _ID_PARAMETERS)
    return requests.checked_id(next(filter(None, given), ""))


def consenting_id(form: Form) -> str:
    if form.get("consent") != "yes":
        raise Refused(422, "You can only take part if you agree.")
    if requests.is_placeholder(name := requests.checked_id(form.get("rater", ""))):
        raise Refused(422, f"{name} only stands for an id. Please type your own.")
    return name
