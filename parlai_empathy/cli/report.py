"""`empathy report`: one page, or its tables, from saved runs."""

from argparse import ArgumentParser
from pathlib import Path

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import add_data_flag, data_location


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Report arguments")
    group.add_argument("runs", nargs="*", metavar="RUN", help="Files from --report-filename.")
    group.add_argument(
        "--out",
        default="report.html",
        metavar="FILE",
        help="The page, as .html; or its tables, as .md, .tex or .csv.",
    )
    group.add_argument(
        "--baseline",
        metavar="RUN",
        help="Open with a verdict on the other runs against this one, given by file or name.",
    )
    group.add_argument(
        "--metrics",
        nargs="+",
        metavar="KEY",
        help="The report keys that the verdict tests, with spaces between.",
    )
    add_datapath_flag(group)
    add_data_flag(group)


def run(options: Options) -> None:
    from parlai_empathy.report import write_report

    paths = [Path(name) for name in options["runs"]]
    verdict = {key: options.get(key) for key in ("baseline", "metrics")}
    write_report(paths, Path(options["out"]), data=data_location(options), **verdict)
    print(f"Wrote {options['out']}")
