"""Open a study to Prolific's participants, follow it, add places, and stop it."""

import statistics
from collections import Counter
from collections.abc import Iterator

from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings.study import exits
from parlai_empathy.ratings.study.crowds import address
from parlai_empathy.ratings.study.crowds.prolific import advert, approval, bonuses
from parlai_empathy.ratings.study.crowds.prolific.api import Declined
from parlai_empathy.ratings.study.crowds.prolific.money import Permission, how_to_spend
from parlai_empathy.ratings.study.crowds.prolific.posting import (
    DRAFT,
    GIVEN_UP,
    REJECTED,
    UNDER_WAY,
    Participation,
    Posting,
    listing,
)
from parlai_empathy.ratings.study.standing import places_needed

_RECRUITING = ("ACTIVE", "PAUSED")
_STOPPED = ("AWAITING REVIEW", "COMPLETED")


def check(posting: Posting) -> Iterator[str]:
    """Refuse unless Prolific sends raters to this study, and takes the codes that they get."""
    study = posting.study
    link, _, query = posting.details["external_study_url"].partition("?")
    has_id = "PROLIFIC_PID={{%PROLIFIC_PID%}}" in query.split("&")
    if not has_id or link != address.raters_link(study, link):
        raise EmpathyError(f"Prolific's study {posting.id} has another link; run draft again")
    ours = {way_out.code for way_out in exits.load_exits(study).values()}
    theirs = {entry["code"] for entry in posting.details["completion_codes"]}
    if not ours or ours - theirs:
        raise EmpathyError(
            f"Prolific's study {posting.id} and {study.folder} have different completion codes; "
            "run draft again"
        )
    if address.is_local(link) and not posting.api.is_stand_in:
        raise EmpathyError(f"{link}: raters on the internet cannot reach that; run draft again")
    address.check_link(study, link)
    yield f"{address.site_of(link)} reaches {study.folder}"


def publish(posting: Posting, permission: Permission) -> Iterator[str]:
    if posting.status != DRAFT:
        yield f"Prolific: {posting.id} was published before, and is {posting.status.lower()}"
        return
    total, show = posting.whole_cost(), posting.currency.show
    permission.check(total, posting.currency)
    yield from check(posting)
    posting.check_funds(total)
    terms = (
        f"{counted(posting.places, 'place')} at {show(posting.reward)}, {show(total)} with fees "
        "and tax"
    )
    if permission.is_live:
        _transition(posting, "PUBLISH")
        yield f"Prolific: {posting.id} is published: {terms}"
    else:
        yield f"Would publish {terms}"
        yield how_to_spend(total)


def refill(posting: Posting, permission: Permission, places: int | None = None) -> Iterator[str]:
    """Raise the study's places to `places`, or to what makes up for excluded raters.

    Prolific is sent the new total rather than the increase, so a repeat adds nothing.
    """
    if posting.status == DRAFT:
        raise EmpathyError(f"{posting.study.folder}: is not published; draft --places changes it")
    if not places:
        _check_knows_finishers(posting)
    wanted = places or _places_wanted(posting)
    if wanted <= posting.places:
        yield (
            f"No places to add: Prolific has {posting.places:,}, and "
            f"{counted(wanted, 'is', 'are')} wanted"
        )
        if posting.status in _STOPPED and places_needed(posting.study):
            yield f"It is stopped. --places {posting.places + 1} would open it again."
        return
    total = posting.whole_cost(wanted)
    permission.check(total, posting.currency)
    yield from check(posting)
    posting.check_funds(cost := total - posting.whole_cost())
    change = f"from {posting.places:,} to {wanted:,} places, for {posting.currency.show(cost)} more"
    if permission.is_live:
        posting.api.patch(posting.path, {"total_available_places": wanted})
        yield f"Prolific: {posting.id} went {change}"
    else:
        yield f"Would go {change}"
        yield how_to_spend(total)


def stop(posting: Posting) -> Iterator[str]:
    if posting.status in (DRAFT, *_STOPPED):
        yield f"Prolific: {posting.id} is {posting.status.lower()}, and takes no participants"
    else:
        _transition(posting, "CANCEL_PUBLISH" if posting.status == "SCHEDULED" else "STOP")
        yield f"Prolific: {posting.id} is stopped. Keep serving until those at work have finished."


def status(posting: Posting) -> Iterator[str]:
    show, entries = posting.currency.show, posting.participations
    yield (
        f"Prolific: {posting.id} is {posting.status.lower()}, with "
        f"{counted(posting.places, 'place')} at {show(posting.reward)}; it can cost "
        f"{show(posting.whole_cost())} in all"
    )
    if counts := Counter(entry.status.lower() for entry in entries):
        yield "Submissions: " + ", ".join(f"{n:,} {state}" for state, n in sorted(counts.items()))
    rewards = posting.reward * sum(entry.status == "APPROVED" for entry in entries)
    paid = sum(payment.cost for payment in posting.record.payments)
    yield (
        f"Paid so far: {show(rewards)} in rewards, before fees and tax, and {show(paid)} in "
        "bonuses from here, with them"
    )
    finished = advert.completion_codes(posting.study)[exits.COMPLETED]
    if times := [entry.minutes for entry in entries if entry.code == finished and entry.minutes]:
        median = statistics.median(times)
        hourly = round(posting.reward * 60 / median)
        yield f"The median time is {median:.1f} minutes, which pays {show(hourly)} an hour"
    yield from approval.held_back(posting, with_flagged=False)
    yield from bonuses.outstanding(posting)
    unrewarded = [
        (entry, _fate(posting, entry))
        for entry in entries
        if entry.status in (*GIVEN_UP, REJECTED)
        and entry.standing
        and entry.standing.items_done
        and not entry.standing.flag
    ]
    yield from listing("Their answers count, though they get no reward:", unrewarded)
    if posting.status != DRAFT and (short := _places_wanted(posting) - posting.places) > 0:
        yield f"Places short: {short:,}. refill adds them."
    elif posting.status in _RECRUITING and not places_needed(posting.study):
        yield "No more raters are needed. stop closes the study."


def _fate(posting: Posting, entry: Participation) -> str:
    bonus = sum(bonuses.due_before(posting, entry).values())
    paid = f", and paid a bonus of {posting.currency.show(bonus)}" if bonus else ""
    return entry.status.lower() + paid


def _check_knows_finishers(posting: Posting) -> None:
    """A stale copy of the study's folder would hire again for work that is done."""
    finished = advert.completion_codes(posting.study)[exits.COMPLETED]
    for entry in posting.participations:
        if entry.code == finished and not entry.standing:
            raise EmpathyError(
                f"{entry.participant} finished on Prolific but has no work in "
                f"{posting.study.folder}; run this on the folder that is served, or give --places"
            )


def _places_wanted(posting: Posting) -> int:
    holders = [entry for entry in posting.participations if entry.status not in GIVEN_UP]
    # Still reading the consent text: they hold a place, and will yet do a share of the work.
    arriving = [entry for entry in holders if entry.status in UNDER_WAY and not entry.standing]
    needed = max(0, places_needed(posting.study) - len(arriving))
    return len(holders) + needed


def _transition(posting: Posting, action: str) -> None:
    before = posting.status
    try:
        posting.api.post(f"{posting.path}transition/", {"action": action}, may_repeat=True)
    except Declined:
        # A repeat after a lost answer is refused, because the first request was obeyed.
        if posting.api.get(posting.path)["status"] == before:
            raise
