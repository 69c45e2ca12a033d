"""Who took part, and whose answers do not count."""

import json
import secrets
import statistics
from collections.abc import Mapping
from sqlite3 import Row

from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.rating_set import MODEL_MARK
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.exits import COMPLETED
from parlai_empathy.ratings.study.store import Refused, Study, new_token

MAX_MESSAGE_LENGTH = 1000
SANDBOX_FLAG = "a trial in a sandbox"


def add_rater(study: Study, name: str, *, sandbox: bool = False, token: str | None = None) -> Row:
    code = secrets.token_hex(4).upper()
    number = study.execute(
        "INSERT INTO raters (name, token, code, sandbox) VALUES (?, ?, ?, ?)",
        name or f"anonymous-{secrets.token_hex(6)}",
        token or new_token(),
        f"C{code}",  # A spreadsheet would take 12E45678 for a number.
        sandbox,
    )
    return study.row("SELECT * FROM raters WHERE id = ?", number)


def find_rater(study: Study, token: str) -> Row:
    if rater := study.row("SELECT * FROM raters WHERE token = ?", token):
        return rater
    raise Refused(404, "This link is not valid.")


def pseudonym(study: Study, rater: Row) -> str:
    """Give the rater's name in results. It has the study's mark, as tables may be pooled."""
    mark = f" {MODEL_MARK}" if rater["name"].endswith(MODEL_MARK) else ""
    return f"rater-{study.design.id[:6]}-{rater['id']}{mark}"


def note_arrival(study: Study, rater: int, now: float) -> None:
    _update_visit(study, rater, "joined = ?", now)


def note_wait(study: Study, rater: int, seconds: float) -> None:
    _update_visit(study, rater, "waited = waited + ?", seconds)


def note_outcome(study: Study, rater: int, outcome: str | None) -> None:
    _update_visit(study, rater, "outcome = ?", outcome)


def _update_visit(study: Study, rater: int, change: str, value: object) -> None:
    study.execute("INSERT OR IGNORE INTO visits (rater) VALUES (?)", rater)
    study.execute(f"UPDATE visits SET {change} WHERE rater = ?", value, rater)


def finish_rater(study: Study, rater: int, outcome: str = COMPLETED) -> None:
    study.execute("UPDATE raters SET finished = 1 WHERE id = ?", rater)
    note_outcome(study, rater, outcome)


def outcome_of(study: Study, rater: Row) -> str | None:
    """Give the way out that the rater was shown, if any."""
    visit = study.row("SELECT outcome FROM visits WHERE rater = ?", rater["id"])
    # Under format 1, whoever finished was given the completion code.
    return (visit and visit["outcome"]) or (COMPLETED if rater["finished"] else None)


def checked_answers(design: Design, form: Mapping[str, str]) -> str:
    """One allowed choice for each question, as it is stored."""
    answers = {aspect: form.get(f"q_{aspect}") for aspect in design.rubric.aspects}
    if any(answer not in design.choices for answer in answers.values()):
        raise Refused(422, "Please choose one of the answers on offer for every question.")
    return json.dumps(answers)


def checked_message(text: str) -> str:
    if not 0 < len(message := plain_line(text)) <= MAX_MESSAGE_LENGTH:
        raise Refused(422, f"Please write between 1 and {MAX_MESSAGE_LENGTH:,} characters.")
    return message


def update_flag(study: Study, rater: Row) -> None:
    """Judge the rater on all they have done. A flagged rater's items go back in the queue."""
    before = study.row("SELECT flag FROM raters WHERE id = ?", rater["id"])["flag"]
    if (flag := SANDBOX_FLAG if rater["sandbox"] else _flag(study, rater["id"])) != before:
        study.execute("UPDATE raters SET flag = ? WHERE id = ?", flag, rater["id"])
        for row in study.rows("SELECT task FROM assignments WHERE rater = ?", rater["id"]):
            update_load(study, row["task"])


def _flag(study: Study, rater: int) -> str:
    reasons = []
    checks = study.rows(
        "SELECT expected, answers FROM assignments "
        "WHERE rater = ? AND expected IS NOT NULL AND answers IS NOT NULL",
        rater,
    )
    if any(set(json.loads(row["answers"]).values()) != {row["expected"]} for row in checks):
        reasons.append("failed an attention check")
    if study.design.kind == "collection":
        query = "SELECT seconds FROM utterances WHERE rater = ?"
    else:
        query = "SELECT seconds FROM assignments WHERE rater = ? AND expected IS NULL"
    times = [seconds for (seconds,) in study.rows(query, rater) if seconds is not None]
    least = study.design.settings.min_seconds
    if times and statistics.median(times) < least:
        reasons.append(f"median time under {least:g} s")
    return "; ".join(reasons)


def update_load(study: Study, task: int | None) -> None:
    study.execute(
        """UPDATE tasks SET load = (
            SELECT count(*) FROM assignments JOIN raters ON raters.id = rater
            WHERE task = tasks.id
            AND (state = 'open' OR state = 'done' AND flag = '' AND excluded = '')
        ) WHERE id = ?""",
        task,
    )
