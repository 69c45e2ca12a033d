"""P@k,100 for any outside ranker: export a task's candidates, and score a file of its rankings."""

import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core import registry
from parlai_empathy.core.evaluation import conclude
from parlai_empathy.core.rankings import from_ranking, from_scores
from parlai_empathy.core.results import Result
from parlai_empathy.core.samples import Answer, Record, Sample
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.files.literals import python_literal
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint, write_json_lines
from parlai_empathy.metrics.ranking import Ranking
from parlai_empathy.scoring.reading.records import collection_records, is_json, read_records
from parlai_empathy.scoring.request import named_task

_READERS = {"scores": from_scores, "ranking": from_ranking}
_HASH_LENGTH = 8


def ranking_task(task: Any, split: str | None, settings: Mapping[str, Any]) -> Task:
    """Make the task whose candidates are ranked; by default, ED's test set."""
    task_type, in_name = named_task(task or registry.DEFAULT_TASK)
    assert task_type
    made = task_type.for_scoring(split or "test", {**settings, **in_name})
    with progress.step(f"Reading {made.name}"):
        made.prepare()
    has_metric = any(isinstance(metric, Ranking) for metric in made.scorers)
    if not has_metric or not next(_samples(made)).prompt.choices:
        raise EmpathyError(f"-t {made.name}: has no candidate replies to rank")
    return made


def _samples(task: Task) -> Iterator[Sample]:
    return itertools.chain.from_iterable(task.picked_episodes())


def exported_id(sample: Sample) -> str:
    """The id ends in a hash of what was shown, so scores for other candidates are never taken."""
    shown = [sample.prompt.messages, list(sample.prompt.choices)]
    return f"{sample.id}@{fingerprint(shown)[:_HASH_LENGTH]}"


def export_candidates(task: Task, path: Path) -> int:
    """Write each turn's id, messages and candidates as JSON lines, and give their number."""
    lines = [
        {
            "id": exported_id(sample),
            "context": [turn.text for turn in sample.prompt.turns],
            "messages": sample.prompt.messages,
            "candidates": list(sample.prompt.choices),
        }
        for sample in _samples(task)
    ]
    write_json_lines(path, lines)
    return len(lines)


def score_rankings(task: Task, rankings: Any) -> Result:
    """Score a file, a list of dicts or a DataFrame with `id` and either `scores` or `ranking`."""
    is_file = isinstance(rankings, str | os.PathLike)
    source = Path(rankings).expanduser() if is_file else Path("rankings")
    samples = {exported_id(sample): sample for sample in _samples(task)}
    with progress.step("Reading the rankings"):
        answers = read_answers(source, None if is_file else rankings, samples)
    records = task.score([Record(sample, answers[key]) for key, sample in samples.items()])
    result = conclude(task, records, {"agent": "rankings", "source": source.name})
    notes = [*task.warnings(), *result.notes]
    options = {"rankings": str(source)} if is_file else {}
    return replace(result, name=source.stem, notes=notes, options=options)


def read_answers(source: Path, held: Any, samples: Mapping[str, Sample]) -> dict[str, Answer]:
    """Read an answer for each of `samples`, by exported id: from `held`, or else from the file."""
    if held is not None:
        rows = collection_records(held, ("id",), "rankings")
    elif is_json(source):
        rows = read_records(source, ("id",)) or []
    else:
        rows = [(f"line {row.line}", row.values) for row in read_table(source, ("id",))]
    answers: dict[str, Answer] = {}
    for place, fields in rows:
        try:
            key = _known_id(fields, samples)
            if key in answers:
                raise EmpathyError(f"the id {key} comes twice")
            answers[key] = _answer(fields, samples[key].prompt.choices)
        except EmpathyError as error:
            raise EmpathyError(f"{source}, {place}: {error}") from error
    if not answers:
        raise EmpathyError(f"{source}: expected rows with an id, and either scores or a ranking")
    if missing := [key for key in samples if key not in answers]:
        raise EmpathyError(
            f"{source}: lacks {len(missing):,} of the {len(samples):,} turns, first {missing[0]}; "
            "is the file cut off?"
        )
    return answers


def _known_id(fields: Mapping[str, Any], samples: Mapping[str, Sample]) -> str:
    if not (key := str(fields.get("id") or "").strip()):
        raise EmpathyError("no id; copy each turn's from the exported candidates")
    if key in samples:
        return key
    turns = {sample.id for sample in samples.values()}
    if key in turns:
        raise EmpathyError(
            f"the id {key} lacks its end; copy it whole from the exported candidates"
        )
    if key.rpartition("@")[0] in turns:
        raise EmpathyError(
            f"{key} was exported with other candidates; give the same --candidate-seed, "
            "--candidate-lists and --typing-blind as then"
        )
    raise EmpathyError(f"no turn has the id {key!r:.60}; give the same -t and -dt as in the export")


def _answer(fields: Mapping[str, Any], choices: Sequence[str]) -> Answer:
    given = [name for name in _READERS if fields.get(name) is not None]
    if len(given) != 1:
        raise EmpathyError("give either scores, one for each candidate, or a ranking")
    [name] = given
    return _READERS[name](choices, _listed(fields[name], name))


def _listed(cell: Any, name: str) -> Sequence[Any]:
    """Give a list, also where a table's cell spells it as JSON or Python does."""
    if isinstance(cell, str):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            cell = python_literal(cell.strip())
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if not isinstance(cell, list | tuple):
        raise EmpathyError(f"{name} is not a list, such as [3, 0, 1]; save arrays with tolist()")
    return cell
