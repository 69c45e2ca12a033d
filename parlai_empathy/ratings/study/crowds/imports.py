"""Store answers that were given on another site. Importing them again changes nothing."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.raters import add_rater, update_flag, update_load
from parlai_empathy.ratings.study.store import Study

REJECTED = "rejected by the requester"
_REPEATED = "had seen this context before"
_UNREADABLE = "an answer is missing or not on offer"


@dataclass(frozen=True)
class Submission:
    """One worker's answers to one item."""

    #: The site's own ids for it.
    origin: str
    worker: str
    is_sandbox: bool
    #: A position in the design's tasks, the right answer to a check, or None for a free chat.
    slot: int | str | None
    answers: Mapping[str, str | None]
    seconds: float | None = None
    is_rejected: bool = False
    #: For a free chat: the agent, and each message with its reply and whether that is the notice.
    system: str = ""
    exchanges: Sequence[tuple[str, str, bool]] = ()


def store_submissions(study: Study, submissions: Iterable[Submission]) -> str:
    """All or nothing. Gives a line that says what became of them."""
    counts: Counter[str] = Counter()
    with study.transaction():
        raters = {}
        for submission in submissions:
            rater = _rater(study, submission)
            raters[rater["id"]] = rater
            outcome = _store(study, rater, submission)
            if not isinstance(submission.slot, str):
                counts[outcome] += 1
        for rater in raters.values():
            update_flag(study, rater)
        flags = study.rows("SELECT id FROM raters WHERE flag != ''")
    flagged = sum(number in raters for (number,) in flags)
    return (
        f"{counts['new']:,} new items, {counts['known']:,} stored before, {counts['excluded']:,} "
        f"excluded; from {len(raters):,} raters, {flagged:,} of them flagged"
    )


def _rater(study: Study, submission: Submission) -> Row:
    name = plain_line(submission.worker) + (" (sandbox)" if submission.is_sandbox else "")
    known = study.row("SELECT * FROM raters WHERE name = ?", name)
    return known or add_rater(study, name, sandbox=submission.is_sandbox)


def _store(study: Study, rater: Row, submission: Submission) -> str:
    design, slot = study.design, submission.slot
    if known := study.row("SELECT * FROM assignments WHERE token = ?", submission.origin):
        # A requester may reject work, or take that back, after it was first read.
        if known["excluded"] in ("", REJECTED):
            excluded = REJECTED if submission.is_rejected else ""
            study.execute("UPDATE assignments SET excluded = ? WHERE id = ?", excluded, known["id"])
            update_load(study, known["task"])
        return "known"
    task = slot if isinstance(slot, int) else None
    expected = slot if isinstance(slot, str) else None
    item, systems = _subject(design, submission)
    answers, excluded = json.dumps(submission.answers), REJECTED if submission.is_rejected else ""
    if expected is None and any(a not in design.choices for a in submission.answers.values()):
        answers, excluded = json.dumps({}), _UNREADABLE
    elif item and _has_seen(study, rater, item, submission):
        excluded = _REPEATED
    number = study.execute(
        "INSERT INTO assignments "
        "(token, rater, task, item, systems, expected, state, seconds, answers, excluded) "
        "VALUES (?, ?, ?, ?, ?, ?, 'done', ?, ?, ?)",
        *(submission.origin, rater["id"], task, item, json.dumps(systems), expected),
        *(submission.seconds, answers, excluded),
    )
    for position, (message, reply, is_crisis) in enumerate(submission.exchanges):
        study.execute(
            "INSERT INTO exchanges VALUES (?, 0, ?, ?, ?, ?)",
            *(number, position, plain_line(message), plain_line(reply), is_crisis),
        )
    update_load(study, task)
    return "excluded" if excluded else "new"


def _subject(design: Design, submission: Submission) -> tuple[str | None, Sequence[str]]:
    if isinstance(submission.slot, int):
        task = design.tasks[submission.slot]
        return design.items[task.item].id, task.systems
    return (submission.origin, [submission.system]) if submission.slot is None else (None, [])


def _has_seen(study: Study, rater: Row, item: str, submission: Submission) -> bool:
    """ParlAI's tasks ask one question a run, so the same replies may come back for another."""
    query = "SELECT task, answers FROM assignments WHERE rater = ? AND item = ?"
    return any(
        row["task"] != submission.slot
        or submission.answers.keys() & json.loads(row["answers"] or "{}").keys()
        for row in study.rows(query, rater["id"], item)
    )
