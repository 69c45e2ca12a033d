"""The action `analyze` of `empathy study`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.core.options import data_location
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs, save_then_print

if TYPE_CHECKING:
    from parlai_empathy.ratings.rating_set import RatingSet


def analyze(opt: Mapping[str, Any]) -> None:
    from parlai_empathy.core.display import Grid, to_text
    from parlai_empathy.ratings.analysis import tables as analysis

    paths = [Path(name) for name in (opt["study"], *(opt.get("more_tables") or ()))]
    sources = []
    if target := opt["report_filename"]:
        sources = [file for path in paths for file in _files_of(path)]
        sources += [Path(opt["rubric"])] if opt["rubric"] else []
        _check_target(Path(target), sources, opt)
    ratings = _read(paths, opt)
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


def _files_of(source: Path) -> list[Path]:
    from parlai_empathy.ratings.files.public_ratings import public_set_files
    from parlai_empathy.ratings.study import store

    if store.is_study(source):
        return store.study_files(source)
    return list(public_set_files(source)) if source.is_dir() else [source]


def _check_target(target: Path, sources: Sequence[Path], opt: Mapping[str, Any]) -> None:
    from parlai_empathy.ratings.study import store

    check_outputs([target], sources, data_location(opt))
    resolved = target.resolve()
    if store.is_study(resolved.parent) and resolved in store.study_files(resolved.parent):
        raise EmpathyError(f"{target}: is part of a study; write to another file")


def _read(paths: Sequence[Path], opt: Mapping[str, Any]) -> "RatingSet":
    from parlai_empathy.ratings.files.outside_ratings import read_rating_tables, read_ratings
    from parlai_empathy.ratings.rubric import load_rubric
    from parlai_empathy.ratings.study import results, store

    path, *more_tables = paths
    for name in ("rubric", "scale", "columns"):
        if opt.get(name) and path.is_dir():
            raise EmpathyError(f"--{name}: is for a table of ratings; {path} has its own")
    if store.is_study(path) and not more_tables:
        with store.Study(path) as study:
            return results.rating_set(study, bool(opt["keep_flagged"]))
    if opt["keep_flagged"]:
        raise EmpathyError("--keep-flagged: is for a study; in a table, clear the column excluded")
    rubric = load_rubric(Path(opt["rubric"]), max_points=None) if opt["rubric"] else None
    options = rubric, _columns(opt.get("columns") or ()), _scale(opt.get("scale"))
    return read_rating_tables(paths, *options) if more_tables else read_ratings(path, *options)


def _scale(ends: Sequence[int] | None) -> tuple[int, int] | None:
    if not ends:
        return None
    low, high = ends
    if low >= high:
        raise EmpathyError(f"--scale {low} {high}: give the lowest score, then the highest")
    return low, high


def _columns(entries: Sequence[str]) -> dict[str, str]:
    """From `NAME=COLUMN`, or a `NAME` that is its own column."""
    from parlai_empathy.corpora.files.tables import column_name

    columns: dict[str, str] = {}
    for entry in entries:
        name, has_column, column = entry.partition("=")
        name = column_name(name)
        if not name or name in columns:
            raise EmpathyError(f"--columns {entry}: write NAME=COLUMN, once for each name")
        columns[name] = column if has_column else name
    return columns
