"""`empathy table`: one table for a paper, with its methods paragraph and BibTeX."""

import sys
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.cli.flags import Options, add_resampling_flags
from parlai_empathy.core.options import SWITCH
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.files import write_text
from parlai_empathy.outputs import check_outputs, save_then_print

if TYPE_CHECKING:
    from parlai_empathy.report.paper.choices import Choices
    from parlai_empathy.report.paper.table import PaperTable

_LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}
_OFF: dict[str, Any] = {**SWITCH, "default": False}
_OF_RATINGS = ("pairwise", "rubric", "scale", "rating_columns", "keep_flagged")


def add_flags(parser: ArgumentParser) -> None:
    _add_content_flags(parser.add_argument_group("Rows and columns"))
    _add_rating_flags(parser.add_argument_group("Ratings"))
    _add_output_flags(parser.add_argument_group("Output"))


def _add_content_flags(group: Any) -> None:
    group.add_argument(
        "rows",
        nargs="*",
        metavar="[NAME=]RUN",
        help="The rows, in order. Runs of one NAME, or NAME='seed-*.json', give a mean and "
        "deviation. With --ratings, each is a rated system instead.",
    )
    group.add_argument(
        "--columns",
        **_LIST,
        metavar="KEY[=HEADING]",
        help="The report keys or rated aspects to show, in order (default: the usual ones).",
    )
    group.add_argument(
        "--baseline",
        metavar="ROW",
        help="Mark significant differences from this row, given by name or file.",
    )
    group.add_argument(
        "--best",
        **_LIST,
        metavar="KEY=high|low|none",
        help="Which end of a column is bold, where it is not the metric's own.",
    )
    group.add_argument("--decimals", type=int, default=2, help="The decimals of every figure.")
    group.add_argument("--intervals", **_OFF, help="Show 95%% intervals beside the figures.")
    group.add_argument(
        "--published",
        nargs="*",
        metavar="NAME",
        help="Add the task's published figures, apart: all, or the rows whose names start so.",
    )
    group.add_argument(
        "--quote",
        nargs="+",
        action="append",
        metavar=("NAME", "KEY=FIGURE"),
        help="Add a published row that you copy from a paper, with source='Yang et al. 2024' among "
        "its figures to credit it. Repeat it for more.",
    )
    group.add_argument(
        "--allow-mixed",
        **_OFF,
        help="Show a column whose runs differ in a setting of it: unranked, and with a note.",
    )
    add_resampling_flags(group)


def _add_rating_flags(group: Any) -> None:
    group.add_argument(
        "--ratings",
        **_LIST,
        metavar="SOURCE",
        help="Show ratings instead of runs: a study, tables, a public set or a judge's file.",
    )
    group.add_argument("--pairwise", **_OFF, help="Show preferences, where there are scores too.")
    group.add_argument("--rubric", metavar="FILE", help="The rubric of a table of ratings.")
    group.add_argument(
        "--scale",
        type=int,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="The lowest and highest score in a table of ratings.",
    )
    group.add_argument(
        "--rating-columns",
        **_LIST,
        metavar="NAME=COLUMN",
        help="How to read a table of ratings, as --columns of empathy study analyze.",
    )
    group.add_argument("--keep-flagged", **_OFF, help="Count a study's flagged raters too.")


def _add_output_flags(group: Any) -> None:
    group.add_argument(
        "--out", **_LIST, metavar="FILE", help="Save the table as .tex, .md or .csv; or as several."
    )
    group.add_argument("--methods", metavar="FILE", help="Save a methods paragraph: .tex or .md.")
    group.add_argument("--bib", metavar="FILE", help="Add the BibTeX that it cites to this file.")
    group.add_argument("--caption", metavar="TEXT", help="The caption, as plain text.")
    group.add_argument(
        "--label",
        help="The table's label in LaTeX; else tab:results, tab:ratings or tab:preferences.",
    )
    group.add_argument("--wide", **_OFF, help="Span both columns of a two-column paper.")


