"""From whatever the user has to answers that are aligned with a benchmark."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.location import CorpusMissing, DataLocation
from parlai_empathy.corpora.textfiles import read_json_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256, fingerprint
from parlai_empathy.metrics.protocols import Protocol
from parlai_empathy.metrics.ranking import RANKING_KEYS
from parlai_empathy.metrics.tokens import Form, text_form
from parlai_empathy.runs import LoggedReply, Run, load_run, read_world_logs
from parlai_empathy.scoring import benchmark as benchmarks
from parlai_empathy.scoring.align import align
from parlai_empathy.scoring.answers import HIT_KEYS
from parlai_empathy.scoring.benchmark import DEFAULT_TASK, Benchmark
from parlai_empathy.scoring.result_files import is_result_file, read_result_file
from parlai_empathy.scoring.rows import Row, head, is_json, reply_rows


@dataclass(frozen=True)
class Data:
    """What the user said the replies answer. Logs and runs may know the rest."""

    location: DataLocation
    task: str | None = None
    split: str | None = None
    references: Benchmark | None = None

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


def system_names(path: Path) -> list[str]:
    """The systems of a result file. Other files hold one, with no name."""
    return list(read_result_file(path)) if not is_json(path) and is_result_file(path) else []


def of_texts(replies: Sequence[str], data: Data, protocol: Protocol) -> Source:
    rows = [Row(f"item {number}", reply) for number, reply in enumerate(replies, start=1)]
    if odd := next((row for row in rows if not isinstance(row.reply, str)), None):
        raise EmpathyError(f"replies, {odd.place}: {type(odd.reply).__name__}, not text")
    examples, fields = _aligned(rows, data.benchmark(), Path("replies"), protocol)
    return Source("replies", examples, fields, {"replies_hash": fingerprint(list(replies))})


def of_file(path: Path, system: str | None, data: Data, protocol: Protocol) -> Source:
    start = "".join(head(path)[:1]).strip() if is_json(path) else ""
    model = {"file": path.name, "file_hash": file_sha256(path)[:16], "system": system}
    if start == "{" or (start.startswith("{") and '"signature":' in start and '"report":' in start):
        return _of_run(load_run(path), data, protocol)
    if start.startswith("{") and "dialog" in next(read_json_lines(path))[1]:
        return _of_logs(path, model, data, protocol)
    name = path.name.split(".")[0]
    if not start and is_result_file(path):
        systems = read_result_file(path)
        label = system.lower() if system else next(iter(systems)) if len(systems) == 1 else None
        if label not in systems:
            raise EmpathyError(f"{path}: choose a --system from {', '.join(systems)}")
        rows, model["system"] = systems[label], label
        name = name if len(systems) == 1 else f"{name} {label}"
        try:
            benchmark = data.benchmark()
        except CorpusMissing:
            if not protocol.native:
                raise
            benchmark = benchmarks.of_rows(rows, path)
    else:
        rows, benchmark = reply_rows(path, system), data.benchmark()
    return Source(name, *_aligned(rows, benchmark, path, protocol), model, [path])


def _aligned(
    rows: Sequence[Row], benchmark: Benchmark, path: Path, protocol: Protocol
) -> tuple[list[LoggedReply], dict[str, Any]]:
    found = align(rows, benchmark, path)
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
    for field, given in (("task", data.task), ("split", data.split)):
        if given and given != signature.get(field):
            raise EmpathyError(f"{run.path}: its {field} is {signature.get(field)}, not {given}")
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
    logged = list(read_world_logs(path))
    examples = _usable(logged, path)
    episodes = [(number, episode["dialog"]) for number, episode in read_json_lines(path)]
    asked = [(number, pair[0]) for number, dialog in episodes for pair in dialog]
    if "label_set" in asked[0][1]:
        raise EmpathyError(f"{path}: holds labels, not replies; give its run to empathy_report")
    lines = [number for (number, _), e in zip(asked, logged, strict=True) if e.references]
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
    task = asked[0][1].get("id") or DEFAULT_TASK
    if data.references or data.task or benchmarks.corpus_name(task):
        examples, fields = _aligned_logs(
            rows, replace(data, task=data.task or task), path, protocol
        )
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
    return Source(path.name.split(".")[0], examples, fields, model, [path], evaluated=True)


def _run_beside(logs: Path) -> Run | None:
    with suppress(EmpathyError):
        run = load_run(logs.with_name(logs.stem.removesuffix(".replies") + ".json"))
        if run.logs == logs.resolve() and run.logs_sha256 == file_sha256(logs):
            return run
    return None


def _aligned_logs(
    rows: Sequence[Row], data: Data, path: Path, protocol: Protocol
) -> tuple[list[LoggedReply], dict[str, Any]]:
    try:
        return _aligned(rows, data.benchmark(), path, protocol)
    except EmpathyError:
        if not data.split and not data.references:
            # Logs do not name their split, and `eval_model` takes valid unless told otherwise.
            with suppress(EmpathyError):
                return _aligned(rows, replace(data, split="valid").benchmark(), path, protocol)
        raise
