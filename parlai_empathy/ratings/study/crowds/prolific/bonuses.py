"""Pay bonuses on Prolific, each once.

Prolific pays a bulk payment again each time it is asked to, and cannot say whether it was asked.
So a payment is stored before it is sent, and is never sent again. A bonus is what a rater is due
in all for one reason, and only what they have not had yet is paid.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.files.cells import folded
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings.study.crowds.prolific.api import Declined, Json, Unanswered
from parlai_empathy.ratings.study.crowds.prolific.bonus_files import read_bonuses
from parlai_empathy.ratings.study.crowds.prolific.money import (
    Permission,
    decimal_text,
    how_to_spend,
)
from parlai_empathy.ratings.study.crowds.prolific.posting import (
    GIVEN_UP,
    REJECTED,
    UNDER_WAY,
    Participation,
    Posting,
    listing,
)
from parlai_empathy.ratings.study.crowds.prolific.record import ACCEPTED, SEEN, SENT, Payment

#: The reasons for a bonus. They are stored.
LISTED, WAITING, PART_WORK = "listed", "waiting", "part work"
#: The most bonuses that Prolific recommends for one request.
_BATCH = 200
#: Prolific pays "in the following minutes". Until this has passed, a payment may yet come.
_SETTLING_MINUTES = 60
#: A bonus of more rewards than this is more likely 5 typed for .5 than meant.
_MOST_REWARDS = 2


@dataclass(frozen=True)
class Grounds:
    """What bonuses are asked for."""

    file: Path | None = None
    #: As typed: the amount for a minute spent waiting for a partner.
    waiting_rate: str | None = None
    part_work: bool = False
    with_flagged: bool = False
    #: Whether a bonus may be so large that it looks mistyped.
    large: bool = False


@dataclass(frozen=True)
class _Bonus:
    entry: Participation
    #: Cents by reason, with the reasons of earlier payments.
    due: dict[str, int]
    paid_before: int

    @property
    def amount(self) -> int:
        return sum(self.due.values()) - self.paid_before


def pay(posting: Posting, permission: Permission, grounds: Grounds) -> Iterator[str]:
    show = posting.currency.show
    _settle(posting)
    bonuses, passed_over = _work_out(posting, grounds)
    unpaid = [bonus for bonus in bonuses if bonus.amount > 0]
    if grounds.waiting_rate:
        hourly = 60 * posting.currency.parse(grounds.waiting_rate, "--waiting-rate")
        yield f"Waiting is paid at {show(hourly)} an hour"
    for bonus in unpaid:
        reasons = " + ".join(f"{show(cents)} {reason}" for reason, cents in bonus.due.items())
        before = f", less {show(bonus.paid_before)} paid before" if bonus.paid_before else ""
        yield f"{bonus.entry.participant}: {reasons}{before}"
    yield from listing("Passed over:", passed_over)
    most = _MOST_REWARDS * posting.reward
    if not grounds.large and (large := [b for b in unpaid if sum(b.due.values()) > most]):
        raise EmpathyError(
            f"the bonus of {large[0].entry.participant} is more than twice the reward of "
            f"{show(posting.reward)}, so none is paid; if that is meant, add --large-bonuses"
        )
    if not unpaid:
        yield f"No bonuses to pay; raters who have had theirs: {len(bonuses):,}"
        return
    batches = [unpaid[start : start + _BATCH] for start in range(0, len(unpaid), _BATCH)]
    # Setting up is free, and gives the exact cost. All are priced before the first is paid.
    quotes = [_set_up(posting, batch) for batch in batches]
    cost = sum(round(quote["total_amount"]) for quote in quotes)
    total = posting.whole_cost() + cost
    permission.check(total, posting.currency)
    posting.check_funds(cost)
    amount = sum(bonus.amount for bonus in unpaid)
    summary = f"{show(amount)} in bonuses, or {show(cost)} with fees and tax"
    if not permission.is_live:
        yield f"Would pay {summary}"
        yield how_to_spend(total)
        return
    for batch, quote in zip(batches, quotes, strict=True):
        _send(posting, batch, quote)
    yield f"Prolific accepted {summary}"


def strike_out(posting: Posting, payment_id: str) -> Iterator[str]:
    """Take the researcher's word that a payment was never made, so that it is due again."""
    payments = posting.record.payments
    if not (payment := next((p for p in payments if p.id == payment_id), None)):
        raise EmpathyError(f"--not-paid {payment_id}: {posting.study.folder} has no such payment")
    if _is_seen(posting, payment):
        raise EmpathyError(f"--not-paid {payment_id}: Prolific shows that it was paid")
    if (left := _SETTLING_MINUTES - (time.time() - payment.sent_at) / 60) > 0:
        raise EmpathyError(
            f"--not-paid {payment_id}: Prolific may yet pay it; wait "
            f"{counted(math.ceil(left), 'minute')}"
        )
    payments.remove(payment)
    posting.save()
    yield f"Payment {payment_id} is struck out, so its bonuses can be paid again"


def outstanding(posting: Posting) -> Iterator[str]:
    """Give lines on payments that Prolific does not show yet, and on time that is unpaid."""
    for payment in posting.record.payments:
        if not _is_seen(posting, payment):
            yield f"Bonus payment {payment.id} was {payment.state}, but Prolific does not show it"
    unpaid = []
    for entry in posting.participations:
        owed = {PART_WORK: _part_work(posting, entry) > 0, WAITING: _minutes_waited(entry) >= 1}
        paid = due_before(posting, entry)
        if reasons := [reason for reason in owed if owed[reason] and reason not in paid]:
            unpaid.append((entry, " and ".join(reasons)))
    yield from listing("No bonus from here yet, for:", unpaid)


