"""Logs are their own test set, so how their conversations open says whether two compare."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.core.samples import USER
from parlai_empathy.errors import EmpathyError, printable


def may_overlap(signature: Mapping[str, Any]) -> bool:
    """Whether runs of this task compare on the conversations that they share."""
    return "corpus_hash" in registry.task_of(signature).free_fields


def mismatch(replies: Mapping[str, Iterable[LoggedReply]]) -> str:
    """Say why these runs, by name, are not of the same conversations; "" if those shared are."""
    openings = {name: _openings(of_run) for name, of_run in replies.items()}
    for (name, first), (other_name, second) in itertools.combinations(openings.items(), 2):
        for conv_id in sorted(first.keys() & second.keys()):
            if first[conv_id] != second[conv_id]:
                return (
                    f"{name} and {other_name} are not comparable: {printable(conv_id)} opens with "
                    f"{first[conv_id][:60]!r} in one and {second[conv_id][:60]!r} in the other"
                )
    if set.intersection(*map(set, openings.values())):
        return ""
    ids = ", ".join(f"{name} has {min(of_run, default='')!r}" for name, of_run in openings.items())
    return (
        f"{', '.join(openings)}: share no conversation's id ({ids}); in scoring logs, "
        "--id-column names the ids"
    )


def refuse_mismatch(replies: Mapping[str, Iterable[LoggedReply]]) -> None:
    if reason := mismatch(replies):
        raise EmpathyError(reason)


def _openings(replies: Iterable[LoggedReply]) -> dict[str, str]:
    """The user's first message, by conversation. A bot's greeting may come before it."""
    openings: dict[str, str] = {}
    for reply in sorted(replies, key=lambda reply: (reply.turn, reply.context)):
        if reply.conv_id not in openings:
            runs = itertools.groupby(reply.record.sample.prompt.turns, lambda turn: turn.role)
            first: Iterable[Any] = next((run for role, run in runs if role == USER), ())
            openings[reply.conv_id] = " ".join(word for turn in first for word in turn.text.split())
    return openings
