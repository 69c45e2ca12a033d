"""What fixed tests share in scoring: a table of answers, each under its question's id."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from parlai_empathy.core.task import Task
from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_json_lines
from parlai_empathy.scoring.reading import columns, records
from parlai_empathy.scoring.request import Request
from parlai_empathy.scoring.scheme import Scheme


class QuestionScheme(Scheme):
    refused = (
        *("breakdown", "by_order", "first"),
        *("context_column", "reference_column", "reference_id_column"),
    )
    inputs_name = "questions"
    test_type: ClassVar[type[Task]]
    #: Where none is named, the first of these that a table has holds its ids.
    id_columns: ClassVar[Sequence[str]]

    def __init__(self, request: Request) -> None:
        if request.references is not None or request.strip_markers:
            flag = "--strip-markers" if request.strip_markers else "--references"
            raise EmpathyError(f"{flag} is not for -t {self.test_type.name}")
        super().__init__(request)

    def _task(self, **implied: Any) -> Any:
        """Make the task with the user's settings, or else with those that the answers imply."""
        request, test_type = self.request, self.test_type
        given = {k: v for k, v in request.settings.items() if k in test_type.Settings.names()}
        return test_type(
            request.split or "test", **implied | given, given_location=request.location
        )

    def _cells(self, path: Path | None) -> Iterator[tuple[str, Any, str, Any]]:
        """Give each row's place and id, and the name and the cell of the replies' column."""
        named, name = self.request.columns, path or Path("replies")
        wanted = [column_name(named.reply)] if named.reply else columns.KNOWN_REPLY_COLUMNS
        if path:
            rows = records.read_records(path, wanted)
        else:
            rows = records.collection_records(self.request.replies, wanted, "replies")
        id_column = named.id or next((c for c in self.id_columns if rows and c in rows[0][1]), None)
        if not rows or not id_column:
            raise EmpathyError(f"{name}: expected rows with an id and a reply; see --id-column")
        id_column = columns.named_column(name, rows, id_column)
        column = columns.named_column(name, rows, named.reply or columns.reply_column(name, rows))
        for place, fields in rows:
            yield f"{name}, {place}", fields.get(id_column, ""), column, fields.get(column)

    def questions(self) -> Mapping[str, str]:
        """Each question's text, by its id."""
        raise NotImplementedError

    def export(self, target: Path) -> int:
        if target.suffix.lower() != ".jsonl":
            raise EmpathyError(f"{target}: questions are written as JSON lines; name it .jsonl")
        rows = [{"id": name, "prompt": text} for name, text in self.questions().items()]
        write_json_lines(target, rows)
        return len(rows)
