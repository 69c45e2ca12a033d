"""The items that people and judges rate, and how they are drawn from runs on conversations."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.runs import LoggedReply, Run
from parlai_empathy.core.samples import USER, Prompt
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.rating_set import RatedText

GOLD = "gold"
#: What is rated: one turn of each conversation, all its turns, or all of it at once.
DRAWN_TURN, EVERY_TURN, CONVERSATION = "drawn-turn", "every-turn", "conversation"

# What neither XML nor UTF-8 can hold, and what a terminal would obey.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class System:
    signature: Mapping[str, Any] = field(default_factory=dict)
    #: The figures of its run.
    report: Mapping[str, float] = field(default_factory=dict)
    #: In live chat, the ParlAI flags that load it.
    flags: str = ""


@dataclass(frozen=True)
class Item:
    id: str
    context: Sequence[str] = ()
    references: Sequence[str] = ()
    #: Both by system.
    replies: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    situation: str = ""
    emotion: str = ""
    #: The role of each line of `context`, or "" where it is unknown. Empty where they alternate.
    speakers: Sequence[str] = ()
    #: By system, as (role, line), where each held its own conversation. They then take the place
    #: of `context`, and a system with none of the `replies` is rated on the whole of it.
    transcripts: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)

    @property
    def systems(self) -> list[str]:
        return list(self.transcripts or self.replies)

    def rated_text(self, system: str) -> RatedText:
        if self.transcripts:
            roles, lines = zip(*self.transcripts[system], strict=True)
            scores = self.metrics.get(system, {})
            return RatedText(lines, self.replies.get(system), (), scores, speakers=roles)
        # The gold reply would score 100 against itself, and make any metric look good.
        references = () if system == GOLD else tuple(self.references)
        return RatedText(
            tuple(self.context),
            self.replies[system],
            references,
            self.metrics.get(system, {}),
            speakers=tuple(self.speakers),
        )


@dataclass(frozen=True)
class Draw:
    """Which items to take from saved runs. A study and a judge get the same for the same draw."""

    #: By the name of the system.
    runs: Mapping[str, Run]
    with_gold: bool
    is_pairwise: bool
    count: int
    seed: int = 0
    #: Where the corpora are, for a scheme that shows more than the logs hold.
    location: DataLocation = field(default_factory=DataLocation.of)
    #: Settings that only some task's scheme reads, by name.
    options: Mapping[str, Any] = field(default_factory=dict)
    unit: str = DRAWN_TURN
    #: Whether `count` is only a default, which yields to the conversations that there are.
    is_count_default: bool = False


def systems_of(items: Sequence[Item]) -> list[str]:
    """Give the systems in their order. An item lacks those whose conversation had ended."""
    return list(dict.fromkeys(system for item in items for system in item.systems))


def plain_line(text: str) -> str:
    """Put text on one line that every page, file and terminal can carry."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def indented(text: str) -> str:
    """Indent a turn's further lines, so that none can pass for another turn."""
    return text.replace("\n", "\n  ")


def alternating(context: Sequence[str]) -> tuple[str, ...]:
    """Give the roles of lines that alternate, and end with the user's."""
    return tuple(turn.role for turn in Prompt.of(*context).turns)


def unnamed(context: Sequence[str]) -> tuple[str, ...]:
    """Give the `speakers` of a context of which nobody knows who said what."""
    return ("",) * len(context)


def is_unnamed(speakers: Sequence[str]) -> bool:
    return bool(speakers) and not any(speakers)


def draw_turns(draw: Draw, takes_turns: bool) -> tuple[dict[str, System], list[Item]]:
    """Draw turns that every run answered, each from another conversation.

    `takes_turns` says whether lines alternate where the logs do not name their speakers.
    """
    runs, systems = draw.runs, drawn_systems(draw)
    logs = {name: _replies_by_turn(run) for name, run in runs.items()}
    shared = sorted(set.intersection(*(set(replies) for replies in logs.values())))
    random.Random(f"{draw.seed}:items").shuffle(shared)
    first = next(iter(logs.values()))
    turns = _one_of_each_conversation({turn: first[turn] for turn in shared})
    if len(turns) < draw.count:
        raise EmpathyError(
            f"--items {draw.count}: only "
            f"{counted(len(turns), 'conversation is', 'conversations are')} in all of "
            f"{', '.join(str(run.path) for run in runs.values())}"
        )
    items = [
        _item(turn, {name: replies[turn] for name, replies in logs.items()}, draw, takes_turns)
        for turn in turns[: draw.count]
    ]
    return systems, items


