"""Live chat: the messages between a rater and the agents of one assignment."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study import assignments
from parlai_empathy.ratings.study.raters import checked_message
from parlai_empathy.ratings.study.store import Refused, Study
from parlai_empathy.safety import crisis_reply

#: Messages that a rater may send an agent beyond those required.
EXTRA_TURNS = 20

#: From a conversation, the person's message first and last, to the agent's next reply.
#: It keeps no state, so a chat outlives a restart.
Responder = Callable[[Sequence[str]], str]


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


def is_long_enough(study: Study, assignment: Row) -> bool:
    turns = study.design.settings.turns
    return all(len(exchanges) >= turns for exchanges in transcripts(study, assignment))


def read_message(study: Study, rater: Row, form: Mapping[str, str], now: float) -> Pending:
    held = assignments.held_assignment(study, rater, form.get("item", ""), now)
    chats = {str(side): exchanges for side, exchanges in enumerate(transcripts(study, held))}
    if (earlier := chats.get(form.get("side", ""))) is None:
        raise Refused(422, "There is no such chat.")
    if form.get("position") != str(len(earlier)):
        raise Refused(409, "This message was already sent.")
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
