"""From whatever the user has to answers that are aligned with a benchmark."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.metric import columns_of
from parlai_empathy.core.registry import DEFAULT_TASK
from parlai_empathy.core.runs import LoggedReply, Run, load_run, numbered_world_logs, run_metrics
from parlai_empathy.core.samples import Sample
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.corpora.files.textfiles import read_json_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_fingerprint, fingerprint
from parlai_empathy.metrics.gold_on_offer import GOLD_ON_OFFER
from parlai_empathy.metrics.protocols import Protocol
from parlai_empathy.metrics.tokens import Form, text_form, text_key
from parlai_empathy.scoring import benchmark as benchmarks
from parlai_empathy.scoring.answers import reads_words
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.column_notes import ambiguity_notes, ignored_notes, reading_notes
from parlai_empathy.scoring.matching.align import Alignment, Matching, match_rows
from parlai_empathy.scoring.reading.columns import Columns
from parlai_empathy.scoring.reading.kinds import is_run, run_beside
from parlai_empathy.scoring.reading.records import first_object, is_json
from parlai_empathy.scoring.reading.result_files import (
    is_paper_file,
    is_result_file,
    read_paper_file,
    read_result_file,
)
from parlai_empathy.scoring.reading.rows import ReplyTable, Row, read_replies
from parlai_empathy.scoring.supplied import Supply, SupplyReader


@dataclass(frozen=True)
class Data:
    """What the user said the replies answer. Logs and runs may know the rest."""

    location: DataLocation
    task: str | type[Task] | None = None
    split: str | None = None
    references: Benchmark | None = None
    columns: Columns = field(default_factory=Columns)
    matching: Matching = field(default_factory=Matching)
    #: Among them, the task's.
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def task_name(self) -> str | None:
        return self.task.name if isinstance(self.task, type) else self.task

    def benchmark(self) -> Benchmark:
        if self.references:
            return self.references
        task, split = self.task or DEFAULT_TASK, self.split or "test"
        return benchmarks.of_task(task, split, self.location, self.settings)


@dataclass(frozen=True)
class Source:
    name: str
    examples: Sequence[LoggedReply]
    #: The signature so far, but for `model`.
    fields: Mapping[str, Any]
    model: Mapping[str, Any]
    #: The files read, which saving must not overwrite.
    files: Sequence[Path] = ()
    #: Whether `eval_model` has scored these replies as they stand.
    evaluated: bool = False
    run: Run | None = None
    #: What was chosen in reading and matching the rows.
    notes: Sequence[str] = ()
    #: Where the examples were matched to a task's: the task, and its sample for each of them.
    task: Task | None = None
    samples: Sequence[Sample] = ()
    #: Those of the whole split, where it was read.
    split_references: Sequence[Sequence[str]] = ()
    #: Whether it was read from rows in which a system may supply figures of its own.
    may_supply: bool = False


def system_names(path: Path) -> list[str]:
    """The systems of a result file. Other files hold one, with no name."""
    return list(read_result_file(path)) if not is_json(path) and is_result_file(path) else []


def of_texts(replies: Any, data: Data, protocol: Protocol) -> Source:
    """From a list, a dict by id, a DataFrame or a Series."""
    table = read_replies(replies, data.columns)
    model = {"replies_hash": fingerprint([row.reply for row in table.rows])}
    return _of_table("replies", table, Path("replies"), data, protocol, model)


def of_file(path: Path, system: str | None, data: Data, protocol: Protocol) -> Source:
    first = first_object(path)
    system = system or data.columns.reply
    model = {"file": path.name, "file_hash": file_fingerprint(path), "system": system}
    if is_run(first):
        return _of_run(load_run(path), data, protocol)
    if "dialog" in first:
        return _of_logs(path, model, data, protocol)
    name = path.name.split(".")[0]
    if not is_json(path) and is_result_file(path):
        systems = read_result_file(path)
        label = system.lower() if system else next(iter(systems)) if len(systems) == 1 else None
        if label not in systems:
            raise EmpathyError(f"{path}: choose a --system from {', '.join(systems)}")
        table, model["system"] = ReplyTable(systems[label], label), label
        name = name if len(systems) == 1 else f"{name} {label}"
        try:
            data = replace(data, references=data.benchmark())
        except CorpusMissing:
            if not protocol.native:
                raise
            data = replace(data, references=benchmarks.of_rows(table.rows, path))
    elif is_paper_file(path):
        table = ReplyTable(read_paper_file(path), "fourth field")
    else:
        table = read_replies(path, replace(data.columns, reply=system))
    return replace(_of_table(name, table, path, data, protocol, model), files=[path])


def _of_table(
    name: str,
    table: ReplyTable,
    path: Path,
    data: Data,
    protocol: Protocol,
    model: Mapping[str, Any],
) -> Source:
    benchmark = data.benchmark()
    matching = replace(data.matching, id_column=table.id_column)
    alignment = match_rows(table.rows, benchmark, path, matching)
    source = _answered(name, model, alignment, benchmark, protocol)
    # A good classifier repeats most references, and a writer of replies next to none.
    is_choice = any(sample.prompt.choices for sample in source.samples)
    could_be_gold = table.rivals and not is_choice
    if could_be_gold and 2 * sum(map(repeats_a_reference, source.examples)) > len(source.examples):
        raise EmpathyError(
            f"{path}: {table.column} holds the references, so {table.rivals[0]} could be the "
            "reply; name it with --reply-column"
        )
    source = replace(source, notes=[*reading_notes(table, alignment), *benchmark.notes])
    read: Sequence[str] = ()
    if not source.task or isinstance(source.task, registry.task_of({})):
        rows, may_find = list(alignment.rows.values()), not table.has_other_replies
        emotions = sorted({example.emotion for example in benchmark.examples} - {""})
        reader = SupplyReader(path, rows, data.columns.supplied, may_find)
        supply = reader.read(source.examples, emotions)
        source, read = _with_supply(source, supply), supply.columns
    ignored = ignored_notes(table, alignment, benchmark, data.columns, read)
    return replace(source, notes=[*source.notes, *ignored])


def _with_supply(source: Source, supply: Supply) -> Source:
    examples = [
        replace(example, metrics=scores) if scores else example
        for example, scores in zip(source.examples, supply.scores, strict=True)
    ]
    fields, notes = {**source.fields, **supply.fields}, [*source.notes, *supply.notes]
    return replace(source, examples=examples, fields=fields, notes=notes, may_supply=True)


def repeats_a_reference(example: LoggedReply) -> bool:
    """Whatever its case, spacing and punctuation."""
    reply, *references = (
        text_key(text) or text.strip() for text in (example.reply or "", *example.references)
    )
    return reply in references


def _answered(
    name: str,
    model: Mapping[str, Any],
    alignment: Alignment,
    benchmark: Benchmark,
    protocol: Protocol,
) -> Source:
    """Give the benchmark's examples the replies of the rows that were matched to them."""
    rows = alignment.rows
    in_rows = [row.references for row in rows.values()]
    has_several = any(len(references) > 1 for references in in_rows)
    is_native = all(in_rows) and text_form(texts[0] for texts in in_rows) is protocol.native
    examples = []
    for place, row in rows.items():
        example = replace(benchmark.examples[place], reply=row.reply, metrics=row.metrics)
        if row.references and (has_several or is_native):
            example = replace(example, references=row.references)
        examples.append(example)
    fields = {**benchmark.fields, "split_examples": len(benchmark.examples)}
    if has_several and any(
        example.references != benchmark.examples[place].references
        for place, example in zip(rows, examples, strict=True)
    ):
        fields["references"] = fingerprint([example.references for example in examples])
    return Source(
        name,
        examples,
        fields,
        model,
        task=benchmark.task,
        samples=[benchmark.samples[place] for place in rows] if benchmark.samples else (),
        split_references=[example.references for example in benchmark.examples],
    )


