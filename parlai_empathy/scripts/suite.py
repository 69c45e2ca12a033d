"""`parlai empathy_suite`, which is `empathy suite`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_suite")
class EmpathySuite(CommandScript):
    command = "suite"
