"""Score answers to EQ-Bench that a system gave elsewhere."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_fingerprint, fingerprint
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.questions import QuestionScheme
from parlai_empathy.scoring.reading import kinds, records
from parlai_empathy.scoring.reading.cell_texts import reply_text
from parlai_empathy.scoring.sources import Source
from parlai_empathy.tasks.eqbench import published
from parlai_empathy.tasks.eqbench.parser import has_two_passes
from parlai_empathy.tasks.eqbench.task import EQBench


class RatingScheme(QuestionScheme):
    test_type = EQBench
    id_columns = ("custom_id", "id", records.KEY_COLUMN)

    def read(self) -> Source:
        path = self.request.path
        if path and kinds.run_behind(path):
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
            model = {"file": path.name, "file_hash": file_fingerprint(path)}
        return Source(
            path.stem if path else "replies",
            examples,
            task.signature(()),
            model,
            files=[path] if path else [],
            task=task,
            samples=answered,
        )

    def _rows(self, path: Path | None) -> Iterator[tuple[str, Any, Any]]:
        """Give each row's place, id and reply. A reply that spells JSON stays as it is."""
        if path and published.RESULTS in (content := records.first_object(path)):
            for key, reply in published.replies_in(content, path).items():
                yield f"{path}, item {key[:20]}", key, reply
            return
        for place, row_id, _, cell in self._cells(path):
            yield place, row_id, cell

    def questions(self) -> dict[str, str]:
        return {str(s.turn): s.prompt.turns[0].text for s in self._task().outside_samples()}

    def notes(self, answers: AnswerSet, source: Source) -> list[str]:
        notes = EQBench.caveats(answers.signature)
        if missing := answers.signature["split_examples"] - len(answers.examples):
            notes.append(f"Items with no answer are in no figure. There are {missing:,}.")
        return notes
