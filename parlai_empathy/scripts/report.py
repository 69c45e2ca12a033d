"""`parlai empathy_report`: one page, or its tables, from saved runs."""

from pathlib import Path
from typing import Any

from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript, register_script

from parlai_empathy.core.options import add_data_flag, data_location
from parlai_empathy.outputs import closed_pipes_ignored


@register_script("empathy_report")
class EmpathyReport(ParlaiScript):
    @classmethod
    def setup_args(cls) -> Any:
        parser = ParlaiParser(False, False, "Write a page of leaderboards, plots and replies")
        group = parser.add_argument_group("Report arguments")
        group.add_argument("runs", nargs="*", metavar="RUN", help="Files from --report-filename.")
        group.add_argument(
            "--out",
            default="report.html",
            metavar="FILE",
            help="The page, as .html; or its tables, as .md, .tex or .csv.",
        )
        parser.add_parlai_data_path(group)
        add_data_flag(group)
        return parser

    @closed_pipes_ignored()
    def run(self) -> None:
        from parlai_empathy.report import write_report

        paths = [Path(name) for name in self.opt["runs"]]
        write_report(paths, Path(self.opt["out"]), data=data_location(self.opt))
        print(f"Wrote {self.opt['out']}")
