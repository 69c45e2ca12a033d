"""`parlai empathy_export`, which is `empathy export`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_export")
class EmpathyExport(CommandScript):
    command = "export"
