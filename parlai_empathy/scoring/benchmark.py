"""The examples that replies answer: a corpus's split, or the user's references."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora import catalog, user_files
from parlai_empathy.corpora.conversation import Conversation, corpus_hash, one_line
from parlai_empathy.corpora.location import DataLocation
from parlai_empathy.corpora.textfiles import plain_suffix
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint, write_text
from parlai_empathy.runs import LoggedReply
from parlai_empathy.scoring import rows as row_files
from parlai_empathy.scoring.result_files import is_result_file, read_result_file
from parlai_empathy.scoring.rows import Row

DEFAULT_TASK = "empathetic_dialogues"

#: As in the teachers: DailyDialog has no listener, so both sides' turns are answered.
_BOTH_SIDES = ("empathy_dailydialog",)
_CONVERSATION_MARKS = ("utterance_idx", '"messages"', '"conversations"', '"dialog"', "\tlabels:")


@dataclass(frozen=True)
class Benchmark:
    #: In test order, with no replies yet.
    examples: Sequence[LoggedReply]
    ids: Sequence[str]
    #: The fields of a signature that name the data.
    fields: Mapping[str, Any]
    #: For messages.
    title: str


def corpus_name(task: Any) -> str | None:
    return next((name for name, corpus in catalog.CORPORA.items() if corpus.task == task), None)


def of_task(task: str, split: str, location: DataLocation) -> Benchmark:
    if (name := corpus_name(task)) is None:
        tasks = ", ".join(corpus.task for corpus in catalog.CORPORA.values())
        raise EmpathyError(f"unknown task {task!r}; choose from {tasks}, or give --references")
    return _of_conversations(catalog.load(name, split, location), task, split)


def _of_conversations(conversations: Iterable[Conversation], task: str, split: str) -> Benchmark:
    both_sides = task in _BOTH_SIDES
    examples = [
        LoggedReply(e.conv_id, e.turn, e.context, None, (e.reply,), e.emotion)
        for c in conversations
        for e in map(c.example, sorted(c.listener_turns + (c.speaker_turns if both_sides else ())))
    ]
    fields = {
        "task": task,
        "corpus_hash": corpus_hash(conversations),
        "split": split,
        "roles": "both" if both_sides else "listener",
    }
    return Benchmark(
        examples, [f"{e.conv_id}#{e.turn}" for e in examples], fields, f"{task} {split}"
    )


def of_references(paths: Sequence[Path]) -> Benchmark:
    """One file of any kind, or several plain files, each with one more reference a line."""
    files = [_reference_rows(path) for path in paths]
    first = files[0]
    if len(paths) == 1 and first is None:
        return _of_conversations(user_files.read(paths[0]), "empathy_file", paths[0].name)
    for path, rows in zip(paths, files, strict=True):
        if len(paths) > 1 and (rows is None or any(row.id or row.conv_id for row in rows)):
            raise EmpathyError(f"{path}: of several --references files, each holds one a line")
    lists = [rows or [] for rows in files]
    for path, rows in zip(paths, lists, strict=True):
        if len(rows) != len(lists[0]):
            raise EmpathyError(
                f"{path}, line {min(len(rows), len(lists[0])) + 1}: {len(rows):,} references, "
                f"but {paths[0]} has {len(lists[0]):,}"
            )
    merged = [
        replace(group[0], references=tuple(text for row in group for text in row.references))
        for group in zip(*lists, strict=True)
    ]
    return of_rows(merged, paths[0])


def _reference_rows(path: Path) -> list[Row] | None:
    """None for whole conversations, as `empathy_file` reads."""
    if is_result_file(path):
        return next(iter(read_result_file(path).values()))
    start = "".join(row_files.head(path)[:1])
    if any(mark in start for mark in _CONVERSATION_MARKS) and (
        "utterance_idx" not in start or "utterance" in start.replace("utterance_idx", "")
    ):
        return None
    records = row_files.read_records(path, row_files.REFERENCE_COLUMNS)
    if records is not None:
        return [row_files.make_row(path, place, fields) for place, fields in records]
    return [
        Row(row.place, references=(row.reply,) if row.reply.strip() else ())
        for row in row_files.plain_rows(path)
    ]


def of_rows(rows: Sequence[Row], path: Path) -> Benchmark:
    """Rows that bring their own references."""
    rows = list(rows)
    while rows and rows[-1] == Row(rows[-1].place):
        rows.pop()  # Blank lines at the end.
    if not rows:
        raise EmpathyError(f"{path}: holds no references")
    examples: dict[str, LoggedReply] = {}
    seen: dict[str, int] = {}
    for number, row in enumerate(rows, start=1):
        if not row.references:
            raise EmpathyError(f"{path}, {row.place}: no reference")
        # Turns that open alike are one conversation, as far as anyone can tell.
        opening = fingerprint(row.context[0]) if row.context else ""
        conv_id = row.conv_id or opening or row.id or f"line:{number}"
        seen[conv_id] = seen.get(conv_id, 0) + 1
        turn = seen[conv_id] if row.turn is None else row.turn
        name = row.id or f"{conv_id}#{turn}"
        if name in examples:
            raise EmpathyError(f"{path}, {row.place}: the id {name!r} is used twice")
        examples[name] = LoggedReply(conv_id, turn, row.context, None, row.references, row.emotion)
    content = [[e.conv_id, e.turn, *map(one_line, e.references)] for e in examples.values()]
    fields = {"task": "references", "corpus_hash": fingerprint(content)}
    return Benchmark(list(examples.values()), list(examples), fields, str(path))


def write_contexts(benchmark: Benchmark, target: Path) -> None:
    """All that a listener may see: no reference, emotion or situation."""
    if target.suffix.lower() != plain_suffix(target) or target.suffix.lower() == ".csv":
        raise EmpathyError(f"{target}: contexts are written as plain JSON lines; name it .jsonl")
    if not any(example.context for example in benchmark.examples):
        raise EmpathyError(f"{benchmark.title}: has no contexts to export")
    records = (
        {"id": name, "conv_id": e.conv_id, "turn": e.turn, "context": [*map(one_line, e.context)]}
        for name, e in zip(benchmark.ids, benchmark.examples, strict=True)
    )
    write_text(target, "".join(json.dumps(record) + "\n" for record in records))
