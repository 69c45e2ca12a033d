"""Draw every turn, or whole conversations, from logs and from runs of any kind.

Logs and simulated conversations have no references, and each system's may have gone its own way.
"""

import itertools
import logging
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from parlai_empathy.core.runs import LoggedReply, Run
from parlai_empathy.core.samples import ASSISTANT
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.items import (
    CONVERSATION,
    DRAWN_TURN,
    EVERY_TURN,
    GOLD,
    Draw,
    Item,
    System,
    alternating,
    drawn_systems,
    listener_replies,
    plain_line,
)
from parlai_empathy.ratings.rating_set import part_id
from parlai_empathy.scoring.comparing.comparability import (
    refuse_conflicts,
    shared_conversations_note,
)
from parlai_empathy.scoring.comparing.openings import may_overlap, mismatch

#: The replies of one conversation in their order. A card that was played again has several chats.
_Chat = list[LoggedReply]
#: (role, line)
_Lines = list[tuple[str, str]]

_log = logging.getLogger(__name__)


def has_references(runs: Mapping[str, Run]) -> bool:
    return all(any(any(reply.references) for reply in run.replies()) for run in runs.values())


def is_corpus_draw(draw: Draw) -> bool:
    """Whether it is one turn of each conversation of a corpus, which `draw_turns` draws."""
    return draw.unit == DRAWN_TURN and has_references(draw.runs)


def default_unit(runs: Mapping[str, Run]) -> str:
    if any(run.signature.get("simulated") for run in runs.values()):
        return CONVERSATION
    return DRAWN_TURN if has_references(runs) else EVERY_TURN


def draw_units(draw: Draw) -> tuple[dict[str, System], list[Item]]:
    """Draw conversations that all runs have, and give their items by the draw's unit."""
    systems = drawn_systems(draw)
    if draw.with_gold and (draw.unit == CONVERSATION or not has_references(draw.runs)):
        lacking = "conversation" if draw.unit == CONVERSATION else "reply"
        raise EmpathyError(f"--runs {GOLD}: there is no gold {lacking} to rate")
    _refuse_other_data(draw)
    chats = {name: _chats(run) for name, run in draw.runs.items()}
    shared = sorted(set.intersection(*map(set, chats.values())))
    if len(shared) < (1 if draw.is_count_default else draw.count):
        raise EmpathyError(
            f"--items {draw.count}: only "
            f"{counted(len(shared), 'conversation is', 'conversations are')} in all of "
            f"{', '.join(str(run.path) for run in draw.runs.values())}"
        )
    if note := shared_conversations_note(chats):
        _log.warning(note)
    chance = random.Random(f"{draw.seed}:items")
    chance.shuffle(shared)
    takes_all = draw.is_count_default and not has_references(draw.runs)
    items = []
    for conversation in shared if takes_all else shared[: draw.count]:
        of_systems = {name: of_run[conversation] for name, of_run in chats.items()}
        parts = list(_items(plain_line(conversation), of_systems, draw))
        items += chance.sample(parts, 1) if draw.unit == DRAWN_TURN else parts
    return systems, items


def _refuse_other_data(draw: Draw) -> None:
    """Ids such as conv:1 say nothing: two files of other people's conversations share them."""
    first, *others = draw.runs.values()
    if others and all(may_overlap(run.signature) for run in draw.runs.values()):
        if reason := mismatch({str(run.path): run.replies() for run in draw.runs.values()}):
            raise EmpathyError(f"{reason}; or rate each alone")
        return
    for run in others:
        hashes = first.signature.get("corpus_hash"), run.signature.get("corpus_hash")
        if all(hashes) and hashes[0] != hashes[1]:
            raise EmpathyError(
                f"{first.path} and {run.path}: their conversations do not start from the same "
                "messages or cards; rate each alone"
            )
    if first.signature.get("simulated"):  # Another seeker makes it another test.
        named = [(str(run.path), run.signature) for run in draw.runs.values()]
        refuse_conflicts(named, (), [m for run in draw.runs.values() for m in run.saved_metrics])


def _chats(run: Run) -> dict[str, list[_Chat]]:
    """Sort a run's replies into chats, by conversation."""
    grouped = defaultdict(list)
    for reply in listener_replies(run):
        grouped[reply.conv_id or fingerprint(reply.context[:1])].append(reply)
    return {conversation: _threaded(replies) for conversation, replies in grouped.items()}


