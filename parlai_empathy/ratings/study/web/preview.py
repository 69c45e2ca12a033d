"""The preview: each visit gets the study's pages over an empty store of its own, in memory."""

import json
from collections.abc import Callable
from contextlib import suppress

from fastapi import Request, Response

from parlai_empathy.ratings.study import collection, exits, raters
from parlai_empathy.ratings.study.store import PreviewStudy, Refused, Study
from parlai_empathy.ratings.study.web import joining, pages, requests
from parlai_empathy.ratings.study.web.replies import Agents
from parlai_empathy.ratings.study.web.working import Desk

_MOST_VISITS = 50
_PARTNER = "the preview's partner"
_PARTNERS_TEXT = "This is a script. In the study, another participant writes here."


def preview_token(study: Study) -> str:
    return joining.derived_token(study, "preview")


class Preview:
    def __init__(self, study: Study, agents: Agents, clock: Callable[[], float]) -> None:
        self._study, self._agents, self._now = study, agents, clock
        self._empty = PreviewStudy(study)
        self._visits: dict[str, tuple[Study, Desk]] = {}

    async def show_consent(self, link: str, request: Request) -> Response:
        joining.check_link(link, preview_token(self._study))
        name = joining.id_in_address(request)
        lacks_id = requests.is_placeholder(name)
        page = pages.consent_page(
            self._empty, "" if lacks_id else name, lacks_id, None, self._now()
        )
        return requests.html(page)

    async def join(self, link: str, request: Request) -> Response:
        joining.check_link(link, preview_token(self._study))
        if (form := await requests.read_form(request)).get("decline"):
            return requests.html(pages.exit_page(self._empty, exits.NO_CONSENT))
        joining.consenting_id(form)
        study = PreviewStudy(self._study)
        token = raters.add_rater(study, "")["token"]
        self._visits[token] = study, Desk(study, None, self._agents, self._now)
        if len(self._visits) > _MOST_VISITS:
            self._visits.pop(next(iter(self._visits)))[0].__exit__()
        return requests.redirect(f"../rate/{token}")

    async def show_page(self, token: str, request: Request) -> Response:
        study, desk = self._visit(token)
        if study.design.kind == "collection":
            with study.transaction():
                _play_partner(study, self._now())
        return await desk.show_page(token, request)

    async def take_form(self, token: str, request: Request) -> Response:
        return await self._visit(token)[1].take_form(token, request)

    def _visit(self, token: str) -> tuple[Study, Desk]:
        if token not in self._visits:
            raise Refused(404, "This preview has ended. Open the preview's link to start another.")
        return self._visits[token]


def _play_partner(study: Study, now: float) -> None:
    """Take a scripted partner's steps, so that one person can go through a collection."""
    if not study.row("SELECT 1 FROM situations WHERE text NOT NULL"):
        return
    query = "SELECT * FROM raters WHERE name = ?"
    partner = study.row(query, _PARTNER) or raters.add_rater(study, _PARTNER)
    answers = {f"q_{aspect}": study.design.choices[-1] for aspect in study.design.rubric.aspects}
    with suppress(Refused):  # It is the visitor's turn.
        while step := collection.current_step(study, partner, now):
            emotion = json.loads(step.situation["offered"])[0]
            form = {"item": collection.page_key(step), "emotion": emotion, "text": _PARTNERS_TEXT}
            collection.submit(study, partner, form | answers, now)
