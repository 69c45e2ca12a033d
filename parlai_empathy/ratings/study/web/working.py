"""A rater's own link: their next page, and the forms that they send from it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from sqlite3 import Row

from fastapi import Request, Response

from parlai_empathy.ratings.study import assignments, chat, collection, raters
from parlai_empathy.ratings.study.store import Refused, Repeated, Study
from parlai_empathy.ratings.study.web import pages
from parlai_empathy.ratings.study.web.group_commit import GroupCommit
from parlai_empathy.ratings.study.web.pages import Draft
from parlai_empathy.ratings.study.web.replies import Agents
from parlai_empathy.ratings.study.web.requests import (
    Form,
    html,
    is_from_browser,
    read_form,
    redirect,
)


class Desk:
    def __init__(
        self, study: Study, disk: GroupCommit | None, agents: Agents, clock: Callable[[], float]
    ) -> None:
        self._study, self._disk, self._agents, self._now = study, disk, agents, clock
        #: By assignment and side, the message that an agent is working on.
        self._unanswered: dict[tuple[int, int], tuple[chat.Pending, asyncio.Task[None]]] = {}

    async def show_page(self, token: str, request: Request) -> Response:
        study = self._study
        with study.transaction():
            rater = raters.find_rater(study, token)
            if study.design.kind == "collection":
                return html(self._collection_page(rater))
            key = request.query_params.get("item", "")
            if (asked := assignments.find_assignment(study, rater, key)) and asked["answers"]:
                return html(pages.assignment_page(study, rater, asked))
            if not (current := assignments.current_assignment(study, rater, self._now())):
                return html(pages.last_page(study, rater))
            # Each item has its own address, so that Back leads to it and not to the next one.
            if is_from_browser(request) and key != current["token"]:
                return redirect(f"{token}?item={current['token']}")
            # After a reload, the messages that are still unanswered go back in their boxes.
            texts = {
                pending.side: pending.history[-1]
                for pending, _ in self._unanswered.values()
                if pending.assignment == current["id"]
            }
            return html(pages.assignment_page(study, rater, current, Draft(texts)))

    async def take_form(self, token: str, request: Request) -> Response:
        form, study = await read_form(request), self._study
        rater = raters.find_rater(study, token)
        draft = _draft(form)
        is_message = study.design.kind == "chat" and "side" in form
        try:
            if is_message:
                side, message = _message(form)
                draft = replace(draft, side=side)
                await self._take_message(rater, message)
            else:
                with study.transaction():
                    self._take_answers(rater, form)
        except Repeated:
            # A program is told of the repeat. To a person, a double click is one click.
            if not is_from_browser(request):
                raise
        except Refused as refusal:
            page = self._refusal_page(rater, form, replace(draft, refusal=refusal))
            return html(page, refusal.status)
        if self._disk:
            await self._disk.wait()
        others = {side: text for side, text in draft.texts.items() if side != draft.side}
        if is_message and (others or draft.answers):
            # Sent without JavaScript. A redirect would lose the rest of the form.
            held = assignments.find_assignment(study, rater, form["item"])
            if held:
                return html(pages.assignment_page(study, rater, held, replace(draft, texts=others)))
        return redirect(token)

    def _take_answers(self, rater: Row, form: Form) -> None:
        study, now = self._study, self._now()
        if study.design.kind == "collection":
            collection.submit(study, rater, form, now)
            return
        assignments.refuse_repeat(study, rater, form)
        held = assignments.held_assignment(study, rater, form.get("item", ""), now)
        if study.design.kind == "chat" and not chat.is_long_enough(study, held):
            raise Refused(422, "Please chat a little longer first.")
        assignments.submit(study, rater, held, form, now)

    async def _take_message(self, rater: Row, message: dict[str, str]) -> None:
        with self._study.transaction():
            pending = chat.read_message(self._study, rater, message, self._now())
        key = pending.assignment, pending.side
        if key not in self._unanswered:
            exchange = asyncio.create_task(self._exchange(rater, message, pending))
            self._unanswered[key] = pending, exchange
        earlier, exchange = self._unanswered[key]
        if earlier != pending:
            raise Refused(409, "The chatbot is still answering your last message. Please wait.")
        await asyncio.shield(exchange)  # A second click waits for the first one's reply.

    async def _exchange(self, rater: Row, message: dict[str, str], pending: chat.Pending) -> None:
        try:
            reply, is_crisis = await self._agents.reply_in_time(pending.system, pending.history)
            with self._study.transaction():
                # Once more: the item may have been saved or lost while the agent was thinking.
                chat.read_message(self._study, rater, message, self._now())
                chat.save_exchange(self._study, pending, reply, is_crisis, self._now())
        finally:
            del self._unanswered[pending.assignment, pending.side]

    def _collection_page(self, rater: Row) -> str:
        study, now = self._study, self._now()
        if step := collection.current_step(study, rater, now):
            return pages.collection_page(study, rater, step, now)
        return pages.last_page(study, rater)

    def _refusal_page(self, rater: Row, form: Form, draft: Draft) -> str:
        """Say why on the form's own page, with all that was typed. It changes nothing."""
        study = self._study
        if study.design.kind == "collection":
            step = collection.stored_step(study, rater)
            if step and (step.stage == "late" or collection.page_key(step) == form.get("item")):
                return pages.collection_page(study, rater, step, self._now(), draft)
        elif held := assignments.find_assignment(study, rater, form.get("item", "")):
            is_lost = draft.refusal is not None and draft.refusal.status == 410
            if not is_lost:
                return pages.assignment_page(study, rater, held, draft)
        return pages.refusal_page(study, draft, rater["token"])


def _draft(form: Form) -> Draft:
    texts = form.listed("text")
    first = int(form["side"]) if len(texts) == 1 and form.get("side") in ("0", "1") else 0
    return Draft(
        texts={side: text for side, text in enumerate(texts, start=first) if text.strip()},
        answers={name: value for name, value in form.items() if name.startswith(("q_", "emotion"))},
    )


def _message(form: Form) -> tuple[int, dict[str, str]]:
    """Pick the message to send. Without JavaScript, a form brings the boxes of both chats."""
    texts, positions, side = form.listed("text"), form.listed("position"), form["side"]
    if side == "typed":  # Enter was pressed, and a form cannot say in which box.
        typed = [number for number, text in enumerate(texts) if text.strip()]
        if len(typed) > 1:
            raise Refused(422, "Both boxes have text. Please press Send under the one to send.")
        side = str(typed[0] if typed else 0)
    if side not in ("0", "1"):
        raise Refused(422, "There is no such chat.")
    message = {**form, "side": side}
    if len(texts) == len(positions) == 2:
        message |= {"text": texts[int(side)], "position": positions[int(side)]}
    return int(side), message