def check_run_is_of(run: Run, given: Mapping[str, Any]) -> None:
    """Refuse a task, split or setting that the user gave, and that is not the run's."""
    for key, value in given.items():
        # A setting in a task's name is text.
        if value and str(value).lower() != str(run.signature.get(key)).lower():
            raise EmpathyError(f"{run.path}: its {key} is {run.signature.get(key)}, not {value}")


def _of_run(run: Run, data: Data, protocol: Protocol) -> Source:
    signature = run.signature
    if data.references:
        raise EmpathyError(f"{run.path}: a run brings its own references; give its logs instead")
    signed = {key: value for key, value in data.settings.items() if key in signature}
    check_run_is_of(run, {"task": data.task_name, "split": data.split, **signed})
    is_tokenised = signature.get("reference_form") == Form.EXPANDED
    has_result_files_references = is_tokenised and signature["task"] != "references"
    leaves_moel = signature.get("protocol") == "moel" and protocol.name != "moel"
    if has_result_files_references and leaves_moel:
        raise EmpathyError(
            f"{run.path}: holds tokenised references; score the original file with {protocol.name}"
        )
    examples = _usable(run.replies(), run.path)
    fields = {k: v for k, v in signature.items() if k not in ("model", "versions", "bertscore")}
    fields.setdefault("split_examples", len(examples))
    files = [run.path, *([run.logs] if run.logs else [])]
    evaluated = not signature.get("retokenize")
    return Source(run.name, examples, fields, signature.get("model", {}), files, evaluated, run)


