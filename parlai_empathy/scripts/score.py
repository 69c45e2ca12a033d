"""`parlai empathy_score`, which is `empathy score`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_score")
class EmpathyScore(CommandScript):
    command = "score"
