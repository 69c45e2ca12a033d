"""Files for Mechanical Turk's requester website, and the results file that it gives back."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path

from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.spreadsheets import FORMULA_SIGNS, OTHER_SEPARATORS, csv_text
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import write_text
from parlai_empathy.ratings.study.crowds import hits
from parlai_empathy.ratings.study.crowds.imports import Submission
from parlai_empathy.ratings.study.crowds.task_answers import form_fields
from parlai_empathy.ratings.study.store import Study, check_study_outputs

_FIELDS = ("batch", "contexts", "items")
_COLUMNS = ("assignmentid", "workerid", "assignmentstatus", "worktimeinseconds", "input.batch")
_STATUSES = ("Submitted", "Approved", "Rejected")
_AFTER_SEPARATOR = re.compile(rf"""(?<=[{OTHER_SEPARATORS}])['"\s{FORMULA_SIGNS}]+""")
_SIGN_REFERENCES = {ord(sign): f"&#{ord(sign)};" for sign in "=+-@"}

_log = logging.getLogger(__name__)


def export_batch(study: Study, folder: Path) -> list[str]:
    hits.check_suits_mturk(study)
    check_study_outputs(study.folder, [folder / "template.html", folder / "batch.csv"])
    design, rows = study.design, []
    for batch in range(len(design.batches)):
        hits.question_xml(design, batch, "https://www.mturk.com/")  # The same limit on size holds.
        fields = hits.batch_fields(design, batch)
        rows.append([_without_formulas(fields[name]) for name in _FIELDS])
    template = hits.hit_page(design, {name: f"${{{name}}}" for name in _FIELDS}, submit_to=None)
    write_text(folder / "template.html", template + "\n")
    write_text(folder / "batch.csv", csv_text(_FIELDS, rows))
    return [
        f"{folder / 'template.html'}: paste it in as the project's layout",
        f"{folder / 'batch.csv'}: {counted(len(rows), 'HIT')}; ask for "
        f"{counted(design.settings.raters_per_item, 'assignment')} each",
    ]


def _without_formulas(page: str) -> str:
    """The same HTML, needing none of the apostrophes of `csv_text`, which workers would see."""
    return _AFTER_SEPARATOR.sub(lambda match: match[0].translate(_SIGN_REFERENCES), page)


def read_results(study: Study, path: Path, is_sandbox: bool) -> Iterator[Submission]:
    hits.check_suits_mturk(study)
    design, batches = study.design, hits.batch_numbers(study.design)
    # Amazon's own file names these two columns, and leaves them off its rows.
    rows = read_table(path, _COLUMNS, may_omit=("approve", "reject"))
    if not rows:
        raise EmpathyError(f"{path}: has a header but no rows")
    unread_times = []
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
        sent = {
            name.removeprefix("answer."): cell
            for name, cell in cells.items()
            if name.startswith("answer.")
        }
        answers = {name: _choice(cell) for name, cell in form_fields(sent, place).items()}
        if f"q1_{design.rubric.aspects[0]}" not in answers:
            raise EmpathyError(f"{place}: no answers to our template; was the layout changed?")
        if (seconds := as_whole_number(time := cells["worktimeinseconds"])) is None:
            raise EmpathyError(f"{place}: WorkTimeInSeconds is {time!r}, not a whole number")
        work = hits.Work(
            cells["assignmentid"],
            cells["workerid"],
            batch,
            answers,
            float(seconds),
            status,
            is_sandbox,
        )
        # Amazon writes a time as "Wed Sep 09 14:03:51 PDT 2026".
        submitted = parsedate_tz(written := cells.get("submittime", ""))
        if written and not submitted:
            unread_times.append(f"{place}: SubmitTime is {written!r}")
        for submission in hits.submissions(design, work):
            yield replace(submission, time=mktime_tz(submitted) if submitted else None)
    if unread_times:
        _log.warning(
            f"{unread_times[0]}, which is not as Amazon writes it. Of a worker's two views of one "
            "context, the one that was read first counts."
        )


def _choice(cell: str) -> str:
    """As the form sent it. A scale may start below zero."""
    sign = "-" if cell.startswith("-") else ""
    number = as_whole_number(cell.removeprefix("-"))
    return cell.lower() if number is None else f"{sign}{number}"