def _one_of_each_conversation(replies: Mapping[str, LoggedReply]) -> list[str]:
    """Pick the turns. A later one's context would give away an earlier one's gold reply."""
    openings = {turn: plain_line(reply.context[0]).casefold() for turn, reply in replies.items()}
    by_opening: dict[str, str] = {}
    # A conversation that opens as an earlier one does is drawn last. In ED it is a near copy, and
    # a seed must go on giving the items for which judges and raters have been paid.
    for turn, opening in openings.items():
        by_opening.setdefault(opening, turn)
    by_conversation: dict[str, str] = {}
    for turn in [*by_opening.values(), *replies]:
        by_conversation.setdefault(replies[turn].conv_id or openings[turn], turn)
    return list(by_conversation.values())


def drawn_systems(draw: Draw) -> dict[str, System]:
    runs = draw.runs
    if GOLD in runs:
        raise EmpathyError(f"{runs[GOLD].path}: the name {GOLD} is taken; write NAME=FILE")
    if not runs or (draw.is_pairwise and len(runs) + draw.with_gold < 2):
        raise EmpathyError(f"--runs: give a saved run, and for pairwise a second one or {GOLD}")
    systems = {name: System(run.signature, run.report) for name, run in runs.items()}
    return systems | {GOLD: System()} if draw.with_gold else systems


def _replies_by_turn(run: Run) -> dict[str, LoggedReply]:
    return {
        f"{logged.conv_id}#{logged.turn}" if logged.conv_id else fingerprint(logged.context): logged
        for logged in listener_replies(run)
    }


def listener_replies(run: Run) -> list[LoggedReply]:
    """Give those of a run's replies that can be rated."""
    task = registry.task_of(run.signature)
    gives_labels = task.kind == "labels" or getattr(task, "parses_answers", False)
    if gives_labels and not task.rating:
        raise EmpathyError(f"{run.path}: a run of a label task, which has no replies to rate")
    if run.signature.get("gold_on_offer"):
        raise EmpathyError(
            f"{run.path}: its agent had the gold replies to choose from, which would inflate its "
            "ratings; evaluate it with a pool of training utterances"
        )
    replies = []
    for logged in run.replies():
        if logged.reply is None:
            raise EmpathyError(f"{run.path}: its agent only ranked candidates, and gave no replies")
        if not logged.context:
            # Older logs have one empty line where the listener speaks first.
            logged = replace(logged, context=("",), speakers=(USER,))
        answers_the_listener = run.signature.get("roles") == "both" and len(logged.context) % 2 == 0
        if not answers_the_listener:
            replies.append(logged)
    return replies


def _item(turn: str, logged: Mapping[str, LoggedReply], draw: Draw, takes_turns: bool) -> Item:
    first_name, first = next(iter(logged.items()))
    first_path = draw.runs[first_name].path
    context = [plain_line(line) for line in first.context]
    for name, other in logged.items():
        if [plain_line(line) for line in other.context] != context:
            raise EmpathyError(
                f"{draw.runs[name].path}: the context of {turn} is not as in {first_path}; "
                "evaluate both on the same task"
            )
    replies = {name: plain_line(other.reply or "") for name, other in logged.items()}
    references = [plain_line(reference) for reference in first.references]
    if draw.with_gold:
        if not references:
            raise EmpathyError(f"{first_path}: {turn} has no gold reply")
        replies[GOLD] = references[0]
    metrics = {name: other.metrics for name, other in logged.items()}
    speakers = next((other.speakers for other in logged.values() if other.speakers), ())
    if not speakers and not takes_turns:
        speakers = unnamed(context)
    elif speakers == alternating(context):
        speakers = ()
    return Item(plain_line(turn), context, references, replies, metrics, speakers=speakers)