def _usable(logged: Sequence[LoggedReply], path: Path) -> list[LoggedReply]:
    examples = [example for example in logged if example.references]
    if not examples:
        raise EmpathyError(f"{path}: its logs have no gold replies; keep the field eval_labels")
    if all(example.reply is None for example in examples):
        raise EmpathyError(f"{path}: its logs have no replies: the agent only ranked")
    return examples


def _of_logs(path: Path, model: Mapping[str, Any], data: Data, protocol: Protocol) -> Source:
    """From world logs with no run beside them."""
    if not data.references and (run := run_beside(path)):
        return _of_run(run, data, protocol)
    numbered = list(numbered_world_logs(path))
    logged = [example for _, example in numbered]
    examples = _usable(logged, path)
    task = _logged_task(path)
    rows = [_row(number, example) for number, example in numbered if example.references]
    name = path.name.split(".")[0]
    if data.references or data.task or benchmarks.corpus_name(task):
        alignment, benchmark = _aligned_logs(rows, replace(data, task=data.task or task), path)
        source = _answered(name, model, alignment, benchmark, protocol)
        source = replace(source, notes=ambiguity_notes(alignment))
    else:
        if all(row.conv_id for row in rows):
            benchmarks.of_rows(rows, path)  # Refuses a repeated turn.
        content = sorted([e.conv_id, e.turn, *e.references] for e in examples)
        signed = {"task": task, "corpus_hash": fingerprint(content), "split_examples": len(rows)}
        source = Source(name, examples, signed, model)
    fields = dict(source.fields)
    if _were_ranked(source):
        # Logs do not say how the candidates were drawn, so their P@k compares with no other.
        fields["candidates"] = f"unknown:{model['file_hash']}"
    # Another teacher's logs have only ParlAI's own count of replies that equal the gold one.
    offered = [e.metrics.get(GOLD_ON_OFFER, e.metrics.get("accuracy")) for e in logged]
    hits = sum(value for value in offered if isinstance(value, int | float))
    fields[GOLD_ON_OFFER] = hits > len(logged) / 2
    return replace(source, fields=fields, files=[path], evaluated=True)


def _logged_task(path: Path) -> str:
    """The teacher's id. Logs that lack what their task's metrics need to know are refused."""
    asked = next(pair[0] for _, episode in read_json_lines(path) for pair in episode["dialog"])
    task = str(asked.get("id") or DEFAULT_TASK)
    task_type = registry.task_of({"task": task.partition(":")[0]})
    if "label_set" in asked:
        raise EmpathyError(f"{path}: holds labels, not replies; give its run instead")
    if not any(map(reads_words, task_type.metrics_for({}))):
        raise EmpathyError(f"{path}: holds answers to {task}, not replies; give its run instead")
    return task


def _row(line: int, example: LoggedReply) -> Row:
    return Row(
        f"line {line}",
        example.reply or "",
        conv_id=example.conv_id,
        turn=example.turn,
        context=example.context,
        references=example.references,
        metrics=example.metrics,
    )


def _were_ranked(source: Source) -> bool:
    columns = columns_of(run_metrics(source.fields)).values()
    keys = {column.key for column in columns if "candidates" in column.barred_by}
    return all(not keys.isdisjoint(example.metrics) for example in source.examples)


def _aligned_logs(rows: Sequence[Row], data: Data, path: Path) -> tuple[Alignment, Benchmark]:
    def aligned(benchmark: Benchmark) -> tuple[Alignment, Benchmark]:
        return match_rows(rows, benchmark, path, data.matching), benchmark

    try:
        return aligned(data.benchmark())
    except EmpathyError:
        if not data.split and not data.references:
            # Logs do not name their split, and `eval_model` takes valid unless told otherwise.
            with suppress(EmpathyError):
                return aligned(replace(data, split="valid").benchmark())
        raise
