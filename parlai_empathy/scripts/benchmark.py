"""`parlai empathy_benchmark`, which is `empathy benchmark`."""

from parlai.core.script import register_script

from parlai_empathy.plugin.commands import CommandScript


@register_script("empathy_benchmark")
class EmpathyBenchmark(CommandScript):
    command = "benchmark"
