"""Imported by the `parlai` command alone, to find our subcommands."""

from parlai_empathy.plugin.registry import register_scripts

register_scripts()
