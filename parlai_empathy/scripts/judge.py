"""`parlai empathy_judge`, which is `empathy judge`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_judge")
class EmpathyJudge(CommandScript):
    command = "judge"
