"""The `empathy` command. Each of its commands parses flags, calls the library and prints.

Every `parlai` command imports the commands' modules for their flags, so they import the rest of
the package only when they run.
"""

from parlai_empathy.cli.program import main

__all__ = ["main"]
