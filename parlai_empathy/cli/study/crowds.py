"""The actions that hire and pay raters on a crowd site: their flags, and the choice of site."""

from collections.abc import Callable

from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.study import mturk, prolific
from parlai_empathy.cli.study.options import Flags, open_study
from parlai_empathy.core.options import SWITCH, positive_int
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError

_AMOUNT = {"metavar": "AMOUNT"}
FLAGS: Flags = {
    "site": (
        "estimate publish approve",
        "The crowd site (default: prolific once the study has a draft there, otherwise mturk).",
        {"choices": ("prolific", "mturk")},
    ),
    "reward": (
        "estimate draft publish",
        "For one rater's place or HIT, as 1.50: in dollars, or the Prolific workspace's currency.",
        _AMOUNT,
    ),
    "minutes": (
        "estimate draft",
        "How long one rater's work takes, as Prolific shows it.",
        {"type": positive_int, "metavar": "N"},
    ),
    "places": (
        "estimate draft refill",
        "Prolific's places in all (default: as many as the study needs).",
        {"type": positive_int, "metavar": "N"},
    ),
    "project": (
        "estimate draft",
        "The Prolific project, whose workspace pays (default: the account's only one).",
        {"metavar": "ID"},
    ),
    "filter_set": (
        "draft",
        "Screeners saved on Prolific's website, which choose who may take part.",
        {"metavar": "ID"},
    ),
    "address": (
        "draft check",
        "Where raters reach serve, such as https://study.example.org.",
        {"metavar": "URL"},
    ),
    "live": (
        "publish refill status collect approve bonus expire import",
        "Use real money. Without it, Prolific's actions only say what they would do, and "
        "Mechanical Turk's use its sandbox.",
        SWITCH,
    ),
    "max_cost": (
        "publish refill approve bonus",
        "The most that the whole study may cost, with fees, and on Prolific with tax and bonuses.",
        _AMOUNT,
    ),
    "with_flagged": ("approve bonus", "On Prolific, pay flagged raters too.", SWITCH),
    "bonuses": (
        "bonus",
        "A table with the columns rater and amount: what each is to have had in all.",
        {"metavar": "FILE"},
    ),
    "waiting_rate": ("bonus", "Pay this for each minute spent waiting for a partner.", _AMOUNT),
    "part_work": (
        "bonus",
        "Pay a share of the reward for the work in returned and timed-out submissions.",
        SWITCH,
    ),
    "large_bonuses": ("bonus", "Allow bonuses of more than twice the reward.", SWITCH),
    "not_paid": (
        "bonus",
        "Strike out this payment, once Prolific's website shows that it was never made.",
        {"metavar": "ID"},
    ),
    "countries": ("publish", "On Mechanical Turk, only workers from these, such as US,GB.", {}),
}
#: For the actions that both sites have: the flags that only one of them takes.
_ONLY_FOR: dict[str, dict[str, tuple[str, ...]]] = {
    "estimate": {"prolific": ("minutes", "places", "project")},
    "publish": {"mturk": ("reward", "countries")},
    "approve": {"prolific": ("max_cost", "with_flagged")},
}
_SITES = {"mturk": mturk.ACTIONS, "prolific": prolific.ACTIONS}


def on_chosen_site(opt: Options) -> None:
    action, site = opt["action"], opt.get("site") or _default_site(opt)
    for owner, names in _ONLY_FOR[action].items():
        for name in names:
            if owner != site and opt.get(name) is not None:
                hint = "; on Prolific, draft sets the terms" if action == "publish" else ""
                raise EmpathyError(f"{flag_of(name)}: is for {action} --site {owner}{hint}")
    _SITES[site][action](opt)


def status(opt: Options) -> None:
    """Say how the study stands on the sites where it was published."""
    is_on_prolific, is_on_mturk = _sites_used(opt)
    if is_on_prolific:
        prolific.status(opt)
    if is_on_mturk or not is_on_prolific:
        mturk.status(opt)


def _default_site(opt: Options) -> str:
    is_on_prolific, is_on_mturk = _sites_used(opt)
    if is_on_prolific and is_on_mturk:
        raise EmpathyError(f"{opt['study']}: is on both sites; give --site prolific or mturk")
    return "prolific" if is_on_prolific else "mturk"


def _sites_used(opt: Options) -> tuple[bool, bool]:
    from parlai_empathy.ratings.study.crowds.prolific.record import load_record

    with open_study(opt) as study:
        return load_record(study) is not None, study.row("SELECT 1 FROM hits") is not None


ACTIONS: dict[str, Callable[[Options], None]] = {
    **prolific.ACTIONS,
    **mturk.ACTIONS,
    **dict.fromkeys(_ONLY_FOR, on_chosen_site),
}
