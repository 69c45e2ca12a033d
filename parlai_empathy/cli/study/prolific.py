"""The actions of `empathy study` on Prolific."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.study.options import needed, open_study, open_to_write, say
from parlai_empathy.errors import EmpathyError

if TYPE_CHECKING:
    from parlai_empathy.ratings.study.crowds.prolific.drafting import Offer
    from parlai_empathy.ratings.study.crowds.prolific.money import Permission
    from parlai_empathy.ratings.study.crowds.prolific.posting import Posting


def estimate(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import drafting

    with open_study(opt) as study:
        _tell(drafting.estimate(study, _offer(opt)))


def draft(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import drafting, record

    offer, address = _offer(opt), needed(opt, "address")
    with open_to_write(opt) as study, record.one_command_at_a_time(study):
        _tell(drafting.draft(study, offer, address))


def check(opt: Options) -> None:
    """Check the given address, which needs no account, or else the one in the draft."""
    from parlai_empathy.ratings.study.crowds import address
    from parlai_empathy.ratings.study.crowds.prolific import hiring, posting, record

    with open_study(opt) as study:
        if opt["address"] is None and record.load_record(study):
            _tell(hiring.check(posting.Posting(study)))
            return
        link = address.raters_link(study, needed(opt, "address"))
        address.check_link(study, link)
        say(f"{link} reaches {study.folder}")
        if address.is_local(link):
            say("The address is a local one, so raters on the internet cannot use it.")


def publish(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import hiring

    with _locked_posting(opt) as posting:
        _tell(hiring.publish(posting, _permission(opt)))


def status(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import api, hiring, posting, record

    with open_study(opt) as study:
        if not (known := record.load_record(study)) or not known.study_id:
            say("Its draft on Prolific is unfinished: run draft again.")
        elif not os.environ.get(api.TOKEN_VARIABLE):
            say(f"It is on Prolific: set {api.TOKEN_VARIABLE} to see how it stands there.")
        else:
            _tell(hiring.status(posting.Posting(study)))


def refill(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import hiring

    with _locked_posting(opt) as posting:
        _tell(hiring.refill(posting, _permission(opt), opt["places"]))


def approve(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import approval

    with _locked_posting(opt) as posting:
        _tell(approval.approve(posting, _permission(opt), bool(opt["with_flagged"])))


def bonus(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import bonuses

    grounds = bonuses.Grounds(
        file=Path(opt["bonuses"]) if opt["bonuses"] else None,
        waiting_rate=opt["waiting_rate"],
        part_work=bool(opt["part_work"]),
        with_flagged=bool(opt["with_flagged"]),
        large=bool(opt["large_bonuses"]),
    )
    is_paying = bool(grounds.file or grounds.waiting_rate or grounds.part_work)
    if is_paying == bool(opt["not_paid"]):
        raise EmpathyError(
            "bonus needs --bonuses, --waiting-rate or --part-work; or else --not-paid by itself"
        )
    with _locked_posting(opt) as posting:
        if is_paying:
            _tell(bonuses.pay(posting, _permission(opt), grounds))
        else:
            _tell(bonuses.strike_out(posting, opt["not_paid"]))


def stop(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.prolific import hiring, posting

    # Without the lock: stopping spends nothing, and should not wait behind a throttled payment.
    with open_study(opt) as study:
        _tell(hiring.stop(posting.Posting(study)))


@contextmanager
def _locked_posting(opt: Options) -> Iterator["Posting"]:
    from parlai_empathy.ratings.study.crowds.prolific import posting, record

    with open_to_write(opt) as study, record.one_command_at_a_time(study):
        yield posting.Posting(study)


def _offer(opt: Options) -> "Offer":
    from parlai_empathy.ratings.study.crowds.prolific.drafting import Offer

    reward, minutes = needed(opt, "reward"), needed(opt, "minutes")
    return Offer(reward, minutes, opt["places"], opt["project"], opt["filter_set"])


def _permission(opt: Options) -> "Permission":
    from parlai_empathy.ratings.study.crowds.prolific.money import Permission

    return Permission(bool(opt["live"]), opt["max_cost"])


def _tell(lines: Iterable[str]) -> None:
    """Print each line as it comes, so that what was done is on record if a later step fails."""
    for line in lines:
        say(line)


ACTIONS: dict[str, Callable[[Options], None]] = {
    action.__name__: action
    for action in (estimate, draft, check, publish, refill, approve, bonus, stop)
}
