"""A parser that takes flags as ParlAI's does, and explains a mistake in one line."""

import argparse
import difflib
import os
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NoReturn

from parlai_empathy.errors import EmpathyError

_TRUE_WORDS = ("true", "t", "yes", "y", "1")
_FALSE_WORDS = ("false", "f", "no", "n", "0")
_UNRECOGNIZED = "unrecognized arguments: "
_INVALID_CHOICE = re.compile(r"invalid choice: '(?P<word>.*)' \(choose from (?P<choices>.*)\)")


class UsageError(EmpathyError):
    """A command line that cannot be parsed."""


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        super().__init__(
            prog,
            description=description,
            formatter_class=_HelpFormatter,
            allow_abbrev=False,
            conflict_handler="resolve",  # A task and a model may declare the same flag.
        )
        self.register("type", "bool", _yes_or_no)
        self._words: Sequence[str] = ()
        self._typed_key: str | None = None
        self._unknown_key: str | None = None

    def parse_options(self, words: Sequence[str]) -> dict[str, Any]:
        if self._unknown_key:
            namespace, unknown = self.parse_known_args(self._respelt(words))
            options = {**vars(namespace), self._unknown_key: unknown}
        else:
            options = vars(self.parse_args(self._respelt(words)))
        return options | ({self._typed_key: self.typed_options()} if self._typed_key else {})

    def parse_declared_options(self, words: Sequence[str]) -> dict[str, Any]:
        """Parse the flags that are declared so far, and pass over the rest and --help."""
        self._words = words
        words = [word for word in self._respelt(words) if word not in ("-h", "--help")]
        return vars(self.parse_known_args(words)[0])

    def typed_options(self) -> dict[str, Any]:
        """Those of the options declared so far that the line last parsed sets."""
        typed = {word.partition("=")[0] for word in self._respelt(self._words)}
        names = {action.dest for action in self._actions if typed & set(action.option_strings)}
        options = self.parse_declared_options(self._words)
        return {name: value for name, value in options.items() if name in names}

    def note_typed_options(self, key: str) -> None:
        """Have `parse_options` also give `typed_options`, under this key."""
        self._typed_key = key

    def pass_on_unknown_flags(self, key: str) -> None:
        """Have `parse_options` give the words that it does not know under this key."""
        self._unknown_key = key

    def error(self, message: str) -> NoReturn:
        raise UsageError(with_suggestion(message, self._option_string_actions))

    def _respelt(self, words: Sequence[str]) -> list[str]:
        """Turn `--model_file` into `--model-file` and `--mf` into `-mf`. Values stay as typed."""
        respelt = []
        for word, following in zip_longest(words, words[1:], fillvalue=""):
            typed, equals, value = word.partition("=")
            hyphenated = typed.replace("_", "-")
            spellings = (typed, hyphenated, hyphenated[1:]) if typed.startswith("--") else ()
            flag = next((flag for flag in spellings if flag in self._option_string_actions), typed)
            if not equals and self._is_switch_before_file(flag, following):
                equals, value = "=", "true"
            respelt.append(flag + equals + value)
        return respelt

    def _is_switch_before_file(self, flag: str, following: str) -> bool:
        """In `--profile replies.txt`, argparse would take the file for the flag's value."""
        action = self._option_string_actions.get(flag)
        is_switch = action is not None and (action.type, action.const) == ("bool", True)
        is_value = following.lower() in (*_TRUE_WORDS, *_FALSE_WORDS)
        return is_switch and not is_value and os.path.exists(following)

    def _get_option_tuples(self, option_string: str) -> list[Any]:
        # Whatever `allow_abbrev` says, argparse reads `-r` as `-rf`, and `-mff` as `-m ff`.
        return []


class _HelpFormatter(argparse.HelpFormatter):
    """Shows a flag's value once, after all its names, and its default if it has one."""

    def _format_usage(self, usage: Any, actions: Any, groups: Any, prefix: Any) -> str:
        positionals = [action for action in actions if not action.option_strings]
        return super()._format_usage(usage, positionals, (), prefix).rstrip() + " [FLAGS]\n\n"

    def _format_action_invocation(self, action: argparse.Action) -> str:
        if not action.option_strings or action.nargs == 0:
            return super()._format_action_invocation(action)
        is_yes_or_no = action.type == "bool"
        value = self._format_args(action, "true|false" if is_yes_or_no else action.dest.upper())
        return f"{', '.join(action.option_strings)} {value}"

    def _get_help_string(self, action: argparse.Action) -> str:
        text = action.help or ""
        is_unset = action.default is False or action.default in (None, "", (), argparse.SUPPRESS)
        return text if is_unset or "(default" in text else f"{text} (default: %(default)s)"


def _yes_or_no(text: str) -> bool:
    if text.lower() not in (*_TRUE_WORDS, *_FALSE_WORDS):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in _TRUE_WORDS


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """Give the choice that `word` most likely stands for, if any is like it."""
    choices = list(choices)
    completions = sorted((choice for choice in choices if choice.startswith(word)), key=len)
    matches = difflib.get_close_matches(word, completions or choices, n=1, cutoff=0.7)
    return next(iter(matches or completions), None)


def with_suggestion(message: str, flags: Iterable[str]) -> str:
    """Add to an error of argparse's the flag or choice that was probably meant."""
    if message.startswith(_UNRECOGNIZED):
        words = message.removeprefix(_UNRECOGNIZED).split()
        typed = next((word.partition("=")[0] for word in words if word.startswith("-")), "")
        flag_of = {flag.lstrip("-"): flag for flag in sorted(flags)}
        name = typed.lstrip("-").replace("_", "-")
        if name and (meant := nearest(name, flag_of)):
            return f"{message}; did you mean {flag_of[meant]}?"
        return f"{message}; --help lists the flags"
    if match := _INVALID_CHOICE.search(message):
        choices = (choice.strip("'") for choice in match["choices"].split(", "))
        if meant := nearest(match["word"], choices):
            return f"{message}; did you mean {meant}?"
    return message
