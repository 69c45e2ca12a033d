"""Collecting conversations: write a situation, wait for a partner, hold two chats.

Call these inside a transaction.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.corpora.labelled import ED_EMOTIONS
from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study import exits
from parlai_empathy.ratings.study.raters import (
    checked_answers,
    checked_message,
    finish_rater,
    note_wait,
    update_flag,
)
from parlai_empathy.ratings.study.store import Refused, Repeated, Study
from parlai_empathy.safety import crisis_reply

MIN_UTTERANCES, MAX_UTTERANCES = 4, 8
_OFFERED = 3
#: The waiting page reloads every few seconds. Whoever has been silent this long has left.
_PRESENT_SECONDS = 15

#: Every dialogue. `counts` is the one rule for the status, the analysis and the export.
_DIALOGUES = """
    SELECT dialogues.*, emotion, text, state = 'done' AND s.flag = '' AND l.flag = '' AS counts
    FROM dialogues JOIN situations ON situations.rater = speaker
    JOIN raters AS s ON s.id = speaker JOIN raters AS l ON l.id = listener
"""
#: Those that count or may yet, given the earliest time at which an open one is still alive.
_COUNTED = f"{_DIALOGUES} WHERE counts OR (state = 'open' AND updated > ?)"


@dataclass(frozen=True)
class Step:
    #: situation, waiting, writing, reading, rating; or late, once the partner has given up.
    stage: str
    situation: Row
    dialogue: Row | None = None
    utterances: Sequence[Row] = ()


def dialogues(study: Study) -> list[Row]:
    """Give every dialogue, with its situation's `emotion` and `text`, and whether it `counts`."""
    return study.rows(f"{_DIALOGUES} ORDER BY dialogues.id")


def pairing_of(dialogue: Row) -> int:
    """Number the meeting of two people. Its two dialogues are made together."""
    return (dialogue["id"] + 1) // 2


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
    step = _step(study, me)
    if step and step.stage == "waiting" and not _wait(study, step.situation, now):
        finish_rater(study, me, exits.PARTNER_LEFT)
        return None
    if step and step.stage == "reading" and step.dialogue:
        study.execute("UPDATE situations SET seen = ? WHERE rater = ?", now, me)
        if step.dialogue["updated"] < _cutoff(study, now):
            _lose_partner(study, me, step.dialogue, now)
    if not (step := _step(study, me)):
        finish_rater(study, me)
    return step


def stored_step(study: Study, rater: Row) -> Step | None:
    """Where the rater stands, without moving them on."""
    return None if rater["finished"] else _step(study, rater["id"])


def seconds_left(study: Study, rater: Row, now: float) -> float | None:
    """Give the time until the rater's pair may be parted for silence. None if it has no chat."""
    query = "SELECT max(updated) FROM dialogues WHERE state = 'open' AND ? IN (speaker, listener)"
    updated = study.row(query, rater["id"])[0]
    return None if updated is None else max(0.0, updated - _cutoff(study, now))


def has_lost_partner(study: Study, rater: Row, step: Step) -> bool:
    """Whether the rater's dialogue before this step was abandoned."""
    earlier = study.row(
        "SELECT state FROM dialogues WHERE ? IN (speaker, listener) AND id < coalesce(?, id + 1) "
        "ORDER BY id DESC LIMIT 1",
        *(rater["id"], step.dialogue and step.dialogue["id"]),
    )
    return bool(earlier) and earlier["state"] == "abandoned"


def chats_rated(study: Study, rater: int) -> int:
    return study.row(
        "SELECT count(*) FROM dialogues WHERE speaker = ? AND speaker_answers NOT NULL "
        "OR listener = ? AND listener_answers NOT NULL",
        *(rater, rater),
    )[0]


def submit(study: Study, rater: Row, form: Mapping[str, str], now: float) -> None:
    step = stored_step(study, rater)
    if form.get("again"):
        if not step or step.stage != "late":
            raise Repeated("You have already asked for a new partner.")
        if has_room(study, now):
            _start_waiting(study, rater["id"], now)
        else:
            finish_rater(study, rater["id"], exits.FULL)
        return
    is_asked = step is not None and step.stage in ("situation", "writing", "rating")
    if not step or not is_asked or form.get("item") != page_key(step):
        raise _stale_form(study, rater["id"], form)
    if not step.dialogue:
        if form.get("emotion") not in json.loads(step.situation["offered"]):
            raise Refused(422, "Please choose one of the emotions on offer.")
        study.execute(
            "UPDATE situations SET emotion = ?, text = ?, waiting_since = ?, seen = ? "
            "WHERE rater = ?",
            *(form["emotion"], checked_message(form.get("text", "")), now, now, rater["id"]),
        )
    elif step.stage == "rating":
        column = _answers_column(step.dialogue, rater["id"])
        answers = checked_answers(study.design, form)
        study.execute(
            f"UPDATE dialogues SET {column} = ? WHERE id = ?", answers, step.dialogue["id"]
        )
    else:
        _speak(study, rater, step.dialogue, len(step.utterances), form, now)


