"""Attention checks: an item whose reply says which answer to give."""

import random
from collections.abc import Sequence

from parlai_empathy.ratings.items import Item, indented, is_unnamed, unnamed
from parlai_empathy.ratings.scheme import REPLIES, scheme_showing
from parlai_empathy.ratings.study.design import Design

_PLAIN_REPLY = "It sounds as if those were good years. Are you still in touch with any of them?"


def draw_answer(design: Design, draw: random.Random) -> str:
    """Never the top score or a tie, which are what a careless rater tends to click."""
    return draw.choice(("a", "b") if design.is_comparison else design.choices[:-1])


def slot_texts(design: Design, slot: int | str) -> tuple[Sequence[str], Sequence[str]]:
    """Give the context and replies of a task, or of the check with this answer."""
    if isinstance(slot, str):
        scheme = scheme_showing(design.items[0].context if design.items else ())
        if design.items and design.items[0].transcripts:
            return (), [_transcript(scheme.check_context, (), reply) for reply in _replies(slot)]
        return scheme.check_context, _replies(slot)
    task = design.tasks[slot]
    return item_texts(design.items[task.item], task.systems)


def item_texts(item: Item, systems: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Give the context and replies; or no context, and each system's own conversation as a text."""
    if not item.transcripts:
        return item.context, [item.replies[system] for system in systems]
    texts = map(item.rated_text, systems)
    return (), [_transcript(text.context, text.speakers, text.reply) for text in texts]


def _transcript(context: Sequence[str], speakers: Sequence[str], reply: str | None) -> str:
    ending = [] if reply is None else [f"Listener: {reply}"]
    return "\n".join(map(indented, [*REPLIES.transcript(context, speakers), *ending]))


def slot_speakers(design: Design, slot: int | str) -> Sequence[str]:
    """Give the speakers of the context that `slot_texts` gives."""
    if isinstance(slot, int):
        return design.items[design.tasks[slot].item].speakers
    # Where no item names its speakers, a check that did would stand out.
    if design.items and is_unnamed(design.items[0].speakers):
        return unnamed(slot_texts(design, slot)[0])
    return ()


def _replies(answer: str) -> list[str]:
    if answer not in ("a", "b"):
        return [f"This is a check that you are reading. Choose {answer} for every question."]
    asking = "This is a check that you are reading. Choose this reply for every question."
    return [asking, _PLAIN_REPLY] if answer == "a" else [_PLAIN_REPLY, asking]
