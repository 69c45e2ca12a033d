"""Files for Mechanical Turk's requester website, and the results file that it gives back."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from parlai_empathy.corpora.tables import Row, column_name, read_table
from parlai_empathy.corpora.textfiles import MAX_LINE_CHARACTERS, read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_text
from parlai_empathy.study import hits
from parlai_empathy.study.imports import Submission
from parlai_empathy.study.spreadsheets import csv_text
from parlai_empathy.study.store import Study

_FIELDS = ("batch", "contexts", "items")
_COLUMNS = ("assignmentid", "workerid", "assignmentstatus", "worktimeinseconds", "input.batch")
_STATUSES = ("Submitted", "Approved", "Rejected")


def export_batch(study: Study, folder: Path) -> list[str]:
    hits.check_suits_mturk(study)
    design, rows = study.design, []
    for batch in range(len(design.batches)):
        hits.question_xml(design, batch, "https://www.mturk.com/")  # The same limit on size holds.
        rows.append([hits.batch_fields(design, batch)[name] for name in _FIELDS])
    template = hits.hit_page(design, {name: f"${{{name}}}" for name in _FIELDS}, submit_to=None)
    write_text(folder / "template.html", template + "\n")
    write_text(folder / "batch.csv", csv_text(_FIELDS, rows))
    return [
        f"{folder / 'template.html'}: paste it in as the project's layout",
        f"{folder / 'batch.csv'}: {len(rows):,} HITs; ask for "
        f"{design.settings.raters_per_item} assignments each",
    ]


def read_results(study: Study, path: Path, is_sandbox: bool) -> Iterator[Submission]:
    hits.check_suits_mturk(study)
    design, batches = study.design, hits.batch_numbers(study.design)
    rows = _rows(path)
    if not rows:
        raise EmpathyError(f"{path}: has a header but no rows")
    for row in rows:
        cells = {name: cell.strip() for name, cell in row.cells.items()}
        place = f"{path}, line {row.line}"
        if cells["assignmentid"].lower() == "assignmentid":
            continue  # Joined files repeat their header.
        if empty := [column for column in _COLUMNS if not cells[column]]:
            raise EmpathyError(f"{place}: no {empty[0]}")
        if (batch := batches.get(cells["input.batch"])) is None:
            raise EmpathyError(
                f"{place}: {cells['input.batch']!r} is not a batch of {study.folder}"
            )
        if (status := cells["assignmentstatus"].capitalize()) not in _STATUSES:
            raise EmpathyError(f"{place}: the status {status!r} is none of {', '.join(_STATUSES)}")
        answers = {
            # pandas writes 2.0 for 2 once a column has had a gap.
            name.removeprefix("answer."): cell.lower().removesuffix(".0")
            for name, cell in cells.items()
            if name.startswith("answer.")
        }
        if f"q1_{design.rubric.aspects[0]}" not in answers:
            raise EmpathyError(f"{place}: no answers to our template; was the layout changed?")
        if not re.fullmatch(r"\d{1,9}([.,]0{1,2})?", time := cells["worktimeinseconds"], re.ASCII):
            raise EmpathyError(f"{place}: WorkTimeInSeconds is {time!r}, not a whole number")
        seconds = float(time.replace(",", "."))
        work = hits.Work(
            cells["assignmentid"], cells["workerid"], batch, answers, seconds, status, is_sandbox
        )
        yield from hits.submissions(design, work)


def _rows(path: Path) -> list[Row]:
    """Amazon's own file leaves Approve and Reject off its rows, which `read_table` refuses."""
    lines = [line for _, line in read_lines(path)]
    if not (lines and lines[0].startswith('"') and lines[0].endswith('","Approve","Reject"')):
        return read_table(path, _COLUMNS)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader((line + "\n" for line in lines), strict=True)
    rows = []
    try:
        header = [column_name(heading) for heading in next(reader)][:-2]
        if missing := [column for column in _COLUMNS if column not in header]:
            raise EmpathyError(f"{path}, line 1: no column {missing[0]}")
        for fields in reader:
            if not any(field.strip() for field in fields):
                continue
            if not len(header) <= len(fields) <= len(header) + 2:
                raise csv.Error(f"{len(fields)} fields, but the header has {len(header)}")
            rows.append(Row(reader.line_num, dict(zip(header, fields, strict=False))))
    except csv.Error as error:
        raise EmpathyError(
            f"{path}, line {reader.line_num}: cut off or damaged ({error})"
        ) from error
    return rows
