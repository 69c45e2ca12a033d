"""The actions that hire and pay raters on a crowd site."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from parlai_empathy.cli.study.options import (
    Flags,
    Options,
    needed,
    open_study,
    open_to_write,
)
from parlai_empathy.core.options import SWITCH

if TYPE_CHECKING:
    pass

FLAGS: Flags = {
    "reward": ("estimate publish", "For one worker's HIT.", {"metavar": "DOLLARS"}),
    "max_cost": ("publish", "The most that the study may cost, with fees.", {"metavar": "DOLLARS"}),
    "countries": ("publish", "Only workers from these, such as US,GB.", {}),
    "live": (
        "publish status collect approve expire import",
        "Mechanical Turk itself, with real money, rather than its sandbox.",
        SWITCH,
    ),
}


def estimate(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds import mturk

    with open_study(opt) as study:
        print(mturk.estimate(study, mturk.parse_dollars(needed(opt, "reward"), "--reward")))


def publish(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.mturk import Requester, parse_dollars

    reward = parse_dollars(needed(opt, "reward"), "--reward")
    cap = None if opt["max_cost"] is None else parse_dollars(opt["max_cost"], "--max-cost")
    countries = opt["countries"].split(",") if opt["countries"] else ()
    with open_to_write(opt) as study:
        print(Requester(study, bool(opt["live"])).publish(reward, cap, countries))


def follow_up(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.mturk import Requester

    with open_to_write(opt) as study:
        print(getattr(Requester(study, bool(opt["live"])), opt["action"])())


def status(opt: Options) -> None:
    """Say how the study stands on the sites where it was published."""
    from parlai_empathy.ratings.study.crowds import mturk

    with open_study(opt) as study:
        if opt["live"] or mturk.published_hits(study, live=False):
            print(mturk.Requester(study, bool(opt["live"])).status())
        if not opt["live"] and mturk.published_hits(study, live=True):
            print("It has HITs on the live site: add --live to see them.")


ACTIONS: dict[str, Callable[[Options], None]] = {
    "estimate": estimate,
    "publish": publish,
    **dict.fromkeys(("collect", "approve", "expire"), follow_up),
}
