"""Approve finished work on Prolific, which pays its reward. Nothing here rejects any."""

from collections.abc import Iterator

from parlai_empathy.errors import counted
from parlai_empathy.ratings.study import exits
from parlai_empathy.ratings.study.crowds.prolific import advert, bonuses
from parlai_empathy.ratings.study.crowds.prolific.money import Permission, how_to_spend
from parlai_empathy.ratings.study.crowds.prolific.posting import (
    AWAITING_REVIEW,
    Participation,
    Posting,
    listing,
)

#: The most submissions that Prolific recommends for one request.
_BATCH = 1000
_UNFINISHED = {
    exits.NO_CONSENT: "did not consent, and was asked to return the submission",
    exits.FULL: "found the study full, and was asked to return the submission",
    exits.PARTNER_LEFT: "was left without a partner, and was asked to return the submission",
}


def approve(posting: Posting, permission: Permission, with_flagged: bool = False) -> Iterator[str]:
    """Approve those whom our pages saw finish, whatever code they entered, and list the rest."""
    waiting = [entry for entry in posting.participations if entry.status == AWAITING_REVIEW]
    ids = [entry.id for entry in waiting if not _objection(posting, entry, with_flagged)]
    total = posting.whole_cost()
    permission.check(total, posting.currency)
    work = (
        f"{counted(len(ids), 'submission')}, {posting.currency.show(len(ids) * posting.reward)} "
        "in rewards"
    )
    if permission.is_live:
        for start in range(0, len(ids), _BATCH):
            # Prolific ignores the approval of what is approved, so a repeat pays nothing.
            body = {"submission_ids": ids[start : start + _BATCH]}
            posting.api.post("submissions/bulk-approve/", body, may_repeat=True)
    yield f"{'Approved' if permission.is_live else 'Would approve'} {work}"
    yield from held_back(posting, with_flagged)
    if ids and not permission.is_live:
        yield how_to_spend(total)


def held_back(posting: Posting, with_flagged: bool) -> Iterator[str]:
    reasons = [
        (entry, reason)
        for entry in posting.participations
        if entry.status == AWAITING_REVIEW and (reason := _objection(posting, entry, with_flagged))
    ]
    yield from listing("Left for you to review:", reasons)


def _objection(posting: Posting, entry: Participation, with_flagged: bool) -> str:
    if not (standing := entry.standing):
        # Nothing is stored of someone who declined, or who found the study full.
        codes = advert.completion_codes(posting.study)
        turned_away = {codes[way]: _UNFINISHED[way] for way in (exits.NO_CONSENT, exits.FULL)}
        return turned_away.get(entry.code or "", f"has no work in {posting.study.folder}")
    if standing.outcome != exits.COMPLETED:
        progress = f"did {standing.items_done} of {counted(standing.items_due, 'item')}"
        return _UNFINISHED.get(standing.outcome, progress)
    if bonuses.due_before(posting, entry).get(bonuses.PART_WORK):
        return "was paid for this work by a bonus"
    if standing.flag and not with_flagged:
        return f"{standing.flag} (--with-flagged approves it)"
    return ""