def run(options: Options) -> None:
    from parlai_empathy.report.paper import latex, plain
    from parlai_empathy.report.paper.choices import Choices
    from parlai_empathy.report.paper.writing import Targets

    targets = Targets(
        [Path(name) for name in options["out"] or ()],
        methods=Path(options["methods"]) if options["methods"] else None,
        bibliography=Path(options["bib"]) if options["bib"] else None,
        label=options["label"],
        is_wide=options["wide"],
    )
    choices = Choices(
        rows=options["rows"],
        columns=options["columns"] or (),
        baseline=options["baseline"],
        best=options["best"] or (),
        decimals=options["decimals"],
        has_intervals=options["intervals"],
        allows_mixed=options["allow_mixed"],
        published=options["published"],
        quoted=options["quote"] or (),
    )
    table = (_of_ratings if options["ratings"] else _of_runs)(options, choices, targets.paths)
    table = replace(table, caption=options["caption"] or table.caption)
    texts, warnings = targets.texts(table), list(table.warnings)
    sources = (text for path, text in texts.items() if path.suffix.lower() == ".tex")
    if odd := latex.unprintable("".join(sources)):
        warnings.append(f"pdflatex may refuse {odd}: use XeLaTeX or LuaLaTeX, or other names.")
    written = []

    def save() -> None:
        for path, text in texts.items():
            write_text(path, text)
            written.append(f"Wrote {path}")

    def show() -> None:
        print(plain.to_text(table), end="")
        for line in (*(f"note: {warning}" for warning in warnings), *written):
            print(printable(line), file=sys.stderr)

    save_then_print(save, show)


def _of_runs(options: Options, choices: "Choices", outputs: list[Path]) -> "PaperTable":
    from parlai_empathy.core.runs import refuse_run_sources
    from parlai_empathy.report.paper.of_runs import RunTable

    if stray := [name for name in _OF_RATINGS if options[name]]:
        raise EmpathyError(f"--{stray[0].replace('_', '-')}: is for --ratings")
    check_outputs(outputs)
    table = RunTable(choices)
    check_outputs(outputs, [path for run in table.runs for path in (run.path, run.logs)])
    refuse_run_sources(outputs, table.runs)
    return table.build(options["resamples"], options["seed"])


def _of_ratings(options: Options, choices: "Choices", outputs: list[Path]) -> "PaperTable":
    from parlai_empathy.cli.study.analysis import parse_columns, parse_scale
    from parlai_empathy.ratings.files.advice import advice_for
    from parlai_empathy.ratings.judge.ratings_file import is_judge_file
    from parlai_empathy.ratings.sources import Reading, read_sources, source_files
    from parlai_empathy.ratings.study.store import is_study
    from parlai_empathy.report.paper.of_ratings import table_of_ratings

    paths = [Path(name) for name in options["ratings"]]
    for path in paths:
        _refuse_run(path)
    check_outputs(outputs, [options["rubric"], *(f for path in paths for f in source_files(path))])
    with advice_for("--rating-columns"):
        reading = Reading(
            rubric=Path(options["rubric"]) if options["rubric"] else None,
            scale=parse_scale(options["scale"]),
            columns=parse_columns(options["rating_columns"] or ()),
            keep_flagged=options["keep_flagged"],
        )
        ratings = read_sources(paths, reading)
    has_rubric = bool(reading.rubric) or is_study(paths[0]) or all(map(is_judge_file, paths))
    return table_of_ratings(ratings, choices, options["pairwise"], has_rubric)


def _refuse_run(path: Path) -> None:
    """A saved analysis keeps too little of its ratings to test them anew."""
    from parlai_empathy.core.runs import load_run

    try:
        load_run(path)
    except EmpathyError:
        return
    raise EmpathyError(
        f"--ratings {path}: is a run; give the study, the table or the judge's .ratings.jsonl"
    )
