"""Store answers that were given on another site. Importing them again changes nothing."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.errors import counted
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
    #: When it was handed in, in seconds since 1970. Of two views of a context the first counts.
    time: float | None = None


def store_submissions(study: Study, submissions: Iterable[Submission]) -> str:
    """All or nothing. Gives a line that says what became of them."""
    counts: Counter[str] = Counter()
    with study.transaction():
        before = _exclusions(study)
        raters, read = {}, {}
        for submission in submissions:
            rater = _rater(study, submission)
            raters[rater["id"]] = rater
            _store(study, rater, submission)
            if submission.origin in read and not isinstance(submission.slot, str):
                counts["known"] += 1  # Files that were joined may overlap.
            read[submission.origin] = submission
        for rater in raters.values():
            _settle_exclusions(study, rater, read)
            update_flag(study, rater)
        changes: Counter[str] = Counter()
        for origin, excluded in _exclusions(study).items():
            if origin not in before:
                counts["excluded" if excluded else "new"] += 1
                continue
            counts["known"] += origin in read
            if excluded != before[origin]:
                changes[f"now excluded ({excluded})" if excluded else "now counted"] += 1
        flags = study.rows("SELECT id FROM raters WHERE flag != ''")
    flagged = sum(number in raters for (number,) in flags)
    return (
        f"{counted(counts['new'], 'new item')}, {counts['known']:,} stored before, "
        f"{counts['excluded']:,} excluded; from {counted(len(raters), 'rater')}, {flagged:,} of "
        "them flagged"
    ) + "".join(
        f"; {counted(count, 'earlier item is', 'earlier items are')} {change}"
        for change, count in changes.items()
    )


def _exclusions(study: Study) -> dict[str, str]:
    """By origin, why each item that is no check is excluded, or ""."""
    rows = study.rows("SELECT token, excluded FROM assignments WHERE expected IS NULL")
    return {row["token"]: row["excluded"] for row in rows}


def _rater(study: Study, submission: Submission) -> Row:
    name = plain_line(submission.worker) + (" (sandbox)" if submission.is_sandbox else "")
    known = study.row("SELECT * FROM raters WHERE name = ?", name)
    return known or add_rater(study, name, sandbox=submission.is_sandbox)


def _store(study: Study, rater: Row, submission: Submission) -> None:
    design, slot = study.design, submission.slot
    if study.row("SELECT 1 FROM assignments WHERE token = ?", submission.origin):
        # Earlier releases kept no time.
        statement = "UPDATE assignments SET opened = coalesce(opened, ?) WHERE token = ?"
        study.execute(statement, submission.time, submission.origin)
        return
    task = slot if isinstance(slot, int) else None
    expected = slot if isinstance(slot, str) else None
    item, systems = _subject(design, submission)
    answers, excluded = json.dumps(submission.answers), ""
    if expected is None and any(a not in design.choices for a in submission.answers.values()):
        answers, excluded = json.dumps({}), _UNREADABLE
    number = study.execute(
        "INSERT INTO assignments "
        "(token, rater, task, item, systems, expected, state, opened, seconds, answers, excluded) "
        "VALUES (?, ?, ?, ?, ?, ?, 'done', ?, ?, ?, ?)",
        *(submission.origin, rater["id"], task, item, json.dumps(systems), expected),
        *(submission.time, submission.seconds, answers, excluded),
    )
    for position, (message, reply, is_crisis) in enumerate(submission.exchanges):
        study.execute(
            "INSERT INTO exchanges VALUES (?, 0, ?, ?, ?, ?)",
            *(number, position, plain_line(message), plain_line(reply), is_crisis),
        )
    update_load(study, task)


def _subject(design: Design, submission: Submission) -> tuple[str | None, Sequence[str]]:
    if isinstance(submission.slot, int):
        task = design.tasks[submission.slot]
        return design.items[task.item].id, task.systems
    return (submission.origin, [submission.system]) if submission.slot is None else (None, [])


def _settle_exclusions(study: Study, rater: Row, read: Mapping[str, Submission]) -> None:
    """Exclude the rater's repeats and rejections, whatever the order in which they were read."""
    by_item = defaultdict(list)
    for row in study.rows("SELECT * FROM assignments WHERE rater = ? ORDER BY id", rater["id"]):
        by_item[row["item"] or row["id"]].append(row)
    for views in by_item.values():
        if all(view["opened"] is not None for view in views):
            views.sort(key=lambda view: view["opened"])
        for position, view in enumerate(views):
            if view["excluded"] not in ("", REJECTED, _REPEATED) or view["state"] != "done":
                continue
            # A requester may reject work, or take that back, after it was first read.
            latest = read.get(view["token"])
            is_rejected = latest.is_rejected if latest else view["excluded"] == REJECTED
            excluded = REJECTED if is_rejected else ""
            if any(_is_repeat(view, earlier) for earlier in views[:position]):
                excluded = _REPEATED
            if excluded != view["excluded"]:
                statement = "UPDATE assignments SET excluded = ? WHERE id = ?"
                study.execute(statement, excluded, view["id"])
                update_load(study, view["task"])


def _is_repeat(view: Row, earlier: Row) -> bool:
    """ParlAI's tasks ask one question a run, so the same replies may come back for another."""
    asked, asked_earlier = (json.loads(row["answers"] or "{}").keys() for row in (view, earlier))
    return view["task"] != earlier["task"] or bool(asked & asked_earlier)
