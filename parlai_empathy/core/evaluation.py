"""Evaluate a model on a task: samples to records, and records to a result."""

import itertools
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from parlai_empathy import progress
from parlai_empathy.core.display import NO_WIDTH_NOTE, has_no_width
from parlai_empathy.core.intervals import FEW_CONVERSATIONS, Estimate, Resampler
from parlai_empathy.core.metric import figures_of, metrics_to_save
from parlai_empathy.core.model import Model
from parlai_empathy.core.results import Result
from parlai_empathy.core.runs import SKIPPED_KEY
from parlai_empathy.core.samples import Record, Sample, Tally
from parlai_empathy.core.signature import make_signature
from parlai_empathy.core.simulation import Simulation
from parlai_empathy.core.task import Task
from parlai_empathy.errors import EmpathyError

_Item = TypeVar("_Item")


class Job(Protocol):
    """The processes that share an evaluation, as under torchrun."""

    def rank(self) -> int: ...

    def size(self) -> int: ...

    def gather(self, value: _Item) -> list[_Item]: ...


def evaluate(
    task: Task, model: Model, batchsize: int = 1, limit: int | None = None, job: Job | None = None
) -> Result:
    """Answer and score the first `limit` samples, or all. Each process of a job gets the whole."""
    started = time.monotonic()
    count = sum(map(len, task.picked_episodes()))
    count = min(count, limit or count)
    rank, size = (job.rank(), job.size()) if job else (0, 1)
    samples = itertools.chain.from_iterable(map(_in_turn, task.picked_episodes()))
    records: list[Record] = []
    share = itertools.islice(samples, rank, count, size)
    if isinstance(task, Simulation):
        records = task.converse(list(share), model, batchsize)
        if job:
            records = list(itertools.chain.from_iterable(job.gather(records)))
    else:
        with progress.step("Answering", len(range(rank, count, size)), "examples") as step:
            for batch in _batches(share, batchsize):
                records += _records(task, batch, model)
                step.advance(len(batch))
        if job:
            shares = job.gather(records)
            records = [shares[index % size][index // size] for index in range(count)]
    result = conclude(task, records, model.signature(), model.pool_texts())
    name = model_name(result.signature["model"], getattr(model.settings, "model_file", None))
    return replace(result, name=name, seconds=round(time.monotonic() - started, 1))


def _in_turn(episode: Sequence[Sample]) -> Iterator[Sample]:
    """Give an episode's samples, each knowing which of its turns were answers to earlier ones."""
    answered: tuple[int, ...] = ()
    for sample in episode:
        yield replace(sample, prompt=replace(sample.prompt, answered=answered))
        answered += (len(sample.prompt.turns),)


def _batches(samples: Iterator[Sample], size: int) -> Iterator[list[Sample]]:
    while batch := list(itertools.islice(samples, size)):
        yield batch


def _records(task: Task, samples: Sequence[Sample], model: Model) -> list[Record]:
    answered = list(map(Record, samples, task.solve(samples, model)))
    scored = iter(task.score([record for record in answered if not record.answer.is_skipped]))
    return [record if record.answer.is_skipped else next(scored) for record in answered]


def conclude(
    task: Task, records: Sequence[Record], model: Mapping[str, Any], pool: Collection[str] = ()
) -> Result:
    """Turn scored records into a result. `model` is the model's signature, and `pool` its replies.

    Both `evaluate` and ParlAI's teacher end here, which is why their figures are equal.
    """
    scored = [record for record in records if not record.answer.is_skipped]
    skipped = sorted(record.sample.id for record in records if record.answer.is_skipped)
    if skipped and not scored:
        raise EmpathyError(f"-t {task.name}: every example failed, so there is no figure")
    with progress.step("Computing the figures"):
        resampler = Resampler([record.sample.cluster for record in scored])
        computed = figures_of(task.scorers, scored, resampler)
        figures = {key: figure.estimate() for key, figure in computed.items()}
        fields = task.signature(scored, pool) | task.subset_signature()
    figures |= {key: Estimate(tally.value) for key, tally in _tallies(records).items()}
    if skipped:
        figures[SKIPPED_KEY] = Estimate(len(skipped))
        fields["skipped"] = skipped
        fields.setdefault("coverage", f"{len(scored)}/{task.size}")
    signature = make_signature(fields, model)
    notes = [note for metric in task.scorers for note in metric.notes(scored)]
    notes += [*task.notes(scored, pool), *task.caveats(signature)]
    if skipped:
        notes.append(f"Examples that were skipped, and are in no figure: {len(skipped):,}.")
    if empty := [r.sample.id for r in scored if r.answer.text is not None and not r.reply.strip()]:
        notes.append(f"Empty replies count. There are {len(empty):,}, such as {min(empty)}.")
    has_intervals = any(figure.low is not None for figure in figures.values())
    if has_intervals and resampler.size < FEW_CONVERSATIONS:
        notes.append(f"Conversations: only {resampler.size}, so intervals are likely too narrow.")
    if any(map(has_no_width, figures.values())):
        notes.append(NO_WIDTH_NOTE)
    saved = metrics_to_save(task.scorers, fields)
    return Result(figures, signature, notes, records=scored, saved_metrics=saved)


def _tallies(records: Sequence[Record]) -> dict[str, Tally]:
    totals: dict[str, Tally] = {}
    for record in records:
        for key, tally in record.answer.tallies.items():
            totals[key] = totals[key] + tally if key in totals else tally
    return totals


def model_name(signature: Mapping[str, Any], model_file: str | None = None) -> str:
    """A short name for the system behind a model's signature."""
    if model_file:
        path = Path(model_file)
        return path.resolve().parent.name if path.name == "model" else path.name
    return str(signature.get("function") or signature.get("llm") or signature.get("agent"))