def _threaded(replies: Sequence[LoggedReply]) -> list[_Chat]:
    """Put each reply in the chat that it goes on from, whatever the order of the log."""
    chats: list[_Chat] = []
    for reply in sorted(replies, key=lambda reply: (reply.turn, reply.context, reply.reply)):
        earlier = [chat for chat in reversed(chats) if _extends(reply, chat[-1].context)]
        continued = [chat for chat in earlier if _goes_on(reply, chat[-1])]
        if continued or earlier:
            max(continued or earlier, key=lambda chat: len(_words(chat[-1].context))).append(reply)
        else:
            chats.append([reply])
    return chats


def _words(lines: Sequence[str]) -> list[str]:
    return " ".join(lines).split()


def _extends(reply: LoggedReply, lines: Sequence[str]) -> bool:
    return len(reply.context) > len(lines) and _starts_with(reply, lines)


def _starts_with(reply: LoggedReply, lines: Sequence[str]) -> bool:
    start = _words(lines)
    return _words(reply.context)[: len(start)] == start


def _goes_on(reply: LoggedReply, before: LoggedReply) -> bool:
    """Whether the system's own earlier reply is in this one's context."""
    return _starts_with(reply, [*before.context, before.reply or ""])


def _items(conversation: str, chats: Mapping[str, Sequence[_Chat]], draw: Draw) -> Iterator[Item]:
    most_chats = max(map(len, chats.values()))
    fewest_systems = 2 - draw.with_gold if draw.is_pairwise else 1
    for index in range(most_chats):
        held = {name: listed[index] for name, listed in chats.items() if index < len(listed)}
        number = index + 1 if most_chats > 1 else None
        if draw.unit == CONVERSATION:
            transcripts = {name: _whole(chat, draw.runs[name]) for name, chat in held.items()}
            if len(transcripts) >= fewest_systems:
                yield Item(part_id(conversation, number), transcripts=transcripts)
            continue
        for place in range(max(map(len, held.values()))):
            replies = {name: chat[place] for name, chat in held.items() if place < len(chat)}
            is_common = len(replies) == len(chats)
            if len(replies) >= fewest_systems and (is_common or draw.unit == EVERY_TURN):
                yield _turn(part_id(conversation, number, place + 1), replies, draw)


def _whole(chat: _Chat, run: Run) -> _Lines:
    if not all(_goes_on(reply, before) for before, reply in itertools.pairwise(chat)):
        raise EmpathyError(
            f"--unit {CONVERSATION}: the replies of {run.path} each answer another listener's "
            f"conversation, as in {chat[0].conv_id}, and make none of their own; use {EVERY_TURN}"
        )
    typed = {plain_line(logged.reply or ""): _as_typed(logged) for logged in chat}
    earlier = [
        (role, typed.get(line, line) if role == ASSISTANT else line)
        for role, line in _lines(chat[-1])
    ]
    return [*earlier, (ASSISTANT, _as_typed(chat[-1]))]


def _as_typed(logged: LoggedReply) -> str:
    """Keep a reply's line breaks: without them, a list reads as one run-on sentence."""
    return "\n".join(map(plain_line, (logged.reply or "").strip().split("\n")))


def _lines(reply: LoggedReply) -> _Lines:
    """Give the context with each side's run of lines as one: a log splits turns at line ends."""
    said = zip(reply.speakers or alternating(reply.context), reply.context, strict=True)
    return [
        (role, plain_line(" ".join(line for _, line in lines)))
        for role, lines in itertools.groupby(said, key=lambda pair: pair[0])
    ]


def _turn(item_id: str, logged: Mapping[str, LoggedReply], draw: Draw) -> Item:
    contexts = {name: _lines(reply) for name, reply in logged.items()}
    replies = {name: _as_typed(reply) for name, reply in logged.items()}
    metrics = {name: reply.metrics for name, reply in logged.items()}
    first_name, first = next(iter(logged.items()))
    references = [plain_line(reference) for reference in first.references if reference]
    if any(context != contexts[first_name] for context in contexts.values()):
        if references:
            raise EmpathyError(
                f"{' and '.join(str(draw.runs[name].path) for name in logged)}: differ in the "
                f"context of {item_id}; evaluate both on the same examples"
            )
        return Item(item_id, replies=replies, metrics=metrics, transcripts=contexts)
    if draw.with_gold and references:
        replies[GOLD] = references[0]
    roles, context = zip(*contexts[first_name], strict=True)
    speakers = () if roles == alternating(context) else roles
    return Item(item_id, context, references, replies, metrics, speakers=speakers)
