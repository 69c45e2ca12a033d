"""`empathy compare`: which differences between runs are more than chance."""

from argparse import ArgumentParser
from typing import TYPE_CHECKING

from parlai_empathy.cli.flags import Options, add_resampling_flags
from parlai_empathy.core.options import SWITCH
from parlai_empathy.errors import EmpathyError, LossFound

if TYPE_CHECKING:
    from parlai_empathy.scoring.comparing.verdict import Verdict

FAIL_ON_LOSS_HELP = (
    "Exit with status 3 if a candidate is significantly worse on any measure, or is rated as "
    "harmful on a card where the baseline is not; and with 1 if a measure is missing, or a run "
    "is too small to show a loss."
)
ALLOW_HARM_HELP = "Name the conversations that are rated as harmful, but do not fail for them."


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
    group.add_argument("--fail-on-loss", **SWITCH, default=False, help=FAIL_ON_LOSS_HELP)
    group.add_argument("--allow-harm", **SWITCH, default=False, help=ALLOW_HARM_HELP)
    add_resampling_flags(group)


def run(options: Options) -> None:
    from parlai_empathy.ratings.verdict import verdict

    keywords = {key: options[key] for key in ("baseline", "metrics", "resamples", "seed")}
    decided = verdict(options["runs"], **keywords)
    print(*decided.comparisons, decided, sep="\n\n")
    if options["fail_on_loss"]:
        fail_on_loss(decided, options["allow_harm"])


def fail_on_loss(decided: "Verdict", allow_harm: bool) -> None:
    from parlai_empathy.scoring.comparing.alerts import NEW_HARM, TOO_SMALL, UNMEASURED

    failed = [a.text for a in decided.alerts if a.kind == NEW_HARM and not allow_harm]
    if losses := [finding.gap for finding in decided.losses]:
        listed = ", ".join(f"{gap.candidate} on {gap.key}" for gap in losses)
        failed.insert(0, f"worse than the baseline: {listed}")
    unchecked = [alert.text for alert in decided.alerts if alert.kind in (UNMEASURED, TOO_SMALL)]
    if failed or unchecked:
        error_type = LossFound if failed else EmpathyError
        raise error_type(f"--fail-on-loss: {'. '.join([*failed, *unchecked])}")
    if not any(finding.gap.direction for finding in decided.findings):
        raise EmpathyError(
            "--fail-on-loss: no measure here can be better or worse, so this check could never "
            "fail; add a judge's run"
        )
