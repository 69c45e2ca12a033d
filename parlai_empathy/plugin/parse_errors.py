"""Answer a mistyped flag with one line, where ParlAI would print hundreds of lines of help."""

import re
import sys
from typing import Any, NoReturn

from parlai_empathy.cli.parser import nearest, with_suggestion
from parlai_empathy.errors import printable

#: Each of our tasks and agents declares one of these.
_OUR_FLAGS = {"--empathy-data", "--llm"}
_MISTYPED_COMMAND = re.compile(r"argument COMMAND: invalid choice: '(empath[^']*)'")


def shorten_parse_errors() -> None:
    """A command line that has nothing of ours in it keeps ParlAI's answer."""
    from parlai.core import loader
    from parlai.core.params import ParlaiParser

    stock = ParlaiParser.error

    def error(parser: Any, message: str) -> None:
        # The parser of `parlai` itself reports the flags that its command did not take.
        command_parser = getattr(parser, "_help_subparser", None) or parser
        is_our_command = command_parser.prog.split()[-1].startswith("empathy_")
        if is_our_command or _OUR_FLAGS & command_parser._option_string_actions.keys():
            exit_with_one_line(command_parser, message)
        if match := _MISTYPED_COMMAND.match(message):
            meant = nearest(match[1], loader.SCRIPT_REGISTRY)
            advice = f"did you mean {meant}?" if meant else "parlai --help lists them"
            exit_with_one_line(parser, f"{match[1]}: no such command; {advice}")
        stock(parser, message)

    ParlaiParser.error = error


def exit_with_one_line(parser: Any, message: str) -> NoReturn:
    explained = with_suggestion(message, parser._option_string_actions)
    print("error:", printable(explained), file=sys.stderr)
    sys.exit(2)
