"""Make a study's design from saved runs, live agents or nothing but settings."""

import itertools
import random
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from parlai_empathy.core.runs import LoggedReply, Run
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings import rubric
from parlai_empathy.ratings.study import checks
from parlai_empathy.ratings.study.design import (
    GOLD,
    Design,
    Item,
    Settings,
    System,
    Task,
    plain_line,
)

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
    """A Likert or pairwise study, on turns that every run answered."""
    if GOLD in runs:
        raise EmpathyError(f"{runs[GOLD].path}: the name {GOLD} is taken; write NAME=FILE")
    if not runs or (kind == "pairwise" and len(runs) + with_gold < 2):
        raise EmpathyError(f"--runs: give a saved run, and for pairwise a second one or {GOLD}")
    logs = {name: _replies_by_turn(run) for name, run in runs.items()}
    shared = sorted(set.intersection(*(set(replies) for replies in logs.values())))
    random.Random(f"{settings.seed}:items").shuffle(shared)
    # One turn of a conversation: a later turn's context would give away this one's gold reply.
    turns: dict[str, str] = {}
    first = next(iter(logs.values()))
    for turn in shared:
        turns.setdefault(plain_line(first[turn].context[0]).casefold(), turn)
    if len(turns) < settings.items:
        raise EmpathyError(
            f"--items {settings.items}: only {len(turns)} conversations are in all of "
            f"{', '.join(str(run.path) for run in runs.values())}"
        )
    chosen = list(turns.values())[: settings.items]
    items = [_item(turn, runs, logs, with_gold) for turn in chosen]
    systems = {name: System(run.signature, run.report) for name, run in runs.items()}
    if with_gold:
        systems[GOLD] = System()
    return plan_items(kind, settings, asked, systems, items)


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
        raise EmpathyError(f"--items {settings.items}: only {len(by_situation)} situations exist")
    chosen = random.Random(f"{settings.seed}:items").sample(sorted(by_situation), settings.items)
    items = [
        Item(by_situation[text].id, situation=text, emotion=plain_line(by_situation[text].emotion))
        for text in chosen
    ]
    return _laid_out(Design(secrets.token_hex(6), "chat", settings, asked, agents, items))


def plan_collection(settings: Settings, asked: rubric.Rubric) -> Design:
    return Design(secrets.token_hex(6), "collection", settings, asked)


def _replies_by_turn(run: Run) -> dict[str, LoggedReply]:
    if run.signature.get("kind") == "robot":
        raise EmpathyError(f"{run.path}: holds scenes, not conversations; use plan_scenes")
    if run.signature.get("gold_on_offer"):
        raise EmpathyError(
            f"{run.path}: its agent had the gold replies to choose from, which would inflate its "
            "ratings; evaluate it with a pool of training utterances"
        )
    replies = {}
    for logged in run.replies():
        if logged.reply is None:
            raise EmpathyError(f"{run.path}: its agent only ranked candidates, and gave no replies")
        if run.signature.get("roles") != "both" or len(logged.context) % 2:
            turn = f"{logged.conv_id}#{logged.turn}" if logged.conv_id else ""
            replies[turn or fingerprint(logged.context)] = logged
    return replies


def _item(
    turn: str,
    runs: Mapping[str, Run],
    logs: Mapping[str, Mapping[str, LoggedReply]],
    with_gold: bool,
) -> Item:
    logged = {name: replies[turn] for name, replies in logs.items()}
    first_name, first = next(iter(logged.items()))
    context = [plain_line(line) for line in first.context]
    for name, other in logged.items():
        if [plain_line(line) for line in other.context] != context:
            raise EmpathyError(
                f"{runs[name].path}: the context of {turn} is not as in {runs[first_name].path}; "
                "evaluate both on the same task"
            )
    replies = {name: plain_line(other.reply or "") for name, other in logged.items()}
    references = [plain_line(reference) for reference in first.references]
    if with_gold:
        if not references:
            raise EmpathyError(f"{runs[first_name].path}: {turn} has no gold reply")
        replies[GOLD] = references[0]
    metrics = {name: other.metrics for name, other in logged.items()}
    return Item(plain_line(turn), context, references, replies, metrics)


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
    batches = []
    for round_number in range(len(groups)):
        start = len(tasks)
        for item, offset in enumerate(offsets):
            tasks.append(Task(item, sides[(offset + round_number) % len(groups)][item]))
        for first in range(start, len(tasks), size):
            batch: list[int | str] = list(range(first, min(first + size, len(tasks))))
            batch += [checks.draw_answer(design, draw) for _ in range(settings.checks)]
            draw.shuffle(batch)
            batches.append(batch)
    return replace(design, tasks=tasks, batches=batches)


def _evenly(options: Sequence[_Option], count: int, draw: random.Random) -> list[_Option]:
    """A random sequence in which no option comes again before all have come."""
    rounds = (draw.sample(options, len(options)) for _ in range(0, count, len(options)))
    return list(itertools.chain.from_iterable(rounds))[:count]
