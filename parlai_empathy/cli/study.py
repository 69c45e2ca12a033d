"""`empathy study`: collect human ratings, and analyse them."""

import argparse
from argparse import ArgumentParser
from typing import Any

from parlai_empathy.cli import study_actions
from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import SWITCH, add_data_flag, positive_int
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot.options import CONSTANT_HELP, SCENARIOS_HELP

_EXCHANGE = ("mturk", "acute_eval", "turn_annotations_static", "model_chat")
_SIZE = {"type": positive_int, "metavar": "N"}
_UNIT_HELP = (
    "What is rated: one drawn turn of each conversation, every turn, or each conversation whole "
    "(default: drawn-turn for a corpus, every-turn for logs, conversation for simulated ones)."
)
_UNITS = {"choices": ("drawn-turn", "every-turn", "conversation")}
#: The judge takes it too.
UNIT_FLAG: dict[str, Any] = {"help": _UNIT_HELP, **_UNITS}

#: Each flag, the actions that take it, and its arguments for argparse. None has a default
#: here, so that one given to the wrong action can be refused.
_FLAGS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "kind": (
        "create",
        "The kind of study (default: likert).",
        {"choices": ("likert", "pairwise", "chat", "collection")},
    ),
    "runs": (
        "create",
        "Saved runs with world logs, or logged conversations, as FILE or NAME=FILE. In a pairwise "
        "study, gold is one too.",
        {"nargs": "+", "metavar": "RUN"},
    ),
    "unit": ("create", _UNIT_HELP, _UNITS),
    "agent": (
        "create",
        'An agent for live chat, as NAME="-m MODEL FLAGS". Give it once for each.',
        {"action": "append", "metavar": "NAME=FLAGS"},
    ),
    "situations": (
        "create",
        "For live chat: ed (the default) or sample for their test situations, or a file like ED's.",
        {},
    ),
    "constant": ("create", CONSTANT_HELP, SWITCH),
    "scenarios": ("create", SCENARIOS_HELP, {"metavar": "FILE_OR_DIR"}),
    "rubric": ("create analyze", "A JSON file of questions and their scale.", {"metavar": "FILE"}),
    "items": ("create", "Contexts, situations or conversations (default: 100).", _SIZE),
    "items_per_rater": ("create", "Default: 10, and 2 in live chat.", _SIZE),
    "raters_per_item": ("create", "Default: 1, and 3 in a pairwise study.", _SIZE),
    "chats": (
        "create",
        "Agents a rater meets for one situation: 1 is scored, 2 are compared (default: 2 if "
        "there are two).",
        {"type": int, "choices": (1, 2)},
    ),
    "turns": ("create", "The fewest messages to send each agent (default: 3).", _SIZE),
    "checks": ("create", "Attention checks a rater (default: 1).", {"type": int, "metavar": "N"}),
    "min_seconds": ("create", "Flag raters whose median time is lower.", {"type": float}),
    "timeout_minutes": ("create", "When an unanswered item is abandoned.", {"type": float}),
    "seed": ("create", "For the items, their order and sides (default: 0).", {"type": int}),
    "host": ("serve", "The address to listen on (default: 127.0.0.1).", {}),
    "port": ("serve export", "The server's port (default: 8750).", {"type": int}),
    "completion_code": ("serve", "One code for all raters, as Prolific wants.", {}),
    "reward": ("estimate publish", "For one worker's HIT.", {"metavar": "DOLLARS"}),
    "max_cost": ("publish", "The most that the study may cost, with fees.", {"metavar": "DOLLARS"}),
    "countries": ("publish", "Only workers from these, such as US,GB.", {}),
    "live": (
        "publish status collect approve expire import",
        "Mechanical Turk itself, with real money, rather than its sandbox.",
        SWITCH,
    ),
    "format": (
        "export import",
        "What to write (default: csv), or what to read.",
        {"choices": ("csv", "ed", *_EXCHANGE)},
    ),
    "out": ("export", "The folder to write to.", {"metavar": "DIR"}),
    "input": ("import", "The results file or folder.", {"metavar": "PATH"}),
    "scale": (
        "analyze",
        "The lowest and highest score in a table, such as 1 7 (default: the rubric's; or else "
        "1 5, and 0 100 where most scores are above 10).",
        {"type": int, "nargs": 2, "metavar": ("LOW", "HIGH")},
    ),
    "columns": (
        "analyze",
        "A table's column for item, system, rater, aspect, score, winner or excluded, or for an "
        "aspect of any name: item=Conv rater=PID warmth=Q1.",
        {"nargs": "+", "action": "extend", "metavar": "NAME=COLUMN"},
    ),
    "keep_flagged": ("analyze", "Count flagged raters too.", SWITCH),
    "difference": (
        "analyze",
        "The difference to plan ratings for (default: 0.2).",
        {"type": float},
    ),
    "report_filename": (
        "analyze",
        "Save the tables as a run, for the report.",
        {"metavar": "FILE"},
    ),
}


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Study arguments")
    # Checked in `run`: ParlAI first parses the line with the command's own name still in it.
    unset: dict[str, Any] = {"default": argparse.SUPPRESS}
    listed = ", ".join(study_actions.ACTIONS)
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
        names = [study_actions.flag(name), *(["-rf"] if name == "report_filename" else [])]
        text = f"({actions.replace(' ', ', ')}) {text}"
        group.add_argument(*names, help=text, **options, **unset)
    add_datapath_flag(group)
    add_data_flag(group)


def run(opt: Options) -> None:
    opt = {**dict.fromkeys(("action", "study", *_FLAGS)), **opt}
    if (action := opt["action"]) not in study_actions.ACTIONS or not opt["study"]:
        raise EmpathyError(
            "write empathy study ACTION STUDY, where the action is one of "
            + ", ".join(study_actions.ACTIONS)
        )
    if opt.get("more_tables") and action != "analyze":
        raise EmpathyError(f"{opt['more_tables'][0]}: {action} takes one study")
    for name, (actions, _, _) in _FLAGS.items():
        if opt[name] is not None and action not in actions.split():
            takers = actions.replace(" ", ", ")
            raise EmpathyError(f"{study_actions.flag(name)}: is for {takers}, not {action}")
    study_actions.ACTIONS[action](opt)
