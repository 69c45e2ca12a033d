"""Hand out items one at a time, and take their answers. Call these inside a transaction."""

import json
from collections import Counter
from collections.abc import Mapping
from sqlite3 import Row

from parlai_empathy.ratings.study import checks, exits
from parlai_empathy.ratings.study.raters import (
    checked_answers,
    finish_rater,
    note_outcome,
    update_flag,
    update_load,
)
from parlai_empathy.ratings.study.store import Refused, Repeated, Study, new_token


def has_room(study: Study, now: float) -> bool:
    return items_on_offer(study, now) > 0


def items_on_offer(study: Study, now: float) -> int:
    """Count the items that a newcomer could be given. It changes nothing."""
    wanted = study.design.settings.raters_per_item
    return study.row(
        """SELECT count(DISTINCT item) FROM tasks WHERE load < ? OR id IN (
            SELECT task FROM assignments WHERE state = 'open' AND expires < ?
            GROUP BY task HAVING (SELECT load FROM tasks WHERE id = task) - count(*) < ?
        )""",
        *(wanted, now, wanted),
    )[0]


def current_assignment(study: Study, rater: Row, now: float) -> Row | None:
    """What the rater has in hand, or else their next item. None when there is nothing more."""
    if rater["finished"]:
        return None
    _release_overdue(study, now)
    held = study.row(
        "SELECT * FROM assignments WHERE rater = ? AND state IN ('open', 'lapsed')", rater["id"]
    )
    if held and (held["state"] == "open" or _reclaim(study, held, now)):
        return held
    if held:
        study.execute("UPDATE assignments SET state = 'abandoned' WHERE id = ?", held["id"])
    return _next_assignment(study, rater, now)


def pages_done(study: Study, rater: Row) -> int:
    query = "SELECT count(*) FROM assignments WHERE rater = ? AND state = 'done'"
    return study.row(query, rater["id"])[0]


def page_number(study: Study, assignment: Row) -> int:
    query = "SELECT count(*) FROM assignments WHERE rater = ? AND state = 'done' AND id < ?"
    return study.row(query, assignment["rater"], assignment["id"])[0] + 1


def find_assignment(study: Study, rater: Row, token: str) -> Row | None:
    return study.row("SELECT * FROM assignments WHERE token = ? AND rater = ?", token, rater["id"])


def has_just_lost_item(study: Study, rater: Row) -> bool:
    """Whether an item has gone to someone else since the rater's last answer."""
    last = study.row(
        "SELECT state FROM assignments WHERE rater = ? AND state IN ('done', 'abandoned') "
        "ORDER BY id DESC LIMIT 1",
        rater["id"],
    )
    return bool(last) and last["state"] == "abandoned"


def refuse_repeat(study: Study, rater: Row, form: Mapping[str, str]) -> None:
    """Raise `Repeated` if these are the answers that were saved for the form's item."""
    saved = find_assignment(study, rater, form.get("item", ""))
    sent = {aspect: form.get(f"q_{aspect}") for aspect in study.design.rubric.aspects}
    if saved and saved["answers"] and json.loads(saved["answers"]) == sent:
        raise Repeated("Your answer to this item is already saved.")


def held_assignment(study: Study, rater: Row, token: str, now: float) -> Row:
    """The assignment that a form names, if it is this rater's to answer."""
    _release_overdue(study, now)
    if not (held := find_assignment(study, rater, token)):
        raise Refused(403, "This item is not yours.")
    if held["state"] == "done":
        raise Refused(409, "Your answer to this item was saved earlier, and cannot be changed.")
    if held["state"] != "open" and not (held["state"] == "lapsed" and _reclaim(study, held, now)):
        raise Refused(410, "The time for this item ran out, and it went to someone else.")
    return held


def submit(study: Study, rater: Row, held: Row, form: Mapping[str, str], now: float) -> None:
    study.execute(
        "UPDATE assignments SET state = 'done', seconds = ?, answers = ? WHERE id = ?",
        now - held["opened"],
        checked_answers(study.design, form),
        held["id"],
    )
    update_flag(study, rater)
    update_load(study, held["task"])


