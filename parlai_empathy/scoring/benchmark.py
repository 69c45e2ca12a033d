"""The examples that replies answer: a task's split, or the user's references."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core import registry
from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.core.samples import Sample
from parlai_empathy.core.task import Task
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.corpora.files.textfiles import plain_suffix
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint, write_json_lines
from parlai_empathy.scoring.reading.cell_texts import listed_texts
from parlai_empathy.scoring.reading.columns import (
    INDEX_COLUMNS,
    REFERENCE_COLUMNS,
    Columns,
    named_column,
    names_an_example,
    shown,
)
from parlai_empathy.scoring.reading.records import (
    Record,
    collection_records,
    first_object,
    head,
    is_json,
    read_records,
)
from parlai_empathy.scoring.reading.result_files import is_result_file, read_result_file
from parlai_empathy.scoring.reading.rows import (
    Row,
    check_no_table,
    columns_of,
    plain_rows,
    reference_rows,
)

_CONVERSATION_KEYS = {"messages", "conversations", "dialog"}
_CONVERSATION_ID_COLUMNS = ("conversation_id", "dialogue_id", "dialog_id")


@dataclass(frozen=True)
class Benchmark:
    #: In test order, with no replies yet.
    examples: Sequence[LoggedReply]
    ids: Sequence[str]
    #: The fields of a signature that name the data.
    fields: Mapping[str, Any]
    #: For messages.
    title: str
    #: The other columns of the user's references. Replies may share one with them.
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: The column of those that `ids` came from, where they were not made up.
    id_column: str | None = None
    #: What was chosen in reading the references.
    notes: Sequence[str] = ()
    #: The task whose metrics score the answers, and its sample for each example.
    task: Task | None = None
    samples: Sequence[Sample] = ()
    #: Those of `columns` that say something of the examples.
    read_columns: Sequence[str] = ()


def corpus_name(task: Any) -> str | None:
    return next((name for name, corpus in catalog.CORPORA.items() if corpus.task == task), None)


def of_task(
    task: str | type[Task],
    split: str,
    location: DataLocation,
    settings: Mapping[str, Any] | None = None,
) -> Benchmark:
    """Take the examples from a task's samples. Of `settings`, the task takes those that it has."""
    task_type = registry.TASKS.find(task)
    settings = settings or {}
    chosen = {name: settings[name] for name in task_type.option_names({}) if name in settings}
    made = task_type.for_scoring(split, {**chosen, "given_location": location})
    with progress.step(f"Reading {made.name}"):
        samples = list(made.outside_samples())
        fields = made.split_signature()
    examples = list(map(LoggedReply.unanswered, samples))
    title = f"{made.name} {fields.get('split', split)}"
    return Benchmark(examples, _distinct_ids(samples), fields, title, task=made, samples=samples)


def _distinct_ids(samples: Sequence[Sample]) -> list[str]:
    """Each sample's id, with a number after it where a task asks several things of one turn."""
    uses, seen = Counter(sample.id for sample in samples), Counter[str]()
    ids = []
    for sample in samples:
        seen[sample.id] += 1
        ids.append(sample.id if uses[sample.id] == 1 else f"{sample.id}#{seen[sample.id]}")
    return ids


def of_references(paths: Sequence[Path], named: Columns | None = None) -> Benchmark:
    """One file of any kind, or several plain files, each with one more reference a line."""
    named = named or Columns()
    if len(paths) == 1:
        return _of_file(paths[0], named)
    files = [_one_a_line(path, named) for path in paths]
    for path, rows in zip(paths, files, strict=True):
        if len(rows) != len(files[0]):
            raise EmpathyError(
                f"{path}, line {min(len(rows), len(files[0])) + 1}: "
                f"{counted(len(rows), 'reference')}, but {paths[0]} has {len(files[0]):,}"
            )
    merged = [
        replace(group[0], references=tuple(text for row in group for text in row.references))
        for group in zip(*files, strict=True)
    ]
    return of_rows(merged, paths[0])


def of_collection(references: Any, named: Columns) -> Benchmark:
    """From a list, dict, DataFrame or Series, with a text or a list of texts for each example."""
    records = collection_records(references, _wanted_columns(named), "references")
    for place, fields in records:
        if fields.keys() == {"references"} and not listed_texts(fields["references"]):
            raise EmpathyError(f"references, {place}: expected a text or a list of texts")
    return _of_records(Path("references"), records, named)


def _wanted_columns(named: Columns) -> Sequence[str]:
    return [column_name(name) for name in named.references] or REFERENCE_COLUMNS


def _of_file(path: Path, named: Columns) -> Benchmark:
    if not named.references and _holds_conversations(path):
        return of_task(registry.FILE_TASK, "test", DataLocation.of(), {"file": path})
    if is_result_file(path) or (records := read_records(path, _wanted_columns(named))) is None:
        return of_rows(_unnamed_rows(path, named), path)
    return _of_records(path, records, named)


def _holds_conversations(path: Path) -> bool:
    """Whether the file has whole conversations, which a task of their own reads."""
    if is_json(path):
        names = set(map(column_name, first_object(path)))
    else:
        start = "".join(head(path)[:1])
        if "\tlabels:" in start:
            return True
        names = set(re.findall(r"\w+", start)) - _CONVERSATION_KEYS
    return bool(names & _CONVERSATION_KEYS) or {"utterance_idx", "utterance"} <= names


