"""Fill the templates. They are given texts and never a system's name, which keeps them blind."""

import functools
import json
from sqlite3 import Row
from typing import Any

import jinja2

from parlai_empathy.ratings.rubric import Rubric
from parlai_empathy.ratings.scheme import scheme_showing
from parlai_empathy.ratings.study import assignments, chat, checks, collection
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.raters import MAX_MESSAGE_LENGTH
from parlai_empathy.ratings.study.store import Study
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
    return environment


def render(template: str, design: Design, **fields: Any) -> str:
    shared = {"rubric": design.rubric, "kind": design.kind, "max_length": MAX_MESSAGE_LENGTH}
    page = _templates().get_template(template)
    questions = _questions(design.rubric, design.is_comparison)
    return page.render(is_comparison=design.is_comparison, questions=questions, **shared, **fields)


@functools.cache
def _questions(rubric: Rubric, is_comparison: bool) -> str:
    """The same on every page, and most of the time that a page takes to fill."""
    parts: Any = _templates().get_template("parts.html").module
    return parts.questions(rubric, is_comparison)


def assignment_page(study: Study, rater: Row, assignment: Row) -> str:
    design, settings = study.design, study.design.settings
    fields = {
        "key": assignment["token"],
        "number": assignments.pages_done(study, rater) + 1,
        "total": settings.items_per_rater + settings.checks,
    }
    if (expected := assignment["expected"]) is not None:
        context, replies = checks.slot_texts(design, expected)
        speakers = checks.slot_speakers(design, expected)
        return render(
            "item.html", design, context=context, speakers=speakers, replies=replies, **fields
        )
    item = design.items[design.tasks[assignment["task"]].item]
    if design.kind != "chat":
        context, replies = checks.item_texts(item, json.loads(assignment["systems"]))
        return render(
            "item.html",
            design,
            context=context,
            speakers=item.speakers,
            replies=replies,
            **fields,
        )
    return render(
        "chat.html",
        design,
        situation=item.situation,
        emotion=item.emotion,
        chats=chat.transcripts(study, assignment),
        turns=settings.turns,
        most_turns=settings.turns + chat.EXTRA_TURNS,
        **fields,
    )


def collection_page(study: Study, rater: Row, step: collection.Step) -> str:
    # The situation is private: only its writer is shown a note because of it.
    written = [step.situation["text"] or "", *(row["text"] for row in step.utterances)]
    return render(
        "collection.html",
        study.design,
        is_crisis=any(map(crisis_reply, written)),
        key=collection.page_key(step),
        stage=step.stage,
        situation=step.situation,
        offered=json.loads(step.situation["offered"]),
        is_speaker=bool(step.dialogue and step.dialogue["speaker"] == rater["id"]),
        said=[(row["rater"] == rater["id"], row["text"]) for row in step.utterances],
        fewest=collection.MIN_UTTERANCES,
        most=collection.MAX_UTTERANCES,
        minutes=study.design.settings.timeout_minutes,
    )
