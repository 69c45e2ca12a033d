"""`parlai empathy_data`, which is `empathy data`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_data")
class EmpathyData(CommandScript):
    command = "data"
