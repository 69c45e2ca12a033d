"""`empathy study`: collect human ratings, and analyse them."""

import argparse
from argparse import ArgumentParser
from typing import Any

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.cli.study import analysis, crowds, exchange, running
from parlai_empathy.core.options import add_data_flag
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError

ACTIONS = {**running.ACTIONS, **crowds.ACTIONS, **exchange.ACTIONS, "analyze": analysis.analyze}
_FLAGS = {**running.FLAGS, **crowds.FLAGS, **exchange.FLAGS, **analysis.FLAGS}


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Study arguments")
    # Checked in `run`: ParlAI first parses the line with the command's own name still in it.
    unset: dict[str, Any] = {"default": argparse.SUPPRESS}
    listed = ", ".join(ACTIONS)
    group.add_argument("action", nargs="?", help=f"One of {listed}.", **unset)
    group.add_argument(
        "study",
        nargs="?",
        **unset,
        help="The study's folder. For analyze, also a table, a judge's ratings or a public set.",
    )
    group.add_argument(
        "more_tables",
        nargs="*",
        metavar="TABLE",
        **unset,
        help="For analyze, more tables of ratings, read with the first as one set; or judges' "
        "ratings, to set beside it.",
    )
    for name, (actions, text, options) in _FLAGS.items():
        names = [flag_of(name), *(["-rf"] if name == "report_filename" else [])]
        text = f"({actions.replace(' ', ', ')}) {text}"
        group.add_argument(*names, help=text, **options, **unset)
    add_datapath_flag(group)
    add_data_flag(group)


def run(opt: Options) -> None:
    opt = {**dict.fromkeys(("action", "study", *_FLAGS)), **opt}
    if (action := opt["action"]) not in ACTIONS or not opt["study"]:
        raise EmpathyError(
            "write empathy study ACTION STUDY, where the action is one of " + ", ".join(ACTIONS)
        )
    if opt.get("more_tables") and action != "analyze":
        raise EmpathyError(f"{opt['more_tables'][0]}: {action} takes one study")
    for name, (actions, _, _) in _FLAGS.items():
        if opt[name] is not None and action not in actions.split():
            takers = actions.replace(" ", ", ")
            raise EmpathyError(f"{flag_of(name)}: is for {takers}, not {action}")
    ACTIONS[action](opt)
