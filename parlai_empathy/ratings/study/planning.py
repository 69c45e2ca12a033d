"""Make a study's design from saved runs, live agents or nothing but settings."""

import itertools
import random
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from parlai_empathy.core.runs import Run
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings import rubric
from parlai_empathy.ratings.items import Draw, Item, System, plain_line
from parlai_empathy.ratings.scheme import scheme_of
from parlai_empathy.ratings.study import checks
from parlai_empathy.ratings.study.design import Design, Settings, Task

_Option = TypeVar("_Option")

DEFAULT_SETTINGS = {
    "likert": Settings(),
    "pairwise": Settings(raters_per_item=3),
    "chat": Settings(items_per_rater=2, min_seconds=15),
    "collection": Settings(checks=0, min_seconds=2, timeout_minutes=5),
}


def default_rubric(kind: str, settings: Settings) -> rubric.Rubric:
    if kind == "chat":
        return rubric.CHAT_PAIR if settings.chats == 2 else rubric.CHAT
    return {"likert": rubric.LIKERT, "pairwise": rubric.PAIRWISE}.get(kind, rubric.COLLECTION)


def plan_replies(
    kind: str, runs: Mapping[str, Run], with_gold: bool, settings: Settings, asked: rubric.Rubric
) -> Design:
    """Plan a Likert or pairwise study, on items that every run answered."""
    draw = Draw(runs, with_gold, kind == "pairwise", settings.items, settings.seed)
    return plan_draw(draw, settings, asked)


def plan_draw(draw: Draw, settings: Settings, asked: rubric.Rubric) -> Design:
    """Plan a study of the items that the scheme of the runs' task draws."""
    systems, items = scheme_of(draw.runs).draw_items(draw)
    settings = replace(settings, items=len(items))  # A conversation may give several.
    return plan_items("pairwise" if draw.is_pairwise else "likert", settings, asked, systems, items)


def plan_items(
    kind: str,
    settings: Settings,
    asked: rubric.Rubric,
    systems: Mapping[str, System],
    items: Sequence[Item],
) -> Design:
    return _laid_out(Design(secrets.token_hex(6), kind, settings, asked, systems, items))


def plan_chat(
    agents: Mapping[str, System],
    conversations: Iterable[Conversation],
    settings: Settings,
    asked: rubric.Rubric,
) -> Design:
    if len(agents) < settings.chats:
        raise EmpathyError(f"--chats {settings.chats}: needs as many --agent flags")
    by_situation = {plain_line(c.situation): c for c in conversations if c.situation.strip()}
    if len(by_situation) < settings.items:
        raise EmpathyError(
            f"--items {settings.items}: only "
            f"{counted(len(by_situation), 'situation exists', 'situations exist')}"
        )
    chosen = random.Random(f"{settings.seed}:items").sample(sorted(by_situation), settings.items)
    items = [
        Item(by_situation[text].id, situation=text, emotion=plain_line(by_situation[text].emotion))
        for text in chosen
    ]
    return _laid_out(Design(secrets.token_hex(6), "chat", settings, asked, agents, items))


def plan_collection(settings: Settings, asked: rubric.Rubric) -> Design:
    return Design(secrets.token_hex(6), "collection", settings, asked)


def _laid_out(design: Design) -> Design:
    """Order the tasks as a Latin square, so that a study stopped early is balanced too.

    A round has each item once, and takes the systems (or pairs) in turn.
    """
    draw, settings = design.random("layout"), design.settings
    groups = list(itertools.combinations(design.systems, 2 if design.is_comparison else 1))
    count, size = len(design.items), settings.items_per_rater
    offsets = _evenly(range(len(groups)), count, draw)
    sides = [_evenly((group, group[::-1]), count, draw) for group in groups]
    tasks: list[Task] = []
    ties: list[Task] = []
    batches = []
    for round_number in range(len(groups)):
        start = len(tasks)
        for item, offset in enumerate(offsets):
            systems = sides[(offset + round_number) % len(groups)][item]
            # One system's conversation may have ended before this turn.
            if design.kind == "chat" or set(systems).issubset(design.items[item].systems):
                is_tie = design.kind == "pairwise" and _are_alike(design.items[item], *systems)
                (ties if is_tie else tasks).append(Task(item, systems))
        for first in range(start, len(tasks), size):
            batch: list[int | str] = list(range(first, min(first + size, len(tasks))))
            batch += [checks.draw_answer(design, draw) for _ in range(settings.checks)]
            draw.shuffle(batch)
            batches.append(batch)
    if ties and not tasks:
        raise EmpathyError("--runs: every pair of replies is identical, so there is nothing to ask")
    return replace(design, tasks=tasks, batches=batches, ties=ties)


def often_alike(design: Design) -> list[tuple[str, str, int]]:
    """Give each two systems that share their reply on most items, and on how many."""
    pairs = []
    for first, second in itertools.combinations(design.systems, 2):
        shared = (item for item in design.items if {first, second} <= set(item.systems))
        count = sum(_are_alike(item, first, second) for item in shared)
        if count > len(design.items) / 2:
            pairs.append((first, second, count))
    return pairs


def _are_alike(item: Item, first: str, second: str) -> bool:
    _, (left, right) = checks.item_texts(item, (first, second))
    return left == right


def _evenly(options: Sequence[_Option], count: int, draw: random.Random) -> list[_Option]:
    """A random sequence in which no option comes again before all have come."""
    rounds = (draw.sample(options, len(options)) for _ in range(0, count, len(options)))
    return list(itertools.chain.from_iterable(rounds))[:count]
