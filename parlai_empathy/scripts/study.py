"""`parlai empathy_study`, which is `empathy study`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_study")
class EmpathyStudy(CommandScript):
    command = "study"
