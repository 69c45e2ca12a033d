"""`parlai empathy_table`, which is `empathy table`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_table")
class EmpathyTable(CommandScript):
    command = "table"