def extend(study: Study, assignment: int, now: float) -> None:
    expires = now + 60 * study.design.settings.timeout_minutes
    study.execute(
        "UPDATE assignments SET state = 'open', expires = ? WHERE id = ?", expires, assignment
    )


def _release_overdue(study: Study, now: float) -> None:
    query = "SELECT id, task FROM assignments WHERE state = 'open' AND expires < ?"
    for row in study.rows(query, now):
        study.execute("UPDATE assignments SET state = 'lapsed' WHERE id = ?", row["id"])
        update_load(study, row["task"])


def _reclaim(study: Study, lapsed: Row, now: float) -> bool:
    """A rater who is back from a break keeps their item, unless another has taken it."""
    wanted = study.design.settings.raters_per_item
    if study.row("SELECT 1 FROM tasks WHERE id = ? AND load >= ?", lapsed["task"], wanted):
        return False
    extend(study, lapsed["id"], now)
    update_load(study, lapsed["task"])
    return True


def _next_assignment(study: Study, rater: Row, now: float) -> Row | None:
    design, settings = study.design, study.design.settings
    query = "SELECT task FROM assignments WHERE rater = ? AND state = 'done'"
    answered = [task for (task,) in study.rows(query, rater["id"])]
    done = [task for task in answered if task is not None]
    checks_done = len(answered) - len(done)
    task = _least_rated_task(study, rater, done) if len(done) < settings.items_per_rater else None
    if not done:
        # Such a rater is not finished: an item may yet come free.
        note_outcome(study, rater["id"], exits.FULL if task is None else None)
        if task is None:
            return None
    draw = design.random("checks", rater["id"])
    places = sorted(draw.randint(0, settings.items_per_rater) for _ in range(settings.checks))
    if checks_done < len(places) and (task is None or places[checks_done] <= len(done)):
        expected = checks.draw_answer(design, design.random("check", rater["id"], checks_done))
        return _open(study, rater, now, expected=expected)
    if task is None:
        outcome = exits.COMPLETED if len(done) >= design.share else exits.FULL
        finish_rater(study, rater["id"], outcome)
        return None
    return _open(study, rater, now, task=task)


def _least_rated_task(study: Study, rater: Row, done: list[int]) -> int | None:
    """Of the next few in line, the one whose systems this rater has met least."""
    design = study.design
    candidates = study.rows(
        """SELECT id, load FROM tasks WHERE load < ? AND NOT EXISTS (
            SELECT 1 FROM assignments WHERE rater = ? AND item = tasks.item
        ) ORDER BY load, id LIMIT ?""",
        design.settings.raters_per_item,
        rater["id"],
        max(2, 2 * len(design.tasks) // len(design.items)),  # An item of ties has no task.
    )
    met = Counter(frozenset(design.tasks[task].systems) for task in done)
    ranked = ((load, met[frozenset(design.tasks[task].systems)], task) for task, load in candidates)
    return min(ranked)[2] if candidates else None


def _open(
    study: Study, rater: Row, now: float, task: int | None = None, expected: str | None = None
) -> Row:
    item, systems = None, []
    if task is not None:
        planned = study.design.tasks[task]
        item, systems = study.design.items[planned.item].id, list(planned.systems)
        if study.row("SELECT count(*) FROM assignments WHERE task = ?", task)[0] % 2:
            systems.reverse()  # The raters of one pair see it both ways round.
    number = study.execute(
        "INSERT INTO assignments (token, rater, task, item, systems, expected, state, opened) "
        "VALUES (?, ?, ?, ?, ?, ?, 'open', ?)",
        *(new_token(), rater["id"], task, item, json.dumps(systems), expected, now),
    )
    extend(study, number, now)
    update_load(study, task)
    return study.row("SELECT * FROM assignments WHERE id = ?", number)