def _one_a_line(path: Path, named: Columns) -> list[Row]:
    """The rows of one of several files, which can only be joined by their order."""
    if not _holds_conversations(path):
        records = None if is_result_file(path) else read_records(path, _wanted_columns(named))
        if records is None:
            return _unnamed_rows(path, named)
        rows = reference_rows(path, records, named)[0]
        if not any(row.conv_id for row in rows) and _id_column(columns_of(rows)) is None:
            return rows
    raise EmpathyError(f"{path}: of several --references files, each holds one a line")


def _unnamed_rows(path: Path, named: Columns) -> list[Row]:
    """Of a result file, or of plain lines."""
    if column := next(iter(named.references), named.reference_id):
        raise EmpathyError(f"{path}: no header names a column {column}")
    if is_result_file(path):
        return next(iter(read_result_file(path).values()))
    lines = plain_rows(path)
    check_no_table(path, [line.reply for line in lines], "reference")
    return [Row(line.place, references=tuple(listed_texts(line.reply) or ())) for line in lines]


def _of_records(path: Path, records: Sequence[Record], named: Columns) -> Benchmark:
    rows, columns = reference_rows(path, records, named)
    id_column = None
    if named.reference_id and rows:
        id_column = named_column(path, records, named.reference_id)
    benchmark = of_rows(rows, path, id_column)
    if all(len(fields) == 1 for _, fields in records):
        return benchmark
    note = f"The references were read from {', '.join(map(shown, columns))}."
    return replace(benchmark, notes=[note])


def of_rows(rows: Sequence[Row], path: Path, id_column: str | None = None) -> Benchmark:
    """Rows that bring their own references."""
    rows = list(rows)
    while rows and rows[-1] == Row(rows[-1].place) and not any(rows[-1].cells.values()):
        rows.pop()  # Blank lines at the end.
    if not rows:
        raise EmpathyError(f"{path}: holds no references")
    columns = columns_of(rows)
    id_column = _id_column(columns) if id_column is None else id_column
    ids = columns.get(id_column, [""] * len(rows)) if id_column is not None else [""] * len(rows)
    conv_ids = _conversation_ids(rows, columns, ids)
    examples: dict[str, LoggedReply] = {}
    seen: dict[str, int] = {}
    for row, row_id, conv_id in zip(rows, ids, conv_ids, strict=True):
        if not row.references:
            raise EmpathyError(f"{path}, {row.place}: no reference")
        seen[conv_id] = seen.get(conv_id, 0) + 1
        turn = seen[conv_id] if row.turn is None else row.turn
        name = row_id or f"{conv_id}#{turn}"
        if name in examples:
            raise EmpathyError(f"{path}, {row.place}: the id {name!r} is used twice")
        examples[name] = LoggedReply(conv_id, turn, row.context, None, row.references, row.emotion)
    content = [[e.conv_id, e.turn, *map(one_line, e.references)] for e in examples.values()]
    fields = {"task": "references", "corpus_hash": fingerprint(content)}
    benchmark = Benchmark(list(examples.values()), list(examples), fields, str(path), columns)
    read = ["emotion", *_CONVERSATION_ID_COLUMNS, *([] if id_column is None else [id_column])]
    return replace(benchmark, id_column=id_column, read_columns=read)


def _id_column(columns: Mapping[str, Sequence[str]]) -> str | None:
    """`id`, or else a column of such a name that tells the rows apart and is no mere count."""
    if "id" in columns:
        return "id"
    for name in sorted(filter(names_an_example, columns), key=lambda name: name in INDEX_COLUMNS):
        cells = list(columns[name])
        is_count = name in INDEX_COLUMNS and cells == list(map(str, range(len(cells))))
        if all(cells) and len(set(cells)) == len(cells) and not is_count:
            return name
    return None


def _conversation_ids(
    rows: Sequence[Row], columns: Mapping[str, Sequence[str]], ids: Sequence[str]
) -> list[str]:
    """Conversations are what intervals resample, so their names must not follow the rows' order."""
    recurring = (
        columns[name]
        for name in _CONVERSATION_ID_COLUMNS
        if name in columns and len(set(columns[name])) < len(rows)
    )
    stated = next(recurring, [""] * len(rows))
    # By length first, so that 10 follows 9 and rows in the order of their ids keep their lines.
    in_id_order = sorted(range(len(rows)), key=lambda place: (len(ids[place]), ids[place]))
    lines = {place: line for line, place in enumerate(in_id_order, start=1)}
    conv_ids = []
    for place, row in enumerate(rows):
        # Turns that open alike are one conversation, as far as anyone can tell.
        opening = fingerprint(row.context[0]) if row.context else ""
        conv_ids.append(row.conv_id or stated[place] or opening or row.id or f"line:{lines[place]}")
    return conv_ids


def write_contexts(benchmark: Benchmark, target: Path) -> None:
    """All that a listener may see: no reference, emotion or situation."""
    if target.suffix.lower() != plain_suffix(target) or target.suffix.lower() == ".csv":
        raise EmpathyError(f"{target}: contexts are written as plain JSON lines; name it .jsonl")
    if not any(example.context for example in benchmark.examples):
        raise EmpathyError(f"{benchmark.title}: has no contexts to export")
    rows: list[dict[str, Any]] = [
        {"id": name, "conv_id": e.conv_id, "turn": e.turn, "context": [*map(one_line, e.context)]}
        for name, e in zip(benchmark.ids, benchmark.examples, strict=True)
    ]
    for row, example in zip(rows, benchmark.examples, strict=True):
        if example.speakers:
            row["roles"] = list(example.speakers)
    for row, sample in zip(rows, benchmark.samples, strict=False):
        if sample.prompt.choices:
            row["options"] = list(sample.prompt.choices)
    write_json_lines(target, rows)
