"""`parlai empathy_compare`: which differences between runs are more than chance."""

from typing import Any

from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript, register_script

from parlai_empathy.outputs import closed_pipes_ignored
from parlai_empathy.scripts.score import add_resampling_flags


@register_script("empathy_compare")
class EmpathyCompare(ParlaiScript):
    @classmethod
    def setup_args(cls) -> Any:
        parser = ParlaiParser(False, False, "Test the differences between saved runs")
        group = parser.add_argument_group("Comparison arguments")
        # Not "+": `parlai --help` parses its line with each command's parser, and would fail.
        group.add_argument(
            "runs", nargs="*", metavar="RUN", help="Two or more files from --report-filename."
        )
        group.add_argument(
            "--metrics",
            nargs="+",
            metavar="KEY",
            help="The report keys to test, with spaces between. Fewer leave more power to each.",
        )
        add_resampling_flags(group)
        return parser

    @closed_pipes_ignored()
    def run(self) -> None:
        from parlai_empathy.scoring import compare

        options = {key: self.opt[key] for key in ("metrics", "resamples", "seed")}
        print(compare(self.opt["runs"], **options))
