"""Let `Script.main(**keywords)` take the kinds of argument that ParlAI's own version cannot."""

import argparse
from collections.abc import Iterator
from typing import Any


def accept_all_keywords() -> None:
    from parlai.core.params import ParlaiParser

    stock = ParlaiParser._kwargs_to_str_args

    def to_arguments(parser: Any, /, **keywords: Any) -> list[str]:
        known = {name: action for action in parser._actions for name in _names(action)}
        if keywords.keys() - known.keys():
            # A task's or agent's own flags exist only once ParlAI has seen its name.
            plain = [n for n in keywords if n in known and not _is_beyond_parlai(known[n])]
            stock(parser, **{name: keywords[name] for name in plain})
        # Positionals come first, or a flag with several values would swallow them.
        arguments: list[str] = []
        for action in sorted(parser._actions, key=lambda action: bool(action.option_strings)):
            if _is_beyond_parlai(action):
                for name in keywords.keys() & _names(action):
                    arguments += _words(action, keywords.pop(name))
        return [*arguments, *stock(parser, **keywords)]

    ParlaiParser._kwargs_to_str_args = to_arguments


def _names(action: argparse.Action) -> list[str]:
    return [flag.lstrip("-").replace("-", "_") for flag in action.option_strings] or [action.dest]


def _is_beyond_parlai(action: argparse.Action) -> bool:
    # Given one text for a flag with several values, ParlAI passes each of its letters.
    is_repeatable = isinstance(action, argparse._AppendAction)
    return is_repeatable or action.nargs in ("?", "*", "+") or not action.option_strings


def _words(action: argparse.Action, value: Any) -> Iterator[str]:
    flag = action.option_strings[-1:]
    if action.nargs == "?" and isinstance(value, bool) and not isinstance(action.const, bool):
        value = action.const if value else None
    if value is None:
        return
    is_single = isinstance(value, str) or not hasattr(value, "__iter__")
    values = [str(item) for item in ([value] if is_single else value)]
    if action.nargs in ("*", "+"):
        yield from (*flag, *values)
    else:
        yield from (word for item in values for word in (*flag, item))
