"""The robot's flags that its teacher and several commands share. Every command loads this."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.core.options import SWITCH
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError

TASK = "empathy_robot"
STAGE_CHOICES = ("understanding", "planning", "actions")
#: The options that name files for --simulate.
HOUSE_FILES = ("house", "house_actions")
SCENARIOS_HELP = (
    "The robot's train and valid items: a JSON file, or a folder with train*.json, such as "
    "empathy_scenarios writes. Defaults to the folder of the test items."
)
GOLD_SCENARIO_HELP = "The ablation: show planning, or actions, the true scenario."
ALL_REFERENCES_HELP = (
    "Also report the mean and the best match over all of a robot item's responses."
)
SIMULATE_HELP = "Act the robot's actions out in VirtualHome, and add executable and its figures."
HOUSE_HELP = "Your own VirtualHome graph, as JSON. Defaults to VirtualHome's scene 2."
HOUSE_ACTIONS_HELP = "A TOML file that adds to, or replaces, our VirtualHome lines for the actions."
CONSTANT_HELP = "Add the constant baseline to the robot's runs (default: true)."


def add_scenarios_flag(group: Any) -> None:
    group.add_argument("--scenarios", metavar="FILE_OR_DIR", help=SCENARIOS_HELP)


def add_gold_scenario_flag(group: Any) -> None:
    group.add_argument("--gold-scenario", **SWITCH, default=False, help=GOLD_SCENARIO_HELP)


def add_house_flags(group: Any, simulate_help: str = SIMULATE_HELP) -> None:
    group.add_argument("--simulate", **SWITCH, default=False, help=simulate_help)
    group.add_argument("--house", metavar="FILE", help=HOUSE_HELP)
    group.add_argument("--house-actions", metavar="FILE", help=HOUSE_ACTIONS_HELP)


def refuse_unused_house(options: Mapping[str, Any]) -> None:
    """Refuse the house's files where nothing is to be simulated."""
    for name in HOUSE_FILES:
        if options.get(name) and not options.get("simulate"):
            raise EmpathyError(f"{flag_of(name)} is for the simulation; also give --simulate")


def add_all_references_flag(group: Any) -> None:
    group.add_argument("--all-references", **SWITCH, default=False, help=ALL_REFERENCES_HELP)
