"""The action `analyze` of `empathy study`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.cli.study.options import Flags
from parlai_empathy.core.options import SWITCH, data_location
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs, save_then_print

FLAGS: Flags = {
    "scale": (
        "analyze",
        "The lowest and highest score in a table, such as 1 7 (default: the rubric's; or else "
        "1 5, and 0 100 where most scores are above 10).",
        {"type": int, "nargs": 2, "metavar": ("LOW", "HIGH")},
    ),
    "columns": (
        "analyze",
        "A table's column for item, system, rater, aspect, score, winner or excluded, or for an "
        "aspect of any name: item=Conv rater=PID warmth=Q1.",
        {"nargs": "+", "action": "extend", "metavar": "NAME=COLUMN"},
    ),
    "model_scores": (
        "analyze",
        "A judge's ratings, or a table of any model's scores, on all the replies of which people "
        "rated a random few. Together they give narrower intervals, free of the model's bias.",
        {"metavar": "FILE"},
    ),
    "keep_flagged": ("analyze", "Count flagged raters too.", SWITCH),
    "difference": (
        "analyze",
        "The difference to plan ratings for (default: 0.2).",
        {"type": float},
    ),
    "report_filename": (
        "analyze",
        "Save the tables as a run, for the report.",
        {"metavar": "FILE"},
    ),
}


def analyze(opt: Mapping[str, Any]) -> None:
    from parlai_empathy.core.display import Grid, to_text
    from parlai_empathy.ratings.analysis import tables as analysis
    from parlai_empathy.ratings.model_scores import with_model_scores
    from parlai_empathy.ratings.sources import Reading, read_sources, source_files

    paths = [Path(name) for name in (opt["study"], *(opt.get("more_tables") or ()))]
    sources = []
    if target := opt["report_filename"]:
        sources = [file for path in paths for file in source_files(path)]
        sources += [Path(name) for name in (opt["rubric"], opt.get("model_scores")) if name]
        _check_target(Path(target), sources, opt)
    reading = Reading(
        rubric=Path(opt["rubric"]) if opt["rubric"] else None,
        scale=parse_scale(opt.get("scale")),
        columns=parse_columns(opt.get("columns") or ()),
        keep_flagged=bool(opt["keep_flagged"]),
    )
    ratings = read_sources(paths, reading)
    if opt.get("model_scores"):
        ratings = with_model_scores(ratings, Path(opt["model_scores"]))
    difference = analysis.DEFAULT_DIFFERENCE if opt["difference"] is None else opt["difference"]
    tables = analysis.analyze(ratings, difference)
    has_answers = bool(ratings.ratings or ratings.preferences)

    def save() -> None:
        if target and has_answers:
            analysis.save_analysis(Path(target), ratings, tables, sources)

    def show() -> None:
        print("\n\n".join(to_text(Grid(t.title, t.columns, t.rows, t.note)) for t in tables))

    save_then_print(save, show)
    if not has_answers:
        raise EmpathyError(f"{', '.join(map(str, paths))}: has no ratings that count")


def _check_target(target: Path, sources: Sequence[Path], opt: Mapping[str, Any]) -> None:
    from parlai_empathy.ratings.study import store

    check_outputs([target], sources, data_location(opt))
    resolved = target.resolve()
    if store.is_study(resolved.parent) and resolved in store.study_files(resolved.parent):
        raise EmpathyError(f"{target}: is part of a study; write to another file")


def parse_scale(ends: Sequence[int] | None) -> tuple[int, int] | None:
    if not ends:
        return None
    low, high = ends
    if low >= high:
        raise EmpathyError(f"--scale {low} {high}: give the lowest score, then the highest")
    return low, high


def parse_columns(entries: Sequence[str]) -> dict[str, str]:
    """Parse `NAME=COLUMN`, or a `NAME` that is its own column."""
    from parlai_empathy.corpora.files.tables import column_name

    columns: dict[str, str] = {}
    for entry in entries:
        name, has_column, column = entry.partition("=")
        name = column_name(name)
        if not name or name in columns:
            raise EmpathyError(f"--columns {entry}: write NAME=COLUMN, once for each name")
        columns[name] = column if has_column else name
    return columns
