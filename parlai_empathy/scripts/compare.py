"""`parlai empathy_compare`, which is `empathy compare`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_compare")
class EmpathyCompare(CommandScript):
    command = "compare"
