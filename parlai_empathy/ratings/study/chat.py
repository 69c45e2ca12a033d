"""Live chat: the messages between a rater and the agents of one assignment."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study import assignments
from parlai_empathy.ratings.study.raters import checked_message
from parlai_empathy.ratings.study.store import Refused, Repeated, Study
from parlai_empathy.safety import crisis_reply

#: Messages that a rater may send an agent beyond those required.
EXTRA_TURNS = 20
#: How long a rater waits for a reply before being asked to send the message again.
REPLY_TIMEOUT_SECONDS = 60.0

#: From a conversation, the person's message first and last, to the agent's next reply.
#: It keeps no state, so a chat outlives a restart.
Responder = Callable[[Sequence[str]], str]


class OneAtATime:
    """A responder that is not thread-safe. Its raters queue for it, and no others do."""

    def __init__(self, respond: Responder) -> None:
        self._respond, self._lock = respond, threading.Lock()

    def __call__(self, history: Sequence[str]) -> str:
        with self._lock:
            return self._respond(history)


@dataclass(frozen=True)
class Pending:
    """A message that is waiting for its reply."""

    assignment: int
    side: int
    position: int
    system: str
    history: Sequence[str]


def transcripts(study: Study, assignment: Row) -> list[list[Row]]:
    """The exchanges with each agent, left one first."""
    query = "SELECT * FROM exchanges WHERE assignment = ? AND side = ? ORDER BY position"
    sides = range(len(json.loads(assignment["systems"])))
    return [study.rows(query, assignment["id"], side) for side in sides]


def last_side(study: Study, assignment: Row) -> int | None:
    """Give the chat in which the rater last had a reply, if any."""
    query = "SELECT side FROM exchanges WHERE assignment = ? ORDER BY rowid DESC LIMIT 1"
    last = study.row(query, assignment["id"])
    return last["side"] if last else None


def is_long_enough(study: Study, assignment: Row) -> bool:
    turns = study.design.settings.turns
    return all(len(exchanges) >= turns for exchanges in transcripts(study, assignment))


def read_message(study: Study, rater: Row, form: Mapping[str, str], now: float) -> Pending:
    held = assignments.held_assignment(study, rater, form.get("item", ""), now)
    chats = {str(side): exchanges for side, exchanges in enumerate(transcripts(study, held))}
    if (earlier := chats.get(form.get("side", ""))) is None:
        raise Refused(422, "There is no such chat.")
    if form.get("position") != str(len(earlier)):
        sent = form.get("position"), plain_line(form.get("text", ""))
        if any((str(row["position"]), row["message"]) == sent for row in earlier):
            raise Repeated("This message was already sent.")
        raise Refused(409, "The chat had moved on, so this was not sent. Please send it again.")
    if len(earlier) >= study.design.settings.turns + EXTRA_TURNS:
        raise Refused(409, "This chat has reached its length. Please answer the questions.")
    # The agent did not say the crisis notice, and did not hear what led to it.
    history = [row[key] for row in earlier if not row["is_crisis"] for key in ("message", "reply")]
    history.append(checked_message(form.get("text", "")))
    side = int(form["side"])
    return Pending(held["id"], side, len(earlier), json.loads(held["systems"])[side], history)


def answer(respond: Responder, history: Sequence[str]) -> tuple[str, bool]:
    """The reply to show, and whether it is the crisis notice."""
    notice = crisis_reply(history[-1])
    return (notice, True) if notice else (plain_line(respond(history)), False)


def save_exchange(study: Study, pending: Pending, reply: str, is_crisis: bool, now: float) -> None:
    study.execute(
        "INSERT INTO exchanges VALUES (?, ?, ?, ?, ?, ?)",
        *(pending.assignment, pending.side, pending.position, pending.history[-1]),
        *(reply, is_crisis),
    )
    assignments.extend(study, pending.assignment, now)
