"""`empathy compare`: which differences between runs are more than chance."""

from argparse import ArgumentParser
from typing import TYPE_CHECKING

from parlai_empathy.cli.flags import Options, add_resampling_flags
from parlai_empathy.errors import EmpathyError

if TYPE_CHECKING:
    from parlai_empathy.scoring.comparing.verdict import Verdict


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Comparison arguments")
    # Not "+": `parlai --help` parses its line with each command's parser, and would fail.
    group.add_argument(
        "runs",
        nargs="*",
        metavar="RUN",
        help="Files from --report-filename: two or more of each task, or a judge's.",
    )
    group.add_argument(
        "--metrics",
        nargs="+",
        metavar="KEY",
        help="The report keys to test, with spaces between. Fewer leave more power to each.",
    )
    group.add_argument(
        "--baseline",
        metavar="RUN",
        help="The run, by file or name, that the verdict sets the others against; else the first.",
    )
    group.add_argument(
        "--fail-on-loss",
        action="store_true",
        help="Exit with status 1 if a run is significantly worse than the baseline on any measure.",
    )
    add_resampling_flags(group)


def run(options: Options) -> None:
    from parlai_empathy.ratings.verdict import verdict

    keywords = {key: options[key] for key in ("baseline", "metrics", "resamples", "seed")}
    decided = verdict(options["runs"], **keywords)
    print(*decided.comparisons, decided, sep="\n\n")
    if options["fail_on_loss"]:
        fail_on_loss(decided)


def fail_on_loss(decided: "Verdict") -> None:
    if losses := [finding.gap for finding in decided.losses]:
        listed = ", ".join(f"{gap.candidate} on {gap.key}" for gap in losses)
        raise EmpathyError(f"--fail-on-loss: worse than the baseline: {listed}")
    if not any(finding.gap.direction for finding in decided.findings):
        raise EmpathyError(
            "--fail-on-loss: no measure here can be better or worse, so this check could never "
            "fail; add a judge's run"
        )
