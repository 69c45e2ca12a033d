"""Fill the templates. They are given texts and never a system's name, which keeps them blind."""

import base64
import functools
import hashlib
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from sqlite3 import Row
from typing import Any

import jinja2

from parlai_empathy.ratings.rubric import Rubric
from parlai_empathy.ratings.scheme import scheme_showing
from parlai_empathy.ratings.study import (
    assignments,
    chat,
    checks,
    collection,
    exits,
    raters,
    standing,
)
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.raters import MAX_MESSAGE_LENGTH
from parlai_empathy.ratings.study.store import Refused, Study, new_token
from parlai_empathy.safety import HELPLINE_NOTICE, crisis_reply


@functools.cache
def _templates() -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(__package__, folder) for folder in ("templates", "static")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["scheme_showing"] = scheme_showing
    environment.globals["helpline"] = HELPLINE_NOTICE
    environment.globals["paragraphs_of"] = lambda text: re.split(r"\n\s*\n", text.strip())
    return environment


@dataclass(frozen=True)
class Draft:
    """What a rater had entered in a form that comes back to them, and why it does."""

    #: By the side of the chat. Other pages have one box, 0.
    texts: Mapping[int, str] = field(default_factory=dict)
    #: By the name of the field.
    answers: Mapping[str, str] = field(default_factory=dict)
    #: The chat that a message was for.
    side: int | None = None
    refusal: Refused | None = None


_BLANK = Draft()


def script_hash() -> str:
    """Give the one script as a Content-Security-Policy names it."""
    script = _templates().get_template("study.js").render()
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


def render(template: str, design: Design, **fields: Any) -> str:
    shared = {
        "rubric": design.rubric,
        "kind": design.kind,
        "max_length": MAX_MESSAGE_LENGTH,
        "is_comparison": design.is_comparison,
        "questions": _questions(design.rubric, design.is_comparison),
        "is_preview": False,
        "is_saved": False,
        "draft": _BLANK,
    }
    return _templates().get_template(template).render(shared | fields)


@functools.cache
def _questions(rubric: Rubric, is_comparison: bool) -> str:
    """The same on every page, and most of the time that a page takes to fill."""
    return _ticked_questions(rubric, is_comparison, {})


def _ticked_questions(rubric: Rubric, is_comparison: bool, ticked: Mapping[str, str]) -> str:
    parts: Any = _templates().get_template("parts.html").module
    return parts.questions(rubric, is_comparison, ticked=ticked)


def _page(template: str, study: Study, draft: Draft = _BLANK, **fields: Any) -> str:
    design = study.design
    if draft.answers:
        fields["questions"] = _ticked_questions(design.rubric, design.is_comparison, draft.answers)
    return render(template, design, is_preview=study.is_preview, draft=draft, **fields)


def consent_page(study: Study, name: str, lacks_id: bool, earlier: Row | None, now: float) -> str:
    """Fill the page on which a visitor agrees to take part.

    `earlier` is the rater who has finished in this browser, if any.
    """
    share = study.design.share
    is_rated = study.design.kind != "collection"
    return _page(
        "consent.html",
        study,
        name=name,
        lacks_id=lacks_id,
        earlier_token=earlier and earlier["token"],
        visit=new_token(),
        share=share,
        on_offer=assignments.items_on_offer(study, now) if is_rated else share,
    )


def exit_page(study: Study, outcome: str) -> str:
    """Fill the page for a visitor who does not become a rater."""
    way_out = exits.load_exits(study).get(outcome)
    return _page("done.html", study, outcome=outcome, way_out=way_out, is_rater=False)


def last_page(study: Study, rater: Row) -> str:
    rater = raters.find_rater(study, rater["token"])  # They may have finished just now.
    outcome = raters.outcome_of(study, rater) or exits.FULL
    return _page(
        "done.html",
        study,
        outcome=outcome,
        way_out=exits.exit_of(study, rater, outcome),
        is_rater=True,
        is_final=rater["finished"],
        has_lost_item=assignments.has_just_lost_item(study, rater),
        done=standing.items_done(study, rater),
        share=study.design.share,
    )


def refusal_page(study: Study, draft: Draft, way_on: str | None) -> str:
    """Fill the page that says why a request was turned down.

    `way_on` is the relative address at which the rater may go on, if they may.
    """
    fields = {"message": str(draft.refusal), "may_go_on": way_on is not None, "way_on": way_on}
    return _page("refusal.html", study, draft, **fields)


def assignment_page(study: Study, rater: Row, assignment: Row, draft: Draft = _BLANK) -> str:
    """Fill the page of an item. One that is saved shows its answers, which cannot be changed."""
    design, settings = study.design, study.design.settings
    is_saved = assignment["state"] == "done"
    if is_saved:
        saved = json.loads(assignment["answers"])
        draft = Draft(
            answers={f"q_{aspect}": answer for aspect, answer in saved.items()},
            refusal=draft.refusal,
        )
    fields = {
        "key": assignment["token"],
        "number": assignments.page_number(study, assignment),
        "total": design.share + settings.checks,
        "is_saved": is_saved,
        "way_on": rater["token"],
        "has_lost_item": not is_saved and assignments.has_just_lost_item(study, rater),
    }
    if (expected := assignment["expected"]) is not None:
        context, replies = checks.slot_texts(design, expected)
        fields |= {"context": context, "speakers": checks.slot_speakers(design, expected)}
        return _page("item.html", study, draft, replies=replies, **fields)
    item = design.items[design.tasks[assignment["task"]].item]
    if design.kind != "chat":
        context, replies = checks.item_texts(item, json.loads(assignment["systems"]))
        fields |= {"context": context, "speakers": item.speakers}
        return _page("item.html", study, draft, replies=replies, **fields)
    return _page(
        "chat.html",
        study,
        draft,
        situation=item.situation,
        emotion=item.emotion,
        chats=chat.transcripts(study, assignment),
        focus=chat.last_side(study, assignment) if draft.side is None else draft.side,
        turns=settings.turns,
        most_turns=settings.turns + chat.EXTRA_TURNS,
        **fields,
    )


def collection_page(
    study: Study,
    rater: Row,
    step: collection.Step,
    now: float | None = None,
    draft: Draft = _BLANK,
) -> str:
    # The situation is private: only its writer is shown a note because of it.
    written = [step.situation["text"] or "", *(row["text"] for row in step.utterances)]
    left = collection.seconds_left(study, rater, time.time() if now is None else now)
    return _page(
        "collection.html",
        study,
        draft,
        is_crisis=any(map(crisis_reply, [*written, *draft.texts.values()])),
        key=collection.page_key(step),
        stage=step.stage,
        situation=step.situation,
        offered=json.loads(step.situation["offered"]),
        is_speaker=bool(step.dialogue and step.dialogue["speaker"] == rater["id"]),
        said=[(row["rater"] == rater["id"], row["text"]) for row in step.utterances],
        has_lost_partner=collection.has_lost_partner(study, rater, step),
        seconds_left=None if left is None else math.ceil(left),
        fewest=collection.MIN_UTTERANCES,
        most=collection.MAX_UTTERANCES,
        minutes=study.design.settings.timeout_minutes,
    )
