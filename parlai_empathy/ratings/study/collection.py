"""Collecting conversations: write a situation, wait for a partner, hold two chats.

Call these inside a transaction.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.corpora.labelled import ED_EMOTIONS
from parlai_empathy.ratings.study.raters import (
    checked_answers,
    checked_message,
    finish_rater,
    update_flag,
)
from parlai_empathy.ratings.study.store import Refused, Study

MIN_UTTERANCES, MAX_UTTERANCES = 4, 8
_OFFERED = 3
#: The waiting page reloads every few seconds. Whoever has been silent this long has left.
_PRESENT_SECONDS = 15

#: The dialogues that count, given the earliest time at which an open one is still alive.
_COUNTED = """
    SELECT dialogues.*, emotion FROM dialogues
    JOIN situations ON situations.rater = speaker
    JOIN raters AS s ON s.id = speaker JOIN raters AS l ON l.id = listener
    WHERE (state = 'done' AND s.flag = '' AND l.flag = '') OR (state = 'open' AND updated > ?)
"""


@dataclass(frozen=True)
class Step:
    #: situation, waiting, writing, reading or rating.
    stage: str
    situation: Row
    dialogue: Row | None = None
    utterances: Sequence[Row] = ()


def has_room(study: Study, now: float) -> bool:
    return len(study.rows(_COUNTED, _cutoff(study, now))) < study.design.settings.items


def current_step(study: Study, rater: Row, now: float) -> Step | None:
    """Where the rater stands, after pairing them or giving up on a partner. None at the end."""
    if rater["finished"]:
        return None
    me = rater["id"]
    if not study.row("SELECT 1 FROM situations WHERE rater = ?", me):
        offered = json.dumps(_rarest_emotions(study, me, now))
        study.execute(
            "INSERT INTO situations (rater, offered, seen) VALUES (?, ?, ?)", me, offered, now
        )
    if step := _step(study, me):
        if step.stage == "waiting":
            if _wait(study, step.situation, now):
                return _step(study, me)
        elif (
            step.stage == "reading"
            and step.dialogue
            and step.dialogue["updated"] < _cutoff(study, now)
        ):
            _lose_partner(study, me, step.dialogue, now)
            return _step(study, me)
        else:
            return step
    finish_rater(study, me)
    return None


def submit(study: Study, rater: Row, form: Mapping[str, str], now: float) -> None:
    step = None if rater["finished"] else _step(study, rater["id"])
    if not step or step.stage in ("waiting", "reading") or form.get("item") != page_key(step):
        raise Refused(409, "This was already sent, or it is not your turn.")
    if not step.dialogue:
        if form.get("emotion") not in json.loads(step.situation["offered"]):
            raise Refused(422, "Please choose one of the emotions on offer.")
        study.execute(
            "UPDATE situations SET emotion = ?, text = ?, waiting_since = ?, seen = ? "
            "WHERE rater = ?",
            *(form["emotion"], checked_message(form.get("text", "")), now, now, rater["id"]),
        )
    elif step.stage == "rating":
        column = (
            "speaker_answers" if step.dialogue["speaker"] == rater["id"] else "listener_answers"
        )
        answers = checked_answers(study.design, form)
        study.execute(
            f"UPDATE dialogues SET {column} = ? WHERE id = ?", answers, step.dialogue["id"]
        )
    else:
        _speak(study, rater, step.dialogue, len(step.utterances), form, now)


def page_key(step: Step) -> str:
    """A form sends it back, so that a form from an earlier page is known for one."""
    return f"{step.stage}-{step.dialogue['id'] if step.dialogue else 0}-{len(step.utterances)}"


def _step(study: Study, me: int) -> Step | None:
    situation = study.row("SELECT * FROM situations WHERE rater = ?", me)
    if not situation:
        return None
    if situation["text"] is None:
        return Step("situation", situation)
    dialogue = study.row(
        """SELECT * FROM dialogues WHERE state != 'abandoned' AND (
            speaker = ? AND speaker_answers IS NULL OR listener = ? AND listener_answers IS NULL
        ) ORDER BY id""",
        *(me, me),
    )
    if not dialogue:
        return None if situation["waiting_since"] is None else Step("waiting", situation)
    said = study.rows(
        "SELECT * FROM utterances WHERE dialogue = ? ORDER BY position", dialogue["id"]
    )
    is_my_turn = dialogue["listener" if len(said) % 2 else "speaker"] == me
    stage = "rating" if dialogue["state"] == "done" else "writing" if is_my_turn else "reading"
    return Step(stage, situation, dialogue, said)


def _cutoff(study: Study, now: float) -> float:
    return now - 60 * study.design.settings.timeout_minutes


def _rarest_emotions(study: Study, me: int, now: float) -> list[str]:
    """What others are writing about counts too, or all who come at once would get one offer."""
    cutoff = _cutoff(study, now)
    counts: Counter[str] = Counter()
    for dialogue in study.rows(_COUNTED, cutoff):
        counts[dialogue["emotion"]] += _OFFERED
    query = "SELECT * FROM situations WHERE seen > ? AND (text IS NULL OR waiting_since NOT NULL)"
    for other in study.rows(query, cutoff):
        counts.update(
            [other["emotion"]] * _OFFERED if other["text"] else json.loads(other["offered"])
        )
    shuffled = study.design.random("emotions", me).sample(ED_EMOTIONS, len(ED_EMOTIONS))
    return sorted(shuffled, key=counts.__getitem__)[:_OFFERED]


def _wait(study: Study, situation: Row, now: float) -> bool:
    """Pair the rater with whoever has waited longest. False once it is time to give up."""
    me = situation["rater"]
    study.execute("UPDATE situations SET seen = ? WHERE rater = ?", now, me)
    partner = study.row(
        "SELECT rater FROM situations WHERE waiting_since NOT NULL AND seen > ? AND rater != ? "
        "ORDER BY waiting_since",
        *(now - _PRESENT_SECONDS, me),
    )
    if partner:
        for speaker, listener in ((partner[0], me), (me, partner[0])):
            study.execute("UPDATE situations SET waiting_since = NULL WHERE rater = ?", speaker)
            study.execute(
                "INSERT INTO dialogues (speaker, listener, state, updated) "
                "VALUES (?, ?, 'open', ?)",
                *(speaker, listener, now),
            )
        return True
    if situation["waiting_since"] < _cutoff(study, now):
        study.execute("UPDATE situations SET waiting_since = NULL WHERE rater = ?", me)
        return False
    return True


def _lose_partner(study: Study, me: int, dialogue: Row, now: float) -> None:
    study.execute(
        "UPDATE dialogues SET state = 'abandoned' "
        "WHERE state = 'open' AND ? IN (speaker, listener)",
        dialogue["speaker"],
    )
    study.execute("UPDATE situations SET waiting_since = ?, seen = ? WHERE rater = ?", now, now, me)


def _speak(
    study: Study, rater: Row, dialogue: Row, position: int, form: Mapping[str, str], now: float
) -> None:
    if form.get("end") and position < MIN_UTTERANCES:
        raise Refused(422, f"A chat needs at least {MIN_UTTERANCES} messages.")
    # Words typed before "End the chat" was pressed are the last utterance, not thrown away.
    if not form.get("end") or form.get("text", "").strip():
        study.execute(
            "INSERT INTO utterances VALUES (?, ?, ?, ?, ?)",
            *(dialogue["id"], position, rater["id"], checked_message(form.get("text", ""))),
            now - dialogue["updated"],
        )
        update_flag(study, rater)
    # The pair's second chat is kept alive too.
    study.execute(
        "UPDATE dialogues SET updated = ? WHERE state = 'open' AND ? IN (speaker, listener)",
        *(now, rater["id"]),
    )
    if form.get("end") or position + 1 == MAX_UTTERANCES:
        study.execute("UPDATE dialogues SET state = 'done' WHERE id = ?", dialogue["id"])
