"""Score answers to EmoBench that a system gave elsewhere."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.core.samples import Sample
from parlai_empathy.corpora.files.cells import identifier
from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256, fingerprint, write_text
from parlai_empathy.scoring import sources
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.reading import columns, records
from parlai_empathy.scoring.reading.cell_texts import reply_text
from parlai_empathy.scoring.request import Request
from parlai_empathy.scoring.scheme import Scheme
from parlai_empathy.scoring.sources import Source
from parlai_empathy.tasks.emobench import published
from parlai_empathy.tasks.emobench.corpus import TOPICS
from parlai_empathy.tasks.emobench.prompts import order_and_index
from parlai_empathy.tasks.emobench.task import EmoBench

#: As in ea-en-17-2 and eu-zh-17-2-cause: the part, language, item, order and question.
_ID = re.compile(r"(?P<part>e[au])-(?P<language>en|zh)-.+-(?P<order>[1-9]\d?)(?:-emotion|-cause)?")


class ChoiceScheme(Scheme):
    refused = (
        *("breakdown", "by_order", "first"),
        *("context_column", "reference_column", "reference_id_column"),
    )
    inputs_name = "questions"

    def __init__(self, request: Request) -> None:
        if request.references is not None or request.strip_markers:
            flag = "--strip-markers" if request.strip_markers else "--references"
            raise EmpathyError(f"{flag} is not for -t {EmoBench.name}")
        if request.language:  # Elsewhere the flag picks a tokeniser; here it picks the items.
            settings = {**request.settings, "language": request.language}
            request = replace(request, language=None, settings=settings)
        super().__init__(request)

    def read(self) -> Source:
        path = self.request.path
        if path and sources.run_behind(path):
            return super().read()
        if path and (part := published.part_of(records.head(path))):
            return self._of_published(path, part)
        return self._of_table(path)

    def _task(self, **implied: Any) -> EmoBench:
        """Make the task with the user's settings, or else with those that the answers imply."""
        request = self.request
        given = {k: v for k, v in request.settings.items() if k in EmoBench.Settings.names()}
        return EmoBench(request.split or "test", **implied | given, given_location=request.location)

    def _of_table(self, path: Path | None) -> Source:
        rows = list(self._rows(path))
        named = [match for _, row_id, _ in rows if (match := _ID.fullmatch(row_id))]
        implied = {name: match[name] for match in named[:1] for name in ("part", "language")}
        task = self._task(**implied, orders=max((int(m["order"]) for m in named), default=1))
        samples = {_id_of(task, sample): sample for sample in task.outside_samples()}
        replies: dict[str, str] = {}
        for place, row_id, reply in rows:
            # An item's own number stands for its one question, in the file's order.
            full_id = row_id if row_id in samples else f"ea-{task.settings.language}-{row_id}-1"
            if full_id not in samples:
                raise EmpathyError(
                    f"{place}: no question has the id {row_id[:40]!r}; with these settings they "
                    f"go from {next(iter(samples))} to {next(reversed(samples))}, as "
                    "--export-contexts writes them"
                )
            if full_id in replies:
                raise EmpathyError(f"{place}: a second answer to {full_id}")
            replies[full_id] = reply
        answered = {name: sample for name, sample in samples.items() if name in replies}
        examples = [
            replace(LoggedReply.unanswered(sample), reply=replies[name])
            for name, sample in answered.items()
        ]
        model = _signed([path]) if path else {"replies_hash": fingerprint(replies)}
        return Source(
            path.name.split(".")[0] if path else "replies",
            examples,
            task.signature(()),
            model,
            files=[path] if path else [],
            task=task,
            samples=list(answered.values()),
        )

    def _rows(self, path: Path | None) -> Iterator[tuple[str, str, str]]:
        """Give each row's place, id and reply. A reply that spells JSON stays as it is."""
        named, name = self.request.columns, path or Path("replies")
        wanted = [column_name(named.reply)] if named.reply else columns.KNOWN_REPLY_COLUMNS
        if path:
            rows = records.read_records(path, wanted)
        else:
            rows = records.collection_records(self.request.replies, wanted, "replies")
        usual = ("custom_id", "id", "qid", records.KEY_COLUMN, records.FRAME_INDEX)
        id_column = named.id or next((c for c in usual if rows and c in rows[0][1]), None)
        if not rows or not id_column:
            raise EmpathyError(f"{name}: expected rows with an id and a reply; see --id-column")
        id_column = columns.named_column(name, rows, id_column)
        column = named.reply or columns.reply_column(name, rows)
        column = columns.named_column(name, rows, column)
        for row_place, fields in rows:
            place = f"{name}, {row_place}"
            try:
                reply = reply_text(fields.get(column))
            except ValueError as error:
                raise EmpathyError(
                    f'{place}: "{column}" is {error}; an empty reply is ""'
                ) from None
            yield place, identifier(fields.get(id_column), place), reply

    def _of_published(self, path: Path, part: str) -> Source:
        task = self._task(part=part)
        if task.settings.part != part:
            raise EmpathyError(f"{path}: answers --part {part}, not {task.settings.part}")
        paths = published.files_of_orders(path, task.settings.orders)
        answers = published.read_answers(paths, part)
        content = [[r.sample.id, r.sample.prompt.messages, r.references] for r in answers]
        fields = {
            "task": task.name,
            "corpus_hash": f"{part}-2024-{fingerprint(content)}",
            "split": "test",
            "part": part,
            "language": task.settings.language,
            "orders": len(paths),
            "items": len({record.sample.cluster for record in answers}),
            "split_examples": len(answers),
            **task.metric_types({})[0]().signature(),
        }
        note = (
            f"Read in the authors' format of 2024, against the files' own labels and by the vote "
            f"of five replies. Orders: {', '.join(file.name for file in paths)}."
        )
        examples = list(map(LoggedReply.of, answers))
        return Source(path.stem, examples, fields, _signed(paths), paths, notes=[note])

    def export(self, target: Path) -> int:
        if target.suffix.lower() != ".jsonl":
            raise EmpathyError(f"{target}: questions are written as JSON lines; name it .jsonl")
        task = self._task()
        rows = [
            {"id": _id_of(task, sample), "prompt": sample.prompt.turns[0].text}
            for sample in task.outside_samples()
        ]
        write_text(target, "".join(json.dumps(row) + "\n" for row in rows))
        return len(rows)

    def notes(self, answers: AnswerSet, source: Source) -> list[str]:
        notes = [*source.notes, *EmoBench.caveats(answers.signature)]
        if missing := answers.signature["split_examples"] - len(answers.examples):
            notes.append(f"Questions with no answer are in no figure. There are {missing:,}.")
        return notes


def _id_of(task: EmoBench, sample: Sample) -> str:
    settings = task.settings
    order, index = order_and_index(sample.turn, len(TOPICS[settings.part]))
    words = [settings.part, settings.language, sample.cluster, str(order)]
    return "-".join(filter(None, [*words, TOPICS[settings.part][index]]))


def _signed(paths: list[Path]) -> dict[str, str]:
    hashes = ",".join(file_sha256(path)[:16] for path in paths)
    return {"file": paths[0].name, "file_hash": hashes}
