"""Read what is to be judged: saved runs, and sets of ratings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.core.runs import Run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.files.advice import advice_for
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.items import GOLD, Item, systems_of
from parlai_empathy.ratings.rating_set import RatingSet
from parlai_empathy.ratings.rubric import Rubric, load_rubric
from parlai_empathy.ratings.study.results import rating_set
from parlai_empathy.ratings.study.store import Study, is_study
from parlai_empathy.scoring.comparing.named_runs import run_names
from parlai_empathy.scoring.logged import load_run_or_logs


def load_runs(entries: Sequence[str]) -> tuple[dict[str, Run], bool]:
    """Load runs by name, from `FILE` or `NAME=FILE`, and say whether `gold` was among them."""
    named = _named_files(entries)
    paths = [Path(file) for _, file in named]
    runs: dict[str, Run] = {}
    for (given, _), path, stem in zip(named, paths, run_names(paths), strict=True):
        if (name := given or stem) in runs:
            raise EmpathyError(f"--runs: two runs are named {name}")
        runs[name] = load_run_or_logs(path)
        if runs[name].signature.get("kind") == "labels":
            raise EmpathyError(f"{path}: a run of a label task, which has no replies to judge")
    return runs, GOLD in entries


def run_files(entries: Sequence[str]) -> list[Path]:
    """List the runs that `load_runs` reads, and their logs."""
    return [path for run in listed_runs(entries) for path in (run.path, run.logs) if path]


def listed_runs(entries: Sequence[str]) -> list[Run]:
    return [load_run_or_logs(Path(file)) for _, file in _named_files(entries)]


def _named_files(entries: Sequence[str]) -> list[list[str]]:
    return [
        entry.split("=", 1) if "=" in entry and not Path(entry).exists() else ["", entry]
        for entry in entries
        if entry != GOLD
    ]


def judged_fields(
    kind: str, runs: Mapping[str, Run], items: Sequence[Item], rubric: Rubric
) -> dict[str, Any]:
    """Give the fields of a signature that say what was judged."""
    first = next(iter(runs.values())).signature
    return {
        "design": kind,
        "judged_task": first.get("task"),
        "split": first.get("split"),
        "examples": len(items),
        "items_hash": fingerprint([(item.id, item.context) for item in items]),
        "rubric_hash": fingerprint(rubric.as_json()),
        "replies": {s: fingerprint([_said(item, s) for item in items]) for s in systems_of(items)},
    }


def _said(item: Item, system: str) -> Any:
    reply = item.replies.get(system)
    return [item.transcripts.get(system), reply] if item.transcripts else reply


def load_ratings(
    names: Sequence[str], rubric_path: Path | None
) -> list[tuple[RatingSet, Rubric | None]]:
    """Read each set, with the rubric to ask by: the user's, else a study's, else none."""
    rubric = load_rubric(rubric_path) if rubric_path else None
    sets: list[tuple[RatingSet, Rubric | None]] = []
    for path in map(Path, names):
        if is_study(path):
            with Study(path) as study:
                sets.append((rating_set(study), rubric or study.design.rubric))
        else:
            with advice_for(None, has_scale=False):
                sets.append((read_ratings(path, rubric), rubric))
        if any(earlier.name == sets[-1][0].name for earlier, _ in sets[:-1]):
            raise EmpathyError(f"{path}: an earlier set of ratings has the same name")
    return sets
