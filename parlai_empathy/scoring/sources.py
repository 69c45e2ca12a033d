"""From whatever the user has to answers that are aligned with a benchmark."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.runs import LoggedReply, Run, load_run, numbered_world_logs
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.corpora.files.textfiles import read_json_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256, fingerprint
from parlai_empathy.metrics.protocols import Protocol
from parlai_empathy.metrics.ranking import RANKING_KEYS
from parlai_empathy.metrics.tokens import Form, text_form, text_key
from parlai_empathy.scoring import benchmark as benchmarks
from parlai_empathy.scoring.answers import HIT_KEYS
from parlai_empathy.scoring.benchmark import DEFAULT_TASK, Benchmark
from parlai_empathy.scoring.matching.align import Alignment, Matching, match_rows
from parlai_empathy.scoring.reading.columns import Columns, is_id_like, shown
from parlai_empathy.scoring.reading.records import first_object, is_json
from parlai_empathy.scoring.reading.result_files import (
    is_paper_file,
    is_result_file,
    read_paper_file,
    read_result_file,
)
from parlai_empathy.scoring.reading.rows import ReplyTable, Row, read_replies


@dataclass(frozen=True)
class Data:
    """What the user said the replies answer. Logs and runs may know the rest."""

    location: DataLocation
    task: str | None = None
    split: str | None = None
    references: Benchmark | None = None
    columns: Columns = field(default_factory=Columns)
    matching: Matching = field(default_factory=Matching)

    def benchmark(self) -> Benchmark:
        if self.references:
            return self.references
        return benchmarks.of_task(self.task or DEFAULT_TASK, self.split or "test", self.location)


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


def system_names(path: Path) -> list[str]:
    """The systems of a result file. Other files hold one, with no name."""
    return list(read_result_file(path)) if not is_json(path) and is_result_file(path) else []


def run_behind(path: Path) -> Run | None:
    """The run that `path` is, or whose logs it is. Scoring either reads both."""
    first = first_object(path)
    return load_run(path) if _is_run(first) else _run_beside(path) if "dialog" in first else None


def of_texts(replies: Any, data: Data, protocol: Protocol) -> Source:
    """From a list, a dict by id, a DataFrame or a Series."""
    table = read_replies(replies, data.columns)
    model = {"replies_hash": fingerprint([row.reply for row in table.rows])}
    return _of_table("replies", table, Path("replies"), data, protocol, model)


def of_file(path: Path, system: str | None, data: Data, protocol: Protocol) -> Source:
    first = first_object(path)
    system = system or data.columns.reply
    model = {"file": path.name, "file_hash": file_sha256(path)[:16], "system": system}
    if _is_run(first):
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


def _is_run(first: Mapping[str, Any]) -> bool:
    """ParlAI's own report counts, so that it is refused for the signature that it lacks."""
    return isinstance(first.get("report"), dict) or {"signature", "report"} <= first.keys()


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
    examples, fields = _answered(alignment, benchmark, protocol)
    if table.rivals and 2 * sum(map(repeats_a_reference, examples)) > len(examples):
        raise EmpathyError(
            f"{path}: {table.column} holds the references, so {table.rivals[0]} could be the "
            "reply; name it with --reply-column"
        )
    notes = [*_reading_notes(table, alignment), *benchmark.notes]
    return Source(name, examples, fields, model, notes=notes)


def repeats_a_reference(example: LoggedReply) -> bool:
    """Whatever its case, spacing and punctuation."""
    reply, *references = (
        text_key(text) or text.strip() for text in (example.reply or "", *example.references)
    )
    return reply in references


def _reading_notes(table: ReplyTable, alignment: Alignment) -> list[str]:
    matched = f"matched to examples by {alignment.method}"
    if table.column is None:
        notes = [f"The replies were {matched}."]
    else:
        passed_over = f" (not {', '.join(map(shown, table.rivals))})" if table.rivals else ""
        notes = [f"The replies were read from {shown(table.column)}{passed_over}, and {matched}."]
    unused = [column for column in table.rows[0].cells if column and is_id_like(column)]
    if alignment.method == "order" and unused:
        notes.append(f"{shown(unused[0])} was not used as an id, so the order is unchecked.")
    return notes + _ambiguity_notes(alignment)


def _ambiguity_notes(alignment: Alignment) -> list[str]:
    if not alignment.ambiguous:
        return []
    return [
        f"Ambiguous replies, left out as several examples have their context: "
        f"{len(alignment.ambiguous):,}, first at {alignment.ambiguous[0].place}. Give ids, or "
        "keep the test order."
    ]


