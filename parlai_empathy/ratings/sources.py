"""Read ratings from wherever they are: a study, a judge's file, tables, or a public set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.outside_ratings import (
    is_public_set,
    read_rating_tables,
    read_ratings,
)
from parlai_empathy.ratings.files.public_ratings import public_set_files
from parlai_empathy.ratings.judge.ratings_file import is_judge_file
from parlai_empathy.ratings.model_scores import check_same_replies
from parlai_empathy.ratings.rating_set import RatingSet
from parlai_empathy.ratings.rubric import load_rubric
from parlai_empathy.ratings.study import results, store


@dataclass(frozen=True)
class Reading:
    """How to read the sources."""

    #: For tables, as `read_ratings` takes them.
    rubric: Path | None = None
    scale: tuple[int, int] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    #: For a study: whether flagged raters count.
    keep_flagged: bool = False
    #: For tables whose texts are to be trained on, as `read_rating_tables` takes it.
    needs_texts: bool = False


def source_files(source: Path) -> list[Path]:
    """List the files that reading the source may open."""
    if store.is_study(source):
        return store.study_files(source)
    return public_set_files(source) if source.is_dir() else [source]


def read_sources(paths: Sequence[Path], reading: Reading) -> RatingSet:
    """Read the sources as one set. A judge's file is set beside the others, and never pooled.

    Where all are judges' files, the first is the set.
    """
    judge_files = [path for path in paths if is_judge_file(path)]
    pooled = [path for path in paths if path not in judge_files] or [judge_files.pop(0)]
    ratings = _read_pooled(pooled, reading)
    for path in judge_files:
        ratings = _with_outsider(ratings, read_ratings(path), path)
    return ratings


def _read_pooled(paths: Sequence[Path], reading: Reading) -> RatingSet:
    first, *more_tables = paths
    for name in ("rubric", "scale", "columns"):
        if getattr(reading, name) and (is_public_set(first) or is_judge_file(first)):
            raise EmpathyError(f"--{name}: is for a table of ratings; {first} has its own")
    if store.is_study(first) and not more_tables:
        with store.Study(first) as study:
            return results.rating_set(study, reading.keep_flagged)
    if reading.keep_flagged:
        raise EmpathyError("--keep-flagged: is for a study; in a table, clear the column excluded")
    rubric = load_rubric(reading.rubric, max_points=None) if reading.rubric else None
    if more_tables or not (is_public_set(first) or is_judge_file(first)):
        return read_rating_tables(
            paths, rubric, reading.columns, reading.scale, needs_texts=reading.needs_texts
        )
    return read_ratings(first, rubric, reading.columns, reading.scale)


def _with_outsider(ratings: RatingSet, judged: RatingSet, path: Path) -> RatingSet:
    """Add a judge's ratings as an outsider's, once it is sure that both rated the same things."""
    rated = {(rating.item, rating.system, rating.aspect) for rating in ratings.as_scores()}
    shared = [r for r in judged.as_scores() if (r.item, r.system, r.aspect) in rated]
    if not shared:
        raise EmpathyError(
            f"{path}: shares no item, system and aspect with {ratings.name}; judge the same runs "
            "under the same names, with the same --seed and --rubric"
        )
    for aspect in sorted({rating.aspect for rating in shared} & set(judged.aspects)):
        if (scale := judged.scales[aspect]) != ratings.scales.get(aspect):
            raise EmpathyError(
                f"{path}: rates {aspect} from {scale[0]} to {scale[1]}, and {ratings.name} does not"
            )
    check_same_replies(ratings, judged.texts, path)
    # Two files may come from one model, so its name alone would not tell them apart.
    outsiders = [replace(rating, rater=f"{path}: {rating.rater}") for rating in shared]
    note = f"{path} holds a model's ratings, which count only in their agreement with the median."
    return replace(
        ratings, outsiders=[*ratings.outsiders, *outsiders], notes=[*ratings.notes, note]
    )
