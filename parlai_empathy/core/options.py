"""Read the options that several commands have in common."""

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parlai_empathy.corpora.files.location import DataLocation
    from parlai_empathy.corpora.user_data.pairs import PairColumns

#: For `add_argument`: a command's yes-or-no flag may stand alone, or take true or false.
SWITCH: dict[str, Any] = {"type": "bool", "nargs": "?", "const": True}
PROFILE_HELP = "Add the profile: what the listener does, EPITOME, its fit, and a model's ratings."
SYSTEM_PROMPT_HELP = "The bot's own instructions, as text or a file."


class CommaJoined(argparse._StoreAction):
    """A flag that takes a list with commas between, and adds to it when it is given again."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        listed = filter(None, [*(getattr(namespace, self.dest, None) or "").split(","), values])
        setattr(namespace, self.dest, ",".join(dict.fromkeys(listed)))


def add_data_flag(group: Any) -> None:
    group.add_argument(
        "--empathy-data",
        metavar="DIR",
        help="A folder with one subfolder for each corpus, only ever read. Defaults to "
        "EMPATHY_DATA; without either, corpora are downloaded to --datapath.",
    )


def add_system_prompt_flag(group: Any) -> None:
    group.add_argument("--system-prompt", metavar="TEXT_OR_FILE", help=SYSTEM_PROMPT_HELP)


def data_location(opt: Mapping[str, Any]) -> "DataLocation":
    from parlai_empathy.corpora.files.location import (
        DataLocation,  # Every command loads this module.
    )

    return DataLocation.of(opt.get("empathy_data"), opt.get("datapath"))


def pair_columns(opt: Mapping[str, Any]) -> "PairColumns":
    """The columns that --context-column and --reply-column name in `empathy_file`'s file."""
    from parlai_empathy.corpora.user_data.pairs import PairColumns

    # `task:key=1` gives a number, and pandas names the columns of a bare table 0 and 1.
    names = (opt.get("context_column"), opt.get("reply_column"))
    return PairColumns(*(None if name is None else str(name) for name in names))


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def split_task(task: str) -> tuple[str, dict[str, str]]:
    """The name and settings of `name:key=value`, which has `;` for a colon in a value."""
    name, *parts = task.strip().split(":")
    pairs = (part.split("=", 1) for part in parts if "=" in part)
    name = name if name.endswith(".py") else name.lower()
    return name, {key.replace("-", "_"): value.replace(";", ":") for key, value in pairs}


def is_given(opt: Mapping[str, Any], task: str, key: str) -> bool:
    """Whether the user set an option of this task, as a flag or as `task:key=value`.

    ParlAI takes the settings out of `opt["task"]`, but `override` keeps what was typed.
    """
    typed = opt.get("override") or {}
    tasks = ",".join(typed.get(flag) or "" for flag in ("task", "evaltask")).split(",")
    return key in typed or any(
        name == task and key in keys for name, keys in map(split_task, tasks)
    )