def _answered(
    alignment: Alignment, benchmark: Benchmark, protocol: Protocol
) -> tuple[list[LoggedReply], dict[str, Any]]:
    """The benchmark's examples with their replies, and the signature's fields for the data."""
    found = alignment.rows
    own = [row.references for row in found.values()]
    has_several = any(len(references) > 1 for references in own)
    is_native = all(own) and text_form(texts[0] for texts in own) is protocol.native
    examples = []
    for index, row in found.items():
        example = replace(benchmark.examples[index], reply=row.reply, metrics=row.metrics)
        if row.references and (has_several or is_native):
            example = replace(example, references=row.references)
        examples.append(example)
    fields = {**benchmark.fields, "split_examples": len(benchmark.examples)}
    if has_several and any(
        example.references != benchmark.examples[index].references
        for index, example in zip(found, examples, strict=True)
    ):
        fields["references"] = fingerprint([example.references for example in examples])
    return examples, fields


def _of_run(run: Run, data: Data, protocol: Protocol) -> Source:
    signature = run.signature
    if signature.get("kind") == "labels":
        raise EmpathyError(f"{run.path}: holds labels, not replies; empathy_report gives intervals")
    if data.references:
        raise EmpathyError(f"{run.path}: a run brings its own references; give its logs instead")
    for key, given in (("task", data.task), ("split", data.split)):
        if given and given != signature.get(key):
            raise EmpathyError(f"{run.path}: its {key} is {signature.get(key)}, not {given}")
    has_own = signature.get("reference_form") == Form.EXPANDED and signature["task"] != "references"
    if has_own and signature.get("protocol") == "moel" != protocol.name:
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
    examples = [
        replace(e, metrics={k: e.metrics[k] for k in HIT_KEYS if k in e.metrics})
        for e in logged
        if e.references
    ]
    if not examples:
        raise EmpathyError(f"{path}: its logs have no gold replies; keep the field eval_labels")
    if all(example.reply is None for example in examples):
        raise EmpathyError(f"{path}: its logs have no replies: the agent only ranked")
    return examples


def _of_logs(path: Path, model: Mapping[str, Any], data: Data, protocol: Protocol) -> Source:
    if not data.references and (run := _run_beside(path)):
        return _of_run(run, data, protocol)
    numbered = list(numbered_world_logs(path))
    logged = [example for _, example in numbered]
    examples = _usable(logged, path)
    asked = next(pair[0] for _, episode in read_json_lines(path) for pair in episode["dialog"])
    if "label_set" in asked:
        raise EmpathyError(f"{path}: holds labels, not replies; give its run to empathy_report")
    lines = [number for number, example in numbered if example.references]
    rows = [
        Row(
            f"line {n}",
            e.reply or "",
            "",
            e.conv_id,
            e.turn,
            e.context,
            e.references,
            "",
            e.metrics,
        )
        for n, e in zip(lines, examples, strict=True)
    ]
    task = asked.get("id") or DEFAULT_TASK
    notes = []
    if data.references or data.task or benchmarks.corpus_name(task):
        alignment, benchmark = _aligned_logs(rows, replace(data, task=data.task or task), path)
        examples, fields = _answered(alignment, benchmark, protocol)
        notes = _ambiguity_notes(alignment)
    else:
        if all(row.conv_id for row in rows):
            benchmarks.of_rows(rows, path)  # Refuses a repeated turn.
        content = sorted([e.conv_id, e.turn, *e.references] for e in examples)
        fields = {"task": task, "corpus_hash": fingerprint(content), "split_examples": len(rows)}
    if all(RANKING_KEYS[0] in example.metrics for example in examples):
        # Logs do not say how the candidates were drawn, so their P@k compares with no other.
        fields["candidates"] = f"unknown:{model['file_hash']}"
    offered = [e.metrics.get("gold_on_offer", e.metrics.get("accuracy")) for e in logged]
    hits = sum(value for value in offered if isinstance(value, int | float))
    fields["gold_on_offer"] = hits > len(logged) / 2
    name = path.name.split(".")[0]
    return Source(name, examples, fields, model, [path], evaluated=True, notes=notes)


def _run_beside(logs: Path) -> Run | None:
    with suppress(EmpathyError):
        run = load_run(logs.with_name(logs.stem.removesuffix(".replies") + ".json"))
        if run.logs == logs.resolve() and run.logs_sha256 == file_sha256(logs):
            return run
    return None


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
