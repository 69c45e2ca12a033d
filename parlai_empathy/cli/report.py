"""`empathy report`: one page, or its tables, from saved runs and ratings."""

import tempfile
from argparse import ArgumentParser
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import add_data_flag, data_location
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs

_NO_SEEDS = "a report shows each run under a name of its own, and `empathy table` averages seeds"
_NEITHER = (
    "It is not a run, so it was read as ratings: `empathy study analyze` has the flags for those, "
    "and `empathy score` makes a run of replies"
)


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Report arguments")
    group.add_argument(
        "runs",
        nargs="*",
        metavar="[NAME=]RUN",
        help="Files from --report-filename. A study, or a file of ratings, is analysed first.",
    )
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
    from parlai_empathy.ratings.sources import source_files
    from parlai_empathy.report import write_report

    given = [_name_and_path(entry) for entry in options["runs"]]
    paths = [path for _, path in given]
    out, data = Path(options["out"]), data_location(options)
    rated = {path.resolve(): path for path in paths if _may_hold_ratings(path)}
    check_outputs([out], [file for path in rated.values() for file in source_files(path)], data)
    verdict = {key: options.get(key) for key in ("baseline", "metrics")}
    with tempfile.TemporaryDirectory() as scratch:
        names = {path.stem for path in paths if path.resolve() not in rated}
        analyses = {}
        for place, source in rated.items():
            names.add(name := _run_name(source, names))
            analyses[place] = Path(scratch, f"{name}.json")
            _analyse(source, analyses[place])
        runs = [analyses.get(path.resolve(), path) for path in paths]
        write_report(_named([name for name, _ in given], runs), out, data=data, **verdict)
    print(f"Wrote {options['out']}")


def _name_and_path(entry: str) -> tuple[str, Path]:
    """Read RUN or NAME=RUN as `empathy table` does. The name is "" where none is given."""
    from parlai_empathy.report.paper.choices import split_row
    from parlai_empathy.report.paper.of_runs import files_named

    if "=" not in entry:
        return "", Path(entry)
    name, files = split_row(entry, files_named, "no such file")
    if files[1:]:
        raise EmpathyError(f"{entry}: is {len(files)} files; {_NO_SEEDS}")
    return name, Path(files[0])


def _named(names: list[str], runs: list[Path]) -> list[Path] | dict[str, Path]:
    from parlai_empathy.scoring.comparing.named_runs import run_names

    if not any(names):
        return runs
    places = [run.resolve() for run in runs]
    if repeated := [run for n, run in enumerate(runs) if places[n] in places[:n]]:
        raise EmpathyError(f"{repeated[0]}: is given twice")
    by_file = iter(run_names([run for name, run in zip(names, runs, strict=True) if not name]))
    names = [name or next(by_file) for name in names]
    if shared := [name for name in names if names.count(name) > 1]:
        raise EmpathyError(f"{shared[0]}: two runs have this name; {_NO_SEEDS}")
    return dict(zip(names, runs, strict=True))


def _may_hold_ratings(path: Path) -> bool:
    """False for a run, and for what the report can say more of: a damaged run, or chats."""
    from parlai_empathy.core.runs import load_run
    from parlai_empathy.scoring.reading.kinds import holds_chats

    if not path.is_file():
        return path.is_dir()
    if path.suffix.lower() == ".json" and not _has_several_objects(path):
        return False
    with suppress(EmpathyError):
        load_run(path)
        return False
    with suppress(EmpathyError):
        return not holds_chats(path)
    return True  # A workbook is no text, and so is neither.


def _has_several_objects(path: Path) -> bool:
    """A run is one JSON object, and a table has one for each row."""
    from parlai_empathy.corpora.files.textfiles import read_json_lines

    with suppress(EmpathyError):
        return len(list(islice(read_json_lines(path), 2))) > 1
    return False


def _run_name(source: Path, taken: Collection[str]) -> str:
    name = source.resolve().name if source.is_dir() else source.stem
    while name in taken:
        name += " (ratings)"
    return name


def _analyse(source: Path, run_path: Path) -> None:
    """Save the run that `empathy study analyze` would, with no flag given."""
    from parlai_empathy.ratings.analysis.tables import analyze, save_analysis
    from parlai_empathy.ratings.sources import Reading, read_sources

    try:
        ratings = read_sources([source], Reading())
    except EmpathyError as error:
        error.args = (f"{error}. {_NEITHER}",)
        raise
    if not (ratings.ratings or ratings.preferences):
        raise EmpathyError(f"{source}: has no ratings that count")
    save_analysis(run_path, ratings, analyze(ratings))