def due_before(posting: Posting, entry: Participation) -> dict[str, int]:
    """Give what the stored payments brought this submission's bonuses to, by reason."""
    for payment in reversed(posting.record.payments):
        if entry.id in payment.due:
            return payment.due[entry.id]
    return {}


def _work_out(
    posting: Posting, grounds: Grounds
) -> tuple[list[_Bonus], list[tuple[Participation, str]]]:
    listed = _listed(posting, grounds.file) if grounds.file else {}
    rate = posting.currency.parse(grounds.waiting_rate or "0", "--waiting-rate")
    bonuses, passed_over = [], []
    for entry in posting.participations:
        earned = {
            WAITING: round(rate * _minutes_waited(entry)),
            PART_WORK: _part_work(posting, entry) if grounds.part_work else 0,
        }
        flag = entry.standing.flag if entry.standing else ""
        if any(earned.values()) and flag and not grounds.with_flagged:
            passed_over.append((entry, f"{flag} (--with-flagged pays it)"))
            earned = {}
        asked = {LISTED: listed.get(entry.id, 0), **earned}
        if asked := {reason: cents for reason, cents in asked.items() if cents}:
            before = due_before(posting, entry)
            # Prolific also knows of bonuses from its website, or from a copy of the study.
            paid = max(sum(before.values()), _shown(posting, entry.id))
            bonuses.append(_Bonus(entry, before | asked, paid))
    return bonuses, passed_over


def _listed(posting: Posting, path: Path) -> dict[str, int]:
    """Give a file's bonuses by submission."""
    submissions = {}
    for entry in posting.participations:
        submissions[folded(entry.participant)] = entry.id
        if entry.standing:
            submissions[folded(entry.standing.pseudonym)] = entry.id
    amounts: dict[str, int] = {}
    for bonus in read_bonuses(path, posting.currency):
        if not (submission := submissions.get(bonus.rater)):
            raise EmpathyError(f"{bonus.place}: {bonus.rater} has no submission to this study")
        if submission in amounts:
            raise EmpathyError(f"{bonus.place}: {bonus.rater} is listed twice; give their total")
        amounts[submission] = bonus.cents
    return amounts


def _minutes_waited(entry: Participation) -> float:
    if not entry.standing or entry.status in (*UNDER_WAY, REJECTED):
        return 0
    return entry.standing.minutes_waited


def _part_work(posting: Posting, entry: Participation) -> int:
    """Give the rater's share of the reward, once it is clear that they will not get the reward."""
    standing = entry.standing
    if not standing or not standing.items_due or entry.status not in GIVEN_UP:
        return 0
    return math.ceil(
        posting.reward * min(standing.items_done, standing.items_due) / standing.items_due
    )


def _shown(posting: Posting, submission: str) -> int:
    """Give the sum of the bonuses that Prolific shows as paid on a submission."""
    return round(sum(posting.api.get(f"submissions/{submission}/").get("bonus_payments") or ()))


def _is_seen(posting: Posting, payment: Payment) -> bool:

    return payment.state == SEEN or all(
        _shown(posting, submission) >= sum(reasons.values())
        for submission, reasons in payment.due.items()
    )


def _settle(posting: Posting) -> None:
    """Note which payments have come through, and stop at one whose fate is unknown."""
    for payment in posting.record.payments:
        if payment.state != SEEN and _is_seen(posting, payment):
            payment.state = SEEN
            posting.save()
        if payment.state == SENT:
            raise EmpathyError(_unknown_fate(posting, payment))


def _unknown_fate(posting: Posting, payment: Payment) -> str:
    return (
        f"Prolific cannot tell yet whether bonus payment {payment.id} of "
        f"{posting.currency.show(payment.cost)} went through, so no more is paid. Run this again "
        f"in a few minutes. If after {_SETTLING_MINUTES} minutes the website shows no such "
        f"bonuses, run bonus --not-paid {payment.id}"
    )


def _set_up(posting: Posting, batch: list[_Bonus]) -> Json:
    # The one place where Prolific takes pounds or dollars. Its answer is in cents again.
    rows = "\n".join(f"{bonus.entry.id},{decimal_text(bonus.amount)}" for bonus in batch)
    body = {"study_id": posting.id, "csv_bonuses": rows}
    quote = posting.api.post("submissions/bonus-payments/", body, may_repeat=True)
    if (read := round(quote["amount"])) != (meant := sum(bonus.amount for bonus in batch)):
        show = posting.currency.show
        raise EmpathyError(f"Prolific read bonuses of {show(meant)} as {show(read)}; none is paid")
    return quote


def _send(posting: Posting, batch: list[_Bonus], quote: Json) -> None:
    due = {bonus.entry.id: bonus.due for bonus in batch}
    payment = Payment(quote["id"], SENT, time.time(), round(quote["total_amount"]), due)
    posting.record.payments.append(payment)
    posting.save()
    try:
        posting.api.post(f"bulk-bonus-payments/{payment.id}/pay/", may_repeat=False)
    except Unanswered as error:
        raise EmpathyError(f"{error}. {_unknown_fate(posting, payment)}") from error
    except Declined:
        posting.record.payments.remove(payment)
        posting.save()
        raise
    payment.state = ACCEPTED
    posting.save()
