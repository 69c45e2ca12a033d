"""The action `analyze` of `parlai empathy_study`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs, save_then_print
from parlai_empathy.teachers.options import data_location

if TYPE_CHECKING:
    from parlai_empathy.study.rating_set import RatingSet


def analyze(opt: Mapping[str, Any]) -> None:
    from parlai_empathy.scoring.display import Grid, to_text
    from parlai_empathy.study import analysis

    path, target = Path(opt["study"]), opt["report_filename"]
    if target:
        _check_target(Path(target), path, opt)
    ratings = _read(path, opt)
    difference = analysis.DEFAULT_DIFFERENCE if opt["difference"] is None else opt["difference"]
    tables = analysis.analyze(ratings, difference)
    has_answers = bool(ratings.ratings or ratings.preferences)

    def save() -> None:
        if target and has_answers:
            analysis.save_analysis(Path(target), ratings, tables)

    def show() -> None:
        print("\n\n".join(to_text(Grid(t.title, t.columns, t.rows, t.note)) for t in tables))

    save_then_print(save, show)
    if not has_answers:
        raise EmpathyError(f"{path}: has no ratings that count")


def _check_target(target: Path, source: Path, opt: Mapping[str, Any]) -> None:
    from parlai_empathy.study import store
    from parlai_empathy.study.public_ratings import public_set_files

    if store.is_study(source):
        inputs = store.study_files(source)
    else:
        inputs = public_set_files(source) if source.is_dir() else [source]
    check_outputs([target], [*inputs, opt["rubric"]], data_location(opt))
    resolved = target.resolve()
    if store.is_study(resolved.parent) and resolved in store.study_files(resolved.parent):
        raise EmpathyError(f"{target}: is part of a study; write to another file")


def _read(path: Path, opt: Mapping[str, Any]) -> "RatingSet":
    from parlai_empathy.study import results, store
    from parlai_empathy.study.outside_ratings import read_ratings
    from parlai_empathy.study.rubric import load_rubric

    for name in ("rubric", "scale", "columns"):
        if opt.get(name) and path.is_dir():
            raise EmpathyError(f"--{name}: is for a table of ratings; {path} has its own")
    if store.is_study(path):
        with store.Study(path) as study:
            return results.rating_set(study, bool(opt["keep_flagged"]))
    if opt["keep_flagged"]:
        raise EmpathyError("--keep-flagged: is for a study; in a table, clear the column excluded")
    rubric = load_rubric(Path(opt["rubric"]), max_points=None) if opt["rubric"] else None
    return read_ratings(path, rubric, _columns(opt.get("columns") or ()), _scale(opt.get("scale")))


def _scale(ends: Sequence[int] | None) -> tuple[int, int] | None:
    if not ends:
        return None
    low, high = ends
    if low >= high:
        raise EmpathyError(f"--scale {low} {high}: give the lowest score, then the highest")
    return low, high


def _columns(entries: Sequence[str]) -> dict[str, str]:
    """From `NAME=COLUMN`, or a `NAME` that is its own column."""
    from parlai_empathy.corpora.tables import column_name

    columns: dict[str, str] = {}
    for entry in entries:
        name, has_column, column = entry.partition("=")
        name = column_name(name)
        if not name or name in columns:
            raise EmpathyError(f"--columns {entry}: write NAME=COLUMN, once for each name")
        columns[name] = column if has_column else name
    return columns
