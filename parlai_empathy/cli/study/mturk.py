"""The actions of `empathy study` on Mechanical Turk."""

from collections.abc import Callable

from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.study.options import needed, open_study, open_to_write


def estimate(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds import closure, mturk

    closure.warn_of_closure()
    with open_study(opt) as study:
        print(mturk.estimate(study, mturk.parse_dollars(needed(opt, "reward"), "--reward")))


def publish(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds import closure, mturk

    closure.warn_of_closure()
    reward = mturk.parse_dollars(needed(opt, "reward"), "--reward")
    cap = None if opt["max_cost"] is None else mturk.parse_dollars(opt["max_cost"], "--max-cost")
    countries = opt["countries"].split(",") if opt["countries"] else ()
    with open_to_write(opt) as study:
        print(mturk.Requester(study, bool(opt["live"])).publish(reward, cap, countries))


def follow_up(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds import closure, mturk

    closure.warn_of_closure()
    with open_to_write(opt) as study:
        print(getattr(mturk.Requester(study, bool(opt["live"])), opt["action"])())


def status(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds import closure, mturk

    with open_study(opt) as study:
        if opt["live"] or mturk.published_hits(study, live=False):
            closure.warn_of_closure()
            print(mturk.Requester(study, bool(opt["live"])).status())
        if not opt["live"] and mturk.published_hits(study, live=True):
            print("It has HITs on the live site: add --live to see them.")


ACTIONS: dict[str, Callable[[Options], None]] = {
    "estimate": estimate,
    "publish": publish,
    **dict.fromkeys(("collect", "approve", "expire"), follow_up),
}
