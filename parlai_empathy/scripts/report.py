"""`parlai empathy_report`, which is `empathy report`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_report")
class EmpathyReport(CommandScript):
    command = "report"
