"""Score answers to EmoBench that a system gave elsewhere."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.core.samples import Sample
from parlai_empathy.corpora.files.cells import identifier
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_fingerprint, fingerprint
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.questions import QuestionScheme
from parlai_empathy.scoring.reading import kinds, records
from parlai_empathy.scoring.reading.cell_texts import reply_text
from parlai_empathy.scoring.request import Request
from parlai_empathy.scoring.sources import Source
from parlai_empathy.tasks.emobench import published
from parlai_empathy.tasks.emobench.corpus import TOPICS
from parlai_empathy.tasks.emobench.prompts import order_and_index
from parlai_empathy.tasks.emobench.task import EmoBench

#: As in ea-en-17-2 and eu-zh-17-2-cause: the part, language, item, order and question.
_ID = re.compile(r"(?P<part>e[au])-(?P<language>en|zh)-.+-(?P<order>[1-9]\d?)(?:-emotion|-cause)?")


class ChoiceScheme(QuestionScheme):
    test_type = EmoBench
    id_columns = ("custom_id", "id", "qid", records.KEY_COLUMN, records.FRAME_INDEX)

    def __init__(self, request: Request) -> None:
        if request.language:  # Elsewhere the flag picks a tokeniser; here it picks the items.
            settings = {**request.settings, "language": request.language}
            request = replace(request, language=None, settings=settings)
        super().__init__(request)

    def read(self) -> Source:
        path = self.request.path
        if path and kinds.run_behind(path):
            return super().read()
        if path and (part := published.part_of(records.head(path))):
            return self._of_published(path, part)
        return self._of_table(path)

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
        for place, row_id, column, cell in self._cells(path):
            try:
                reply = reply_text(cell)
            except ValueError as error:
                raise EmpathyError(
                    f'{place}: "{column}" is {error}; an empty reply is ""'
                ) from None
            yield place, identifier(row_id, place), reply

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

    def questions(self) -> dict[str, str]:
        task = self._task()
        return {_id_of(task, s): s.prompt.turns[0].text for s in task.outside_samples()}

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
    hashes = ",".join(file_fingerprint(path) for path in paths)
    return {"file": paths[0].name, "file_hash": hashes}
