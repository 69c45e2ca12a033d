"""Choose a command, parse its flags, run it, and end with an exit status."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from parlai_empathy import __version__, progress
from parlai_empathy.cli.commands import COMMANDS
from parlai_empathy.cli.parser import Parser, UsageError, nearest
from parlai_empathy.errors import EmpathyError, plain_message, printable
from parlai_empathy.outputs import closed_pipes_ignored

_FAILED, _MISUSED, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run `empathy` with these arguments, or with the process's, and give its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    with closed_pipes_ignored(), _warnings_shown():
        try:
            _dispatch(words)
        except SystemExit as stop:
            if stop.code:
                raise
            # A command has printed its --help.
        except (Exception, KeyboardInterrupt) as error:
            if (message := plain_message(error)) is None:
                raise
            print("error:", message, file=sys.stderr)
            return _exit_status(error)
    return 0


def _dispatch(words: list[str]) -> None:
    name, *flags = words or ["--help"]
    if name == "help" and flags:
        name, flags = flags[0], ["--help"]
    if name in COMMANDS:
        with progress.step(f"empathy {name}"):
            COMMANDS[name].load().run(parse_command(name, flags))
    elif name in ("--help", "-h", "help"):
        print(_overview())
    elif name == "--version":
        print(f"empathy {__version__}")
    else:
        raise UsageError(_unknown_command(name))


def parse_command(name: str, words: Sequence[str]) -> dict[str, Any]:
    """Give the options of `empathy NAME WORDS`, without running it."""
    command = COMMANDS[name].load()
    parser = Parser(f"empathy {name}", COMMANDS[name].summary)
    command.add_flags(parser)
    if hasattr(command, "add_chosen_flags"):
        command.add_chosen_flags(parser, parser.parse_declared_options(words))
    return parser.parse_options(words)


def _overview() -> str:
    width = max(map(len, COMMANDS))
    lines = [
        "usage: empathy COMMAND [FLAGS]",
        "",
        "Evaluate how empathetic a dialogue model is.",
        "",
        "commands:",
        *(f"  {name:<{width}}  {command.summary}" for name, command in COMMANDS.items()),
        "",
        "empathy COMMAND --help lists a command's flags, and empathy --version gives the version.",
    ]
    return "\n".join(lines)


def _unknown_command(word: str) -> str:
    # ParlAI's names for our commands are empathy_score, eval_model and so on.
    bare = word.removeprefix("empathy_").removesuffix("_model")
    if meant := nearest(bare, [*COMMANDS, "--help", "--version"]):
        return f"{word}: no such command; did you mean {meant}?"
    return f"{word}: no such command; choose from {', '.join(COMMANDS)}"


def _exit_status(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED
    if isinstance(error, UsageError):
        return _MISUSED
    return error.exit_status if isinstance(error, EmpathyError) else _FAILED


class _OneLineFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{record.levelname.lower()}: {printable(record.message)}"


@contextmanager
def _warnings_shown() -> Iterator[None]:
    """Print the library's warnings on stderr, once each, whatever other libraries configure."""
    logger, handler = logging.getLogger("parlai_empathy"), logging.StreamHandler()
    handler.setFormatter(_OneLineFormatter())
    handler.setLevel(logging.WARNING)
    did_propagate, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = did_propagate
