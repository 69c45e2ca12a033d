"""Run a command of `cli` as a ParlAI script, and one of ParlAI's for `cli`."""

from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn

from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript, superscript_main

from parlai_empathy import progress
from parlai_empathy.cli.commands import COMMANDS
from parlai_empathy.outputs import closed_pipes_ignored
from parlai_empathy.plugin.parse_errors import exit_with_one_line


class _CommandParser(ParlaiParser):
    def error(self, message: str) -> NoReturn:
        exit_with_one_line(self, message)


class CommandScript(ParlaiScript):
    #: The name that follows `empathy`.
    command: ClassVar[str]

    @classmethod
    def setup_args(cls) -> Any:
        parser = _CommandParser(False, False, COMMANDS[cls.command].summary)
        COMMANDS[cls.command].load().add_flags(parser)
        return parser

    def run(self) -> Any:
        with closed_pipes_ignored(), progress.step(f"empathy {self.command}"):
            return COMMANDS[self.command].load().run(self.opt)


def run_parlai(arguments: Sequence[str]) -> None:
    """Run `parlai ARGUMENTS` in this process."""
    superscript_main(list(arguments))