def page_key(step: Step) -> str:
    """A form sends it back, so that a form from an earlier page is known for one."""
    return f"{step.stage}-{step.dialogue['id'] if step.dialogue else 0}-{len(step.utterances)}"


def _stale_form(study: Study, me: int, form: Mapping[str, str]) -> Refused:
    """Say what became of the page that this form is from."""
    stage, number, position = [*form.get("item", "").split("-"), "", ""][:3]
    text = plain_line(form.get("text", ""))
    if stage == "situation":
        if study.row("SELECT 1 FROM situations WHERE rater = ? AND text = ?", me, text):
            return Repeated("Your situation is already saved.")
        return Refused(409, "Your situation was saved earlier, and cannot be changed.")
    query = "SELECT * FROM dialogues WHERE id = ? AND ? IN (speaker, listener)"
    if dialogue := study.row(query, number, me):
        query = "SELECT text FROM utterances WHERE dialogue = ? AND position = ? AND rater = ?"
        said = study.row(query, number, position, me)
        is_ended = dialogue["state"] == "done" and form.get("end") and not text
        if stage == "writing" and (is_ended or (said and said["text"] == text)):
            return Repeated("This message was already sent.")
        if stage == "rating" and (saved := dialogue[_answers_column(dialogue, me)]):
            if saved == checked_answers(study.design, form):
                return Repeated("Your answers are already saved.")
            return Refused(409, "Your answers were saved earlier, and cannot be changed.")
        if dialogue["state"] == "abandoned":
            return Refused(410, "The time for your message ran out, so it was not sent.")
    return Refused(409, "This was not sent: it is not your turn, or the chat has moved on.")


def _answers_column(dialogue: Row, me: int) -> str:
    return "speaker_answers" if dialogue["speaker"] == me else "listener_answers"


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
        if chats_rated(study, me) >= study.design.share:
            return None
        return Step("late" if situation["waiting_since"] is None else "waiting", situation)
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
            _stop_waiting(study, speaker, now)
            study.execute(
                "INSERT INTO dialogues (speaker, listener, state, updated) "
                "VALUES (?, ?, 'open', ?)",
                *(speaker, listener, now),
            )
        return True
    if situation["waiting_since"] < _cutoff(study, now):
        _stop_waiting(study, me, now)
        return False
    return True


def _start_waiting(study: Study, me: int, now: float) -> None:
    study.execute("UPDATE situations SET waiting_since = ?, seen = ? WHERE rater = ?", now, now, me)


def _stop_waiting(study: Study, me: int, now: float) -> None:
    since = study.row("SELECT waiting_since FROM situations WHERE rater = ?", me)[0]
    _note_wait(study, me, since, now)
    study.execute("UPDATE situations SET waiting_since = NULL WHERE rater = ?", me)


def _note_wait(study: Study, me: int, since: float, now: float) -> None:
    """An open page would have given up at the time limit, so no more than that was waited."""
    note_wait(study, me, now - max(since, _cutoff(study, now)))


def _lose_partner(study: Study, me: int, dialogue: Row, now: float) -> None:
    study.execute(
        "UPDATE dialogues SET state = 'abandoned' "
        "WHERE state = 'open' AND ? IN (speaker, listener)",
        dialogue["speaker"],
    )
    _note_wait(study, me, dialogue["updated"], now)
    if chats_rated(study, me) < study.design.share:
        _start_waiting(study, me, now)


def _speak(
    study: Study, rater: Row, dialogue: Row, position: int, form: Mapping[str, str], now: float
) -> None:
    if form.get("end") and position < MIN_UTTERANCES:
        raise Refused(422, f"A chat needs at least {MIN_UTTERANCES} messages.")
    if crisis_reply(form.get("text", "")):
        # The partner is a lay person. The page gives the writer the pointer to help.
        raise Refused(422, "This message was not sent to your partner, and was not stored.")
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
