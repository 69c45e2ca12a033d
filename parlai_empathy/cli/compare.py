"""`empathy compare`: which differences between runs are more than chance."""

from argparse import ArgumentParser

from parlai_empathy.cli.flags import Options, add_resampling_flags


def add_flags(parser: ArgumentParser) -> None:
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


def run(options: Options) -> None:
    from parlai_empathy.scoring import compare

    keywords = {key: options[key] for key in ("metrics", "resamples", "seed")}
    print(compare(options["runs"], **keywords))
