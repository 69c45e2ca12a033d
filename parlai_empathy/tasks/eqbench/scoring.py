"""Score answers to EQ-Bench that a system gave elsewhere."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.corpora.files.cells import as_whole_number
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
from parlai_empathy.tasks.eqbench import published
from parlai_empathy.tasks.eqbench.parser import has_two_passes
from parlai_empathy.tasks.eqbench.task import EQBench


class RatingScheme(Scheme):
    refused = (
        *("breakdown", "by_order", "first"),
        *("context_column", "reference_column", "reference_id_column"),
    )
    inputs_name = "questions"

    def __init__(self, request: Request) -> None:
        if request.references is not None or request.strip_markers:
            flag = "--strip-markers" if request.strip_markers else "--references"
            raise EmpathyError(f"{flag} is not for -t {EQBench.name}")
        super().__init__(request)

    def read(self) -> Source:
        path = self.request.path
        if path and sources.run_behind(path):
            return super().read()
        task = self._task()
        samples = {sample.turn: sample for sample in task.outside_samples()}
        replies: dict[int, str] = {}
        for place, row_id, cell in self._rows(path):
            number = as_whole_number(str(row_id))
            if number is None or number not in samples:
                raise EmpathyError(
                    f"{place}: no item has the id {str(row_id)[:40]!r}; "
                    f"they go from {min(samples)} to {max(samples)}"
                )
            if number in replies:
                raise EmpathyError(f"{place}: a second answer to item {number}")
            try:
                replies[number] = reply_text(cell)
            except ValueError as error:
                raise EmpathyError(f'{place}: the reply is {error}; an empty one is ""') from None
        if 2 * sum(map(has_two_passes, replies.values())) > len(replies):
            task = self._task(revise=True)  # Such replies show which prompt they answer.
            samples = {sample.turn: sample for sample in task.outside_samples()}
        answered = [sample for number, sample in samples.items() if number in replies]
        examples = [replace(LoggedReply.unanswered(s), reply=replies[s.turn]) for s in answered]
        model = {"replies_hash": fingerprint([example.reply for example in examples])}
        if path:
            model = {"file": path.name, "file_hash": file_sha256(path)[:16]}
        return Source(
            path.stem if path else "replies",
            examples,
            task.signature(()),
            model,
            files=[path] if path else [],
            task=task,
            samples=answered,
        )

    def _task(self, **implied: Any) -> EQBench:
        """Make the task with the user's settings, or else with those that the answers imply."""
        request = self.request
        given = {k: v for k, v in request.settings.items() if k in EQBench.Settings.names()}
        return EQBench(request.split or "test", **implied | given, given_location=request.location)

    def _rows(self, path: Path | None) -> Iterator[tuple[str, Any, Any]]:
        """Give each row's place, id and reply. A reply that spells JSON stays as it is."""
        if path and published.RESULTS in (content := records.first_object(path)):
            for key, reply in published.replies_in(content, path).items():
                yield f"{path}, item {key[:20]}", key, reply
            return
        named, name = self.request.columns, path or Path("replies")
        wanted = [column_name(named.reply)] if named.reply else columns.KNOWN_REPLY_COLUMNS
        if path:
            rows = records.read_records(path, wanted)
        else:
            rows = records.collection_records(self.request.replies, wanted, "replies")
        usual = ("custom_id", "id", records.KEY_COLUMN)
        id_column = named.id or next((c for c in usual if rows and c in rows[0][1]), None)
        if not rows or not id_column:
            raise EmpathyError(f"{name}: expected rows with an id and a reply; see --id-column")
        id_column = columns.named_column(name, rows, id_column)
        column = columns.named_column(name, rows, named.reply or columns.reply_column(name, rows))
        for place, fields in rows:
            yield f"{name}, {place}", fields.get(id_column, ""), fields.get(column)

    def export(self, target: Path) -> int:
        if target.suffix.lower() != ".jsonl":
            raise EmpathyError(f"{target}: questions are written as JSON lines; name it .jsonl")
        samples = self._task().outside_samples()
        rows = [{"id": str(s.turn), "prompt": s.prompt.turns[0].text} for s in samples]
        write_text(target, "".join(json.dumps(row) + "\n" for row in rows))
        return len(rows)

    def notes(self, answers: AnswerSet, source: Source) -> list[str]:
        notes = EQBench.caveats(answers.signature)
        if missing := answers.signature["split_examples"] - len(answers.examples):
            notes.append(f"Items with no answer are in no figure. There are {missing:,}.")
        return notes
