"""How far each rater has got, and how many more people a study needs. Nothing here writes."""

import math
import time
from collections import Counter
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.ratings.study import collection, exits, raters
from parlai_empathy.ratings.study.store import Study

WORKING = "working"
#: Silent for longer than the study's time limit. They may still come back.
WALKED_AWAY = "walked_away"


@dataclass(frozen=True)
class Standing:
    #: The id that they came with, such as their PROLIFIC_PID.
    name: str
    pseudonym: str
    #: One of `exits.OUTCOMES`, `WORKING` or `WALKED_AWAY`.
    outcome: str
    #: Attention checks are in neither. In a collection they count chats.
    items_done: int
    items_due: int
    #: For a partner to come, or for one who had left.
    minutes_waited: float
    #: Why their answers are excluded, or "".
    flag: str


def standings(study: Study, now: float | None = None) -> list[Standing]:
    """List the raters in the order in which they came.

    Nothing is stored of those who did not consent, or who found the study full before they did.
    """
    return [standing for _, standing in raters_with_standings(study, now)]


def raters_with_standings(study: Study, now: float | None = None) -> list[tuple[Row, Standing]]:
    now = time.time() if now is None else now
    rows = study.rows(
        "SELECT raters.*, joined, waited FROM raters LEFT JOIN visits ON rater = id ORDER BY id"
    )
    return [(rater, _standing(study, rater, now)) for rater in rows]


def items_done(study: Study, rater: Row) -> int:
    return _activity(study, rater).items_done


def places_needed(study: Study, now: float | None = None) -> int:
    """Count the people that the study needs, if all who are working now finish and are kept."""
    now = time.time() if now is None else now
    working = {
        rater["id"]: standing
        for rater, standing in raters_with_standings(study, now)
        if standing.outcome == WORKING
    }
    if study.design.kind == "collection":
        return _partners_needed(study, set(working))
    return _raters_needed(study, working)


@dataclass(frozen=True)
class _Activity:
    items_done: int
    #: When their silence reaches the time limit.
    expires: float
    #: All is answered, though they may not have loaded the last page.
    is_complete: bool
    #: In a wait that has not ended.
    seconds_waiting: float = 0


def _standing(study: Study, rater: Row, now: float) -> Standing:
    design, activity = study.design, _activity(study, rater)
    if not (outcome := raters.outcome_of(study, rater)):
        just_joined = rater["joined"] is not None and rater["joined"] + _limit(study) >= now
        if activity.is_complete:
            outcome = exits.COMPLETED
        else:
            outcome = WORKING if just_joined or activity.expires >= now else WALKED_AWAY
    return Standing(
        name=rater["name"],
        pseudonym=raters.pseudonym(study, rater),
        outcome=outcome,
        items_done=activity.items_done,
        items_due=design.share,
        minutes_waited=round(((rater["waited"] or 0) + activity.seconds_waiting) / 60, 1),
        flag=rater["flag"],
    )


def _limit(study: Study) -> float:
    return 60 * study.design.settings.timeout_minutes


def _activity(study: Study, rater: Row) -> _Activity:
    return (_chatting if study.design.kind == "collection" else _rating)(study, rater)


def _rating(study: Study, rater: Row) -> _Activity:
    design = study.design
    rows = study.rows("SELECT * FROM assignments WHERE rater = ?", rater["id"])
    answered = [row for row in rows if row["state"] == "done"]
    checks = sum(row["expected"] is not None for row in answered)
    items = len(answered) - checks
    # Only a page has a time limit. Work that is imported was handed in whole.
    limits = [row["expires"] for row in rows if row["expires"] is not None]
    is_imported = bool(answered) and not limits
    is_complete = is_imported or (items >= design.share and checks >= design.settings.checks)
    return _Activity(items, max(limits, default=-math.inf), is_complete)


def _chatting(study: Study, rater: Row) -> _Activity:
    chats = collection.chats_rated(study, rater["id"])
    situation = study.row("SELECT * FROM situations WHERE rater = ?", rater["id"])
    if not situation:
        return _Activity(chats, -math.inf, is_complete=False)
    updated, open_chats = study.row(
        "SELECT max(updated), total(state = 'open') FROM dialogues WHERE ? IN (speaker, listener)",
        rater["id"],
    )
    seen, since = situation["seen"], situation["waiting_since"]
    return _Activity(
        items_done=chats,
        expires=max(seen, updated or seen) + _limit(study),
        is_complete=chats >= study.design.share and not open_chats,
        seconds_waiting=0 if since is None else seen - since,
    )


def _raters_needed(study: Study, working: dict[int, Standing]) -> int:
    design = study.design
    covered: Counter[int] = Counter()
    seen: dict[int, set[str]] = {rater: set() for rater in working}
    to_take = dict.fromkeys(working, design.share)
    for row in study.rows(
        "SELECT rater, task, item, state, excluded, flag FROM assignments "
        "JOIN raters ON raters.id = rater WHERE task NOT NULL"
    ):
        if row["rater"] in working:
            seen[row["rater"]].add(row["item"])
            if row["state"] in ("open", "done"):
                to_take[row["rater"]] -= 1
                covered[row["task"]] += not row["excluded"]
        elif row["state"] == "done" and not row["excluded"] and not row["flag"]:
            covered[row["task"]] += 1
    missing: Counter[str] = Counter()
    for number, task in enumerate(design.tasks):
        lacking = max(0, design.settings.raters_per_item - covered[number])
        missing[design.items[task.item].id] += lacking
    # Nobody rates an item twice, so each takes those that lack most and that they have not seen.
    for rater, count in to_take.items():
        unseen = [item for item, _ in (+missing).most_common() if item not in seen[rater]]
        missing.subtract(unseen[: max(count, 0)])
    return max(math.ceil(missing.total() / design.share), *missing.values())


def _partners_needed(study: Study, working: set[int]) -> int:
    """People come in pairs, and each pair holds two conversations."""
    missing, paired = study.design.settings.items, set()
    for dialogue in collection.dialogues(study):
        pair = {dialogue["speaker"], dialogue["listener"]}
        is_under_way = dialogue["state"] != "abandoned" and pair <= working
        missing -= bool(dialogue["counts"] or is_under_way)
        if dialogue["state"] == "open" and is_under_way:
            paired |= pair
    unpaired = [
        rater
        for rater in working - paired
        if study.row(
            "SELECT count(*) FROM dialogues WHERE state = 'done' AND ? IN (speaker, listener)",
            rater,
        )[0]
        < study.design.share
    ]
    return max(0, missing + missing % 2 - len(unpaired))
