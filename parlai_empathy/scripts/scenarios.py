"""`parlai empathy_scenarios`, which is `empathy scenarios`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_scenarios")
class EmpathyScenarios(CommandScript):
    command = "scenarios"
