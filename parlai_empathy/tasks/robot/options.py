"""The robot's flags that its teacher and several commands share. Every command loads this."""

from typing import Any

from parlai_empathy.core.options import SWITCH

TASK = "empathy_robot"
STAGE_CHOICES = ("understanding", "planning", "actions")
SCENARIOS_HELP = (
    "The robot's train and valid items: a JSON file, or a folder with train*.json, such as "
    "empathy_scenarios writes. Defaults to the folder of the test items."
)
GOLD_SCENARIO_HELP = "The ablation: show planning, or actions, the true scenario."
ALL_REFERENCES_HELP = (
    "Also report the mean and the best match over all of a robot item's responses."
)
CONSTANT_HELP = "Add the constant baseline to the robot's runs (default: true)."


def add_scenarios_flag(group: Any) -> None:
    group.add_argument("--scenarios", metavar="FILE_OR_DIR", help=SCENARIOS_HELP)


def add_gold_scenario_flag(group: Any) -> None:
    group.add_argument("--gold-scenario", **SWITCH, default=False, help=GOLD_SCENARIO_HELP)


def add_all_references_flag(group: Any) -> None:
    group.add_argument("--all-references", **SWITCH, default=False, help=ALL_REFERENCES_HELP)
