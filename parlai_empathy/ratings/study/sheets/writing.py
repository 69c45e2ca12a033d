"""Write a blind, shuffled workbook for each rater."""

import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.dimensions import RowDimension

from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import atomic_path
from parlai_empathy.ratings.files.spellings import spelling_key
from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.rubric import LIKERT, Question
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.sheets import layout
from parlai_empathy.ratings.study.store import Study, check_study_outputs

#: It is a file's name too, and a spreadsheet must not take it for a number or a formula.
_RATER_NAME = re.compile(r"[^\W\d_]([\w .-]{0,48}\w)?")
#: Excel's limits: the characters in a cell, and the lines that fit its tallest row.
_MAX_CELL_LENGTH, _MAX_ROW_LINES = 32_767, 27
#: In place of the default consent text, which tells of a web page.
_WARNING = (
    "You will read personal stories, and some are upsetting. You can stop at any time. Your "
    "answers may be published, without your name."
)
_LINE_POINTS = 15
_WIDTHS = {layout.NUMBER: 6, "context": 62, layout.RATER: 10, layout.KEY: 17}
_REPLY_WIDTH, _CONVERSATION_WIDTH, _ANSWER_WIDTH = 42, 90, 20
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_RULE = Side("thin", color="BBBBBB")
_RULED = Border(left=_RULE, bottom=_RULE)
_ANSWER_FILL = PatternFill("solid", fgColor="FFF8DC")


def export_sheets(
    study: Study, folder: Path, raters: Sequence[str], divide: bool = False
) -> list[str]:
    """Write RATER.xlsx for each rater, and give the lines that tell of it.

    Everyone gets all the work, unless `divide`.
    """
    layout.check_suits_sheets(study)
    _check_names(raters)
    design, paths = study.design, [folder / f"{rater}.xlsx" for rater in raters]
    check_study_outputs(study.folder, paths)
    if taken := next((path for path in paths if os.path.exists(path)), None):
        raise EmpathyError(f"{taken}: exists, and may hold ratings; choose another --out")
    wanted = design.settings.raters_per_item
    shares = _shares(design, len(raters), wanted if divide else len(raters))
    texts = {task: _fitting_texts(study, task) for task in range(len(design.tasks))}
    lines = []
    for rater, path, tasks in zip(raters, paths, shares, strict=True):
        workbook = Workbook()
        _add_instructions(workbook, design, rater)
        rows = [(layout.row_key(study, t), texts[t]) for t in _shuffled(design, rater, tasks)]
        _add_ratings(workbook, design, rater, rows)
        with atomic_path(path) as scratch:
            workbook.save(scratch)
        lines.append(f"{path}: {counted(len(rows), 'row')} to rate")
    if len(raters) < wanted:
        lines.append(f"warning: the study wants {wanted} raters an item, and has {len(raters)}")
    if tall := sum(map(_is_too_tall, texts.values())):
        lines.append(
            f"warning: {counted(tall, 'row is', 'rows are')} taller than Excel shows; raters must "
            "widen the column, or open the cell, to read all of it"
        )
    return lines


def _check_names(raters: Sequence[str]) -> None:
    seen: set[str] = set()
    for rater in raters:
        if not _RATER_NAME.fullmatch(rater):
            raise EmpathyError(
                f"--raters {rater!r}: a name starts with a letter, and has at most 50 letters, "
                "digits, spaces, dots and dashes; put spaces between names"
            )
        if spelling_key(rater) in seen:
            raise EmpathyError(f"--raters: {rater} is named twice")
        seen.add(spelling_key(rater))


def _shares(design: Design, raters: int, raters_per_item: int) -> list[list[int]]:
    """Deal out whole items, so that no rater's leniency falls on one system more than another."""
    items = sorted({task.item for task in design.tasks})
    draw, loads, team_of = design.random("sheet teams"), [0] * raters, {}
    for item in items:
        # Ties fall at random, so that each rater shares items with each other one.
        by_load = sorted(range(raters), key=lambda rater: (loads[rater], draw.random()))
        team = team_of[item] = by_load[:raters_per_item]
        for rater in team:
            loads[rater] += 1
    if not all(loads):
        raise EmpathyError(
            f"--raters: {counted(len(items), 'item is', 'items are')} too few to divide among "
            f"{raters}"
        )
    tasks = list(enumerate(design.tasks))
    return [[n for n, task in tasks if rater in team_of[task.item]] for rater in range(raters)]


def _shuffled(design: Design, rater: str, tasks: Sequence[int]) -> list[int]:
    """Order the items at random, and each item's replies. A context is then read only once."""
    draw = design.random("sheet", design.id, rater)
    places = {item: draw.random() for item in range(len(design.items))}
    return sorted(tasks, key=lambda task: (places[design.tasks[task].item], draw.random()))


def _fitting_texts(study: Study, task: int) -> dict[str, str]:
    texts = layout.shown_texts(study.design, task)
    if max(map(len, texts.values())) > _MAX_CELL_LENGTH:
        item = study.design.items[study.design.tasks[task].item].id
        raise EmpathyError(
            f"{study.folder}: the item {item} is longer than the {_MAX_CELL_LENGTH:,} characters "
            "of a cell; use serve"
        )
    return texts


def _width(heading: str) -> int:
    is_whole = heading.startswith("conversation")
    return _WIDTHS.get(heading, _CONVERSATION_WIDTH if is_whole else _REPLY_WIDTH)


def _is_too_tall(texts: Mapping[str, str]) -> bool:
    return any(_lines(text, _width(heading)) > _MAX_ROW_LINES for heading, text in texts.items())


def _lines(text: str, width: float) -> int:
    return sum(len(textwrap.wrap(line, int(width))) or 1 for line in text.split("\n"))


class _FittedRow(RowDimension):
    """A height to open with. A fixed one would cut off the text that a sort moves into the row."""

    customHeight = False


def _fit_rows(sheet: Any) -> None:
    for number, row in enumerate(sheet.iter_rows(), start=1):
        widths = (sheet.column_dimensions[cell.column_letter].width for cell in row)
        lines = max(_lines(str(cell.value or ""), w) for cell, w in zip(row, widths, strict=True))
        height = _LINE_POINTS * min(lines + 0.5, _MAX_ROW_LINES)
        sheet.row_dimensions[number] = _FittedRow(sheet, index=number, ht=height)


def _put(sheet: Any, row: int, column: int, value: str | int | None, bold: bool = False) -> Any:
    cell = sheet.cell(row, column)
    cell.alignment, cell.font = _WRAPPED, Font("Calibri", 11, bold=bold)
    if isinstance(value, str):
        cell.value = "\n".join(map(_printable, value.split("\n")))
        # openpyxl takes =1+1 for a formula and #N/A for an error; so would a spreadsheet, once
        # the cell is edited, unless it is marked as quoted.
        cell.data_type, cell.quotePrefix = "s", True
    else:
        cell.value = value
    return cell


def _printable(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" "))] + plain_line(line)


def _choices(design: Design) -> list[str]:
    return [layout.SIDE_WORDS.get(choice, choice) for choice in design.choices]


def _asked(design: Design, question: Question) -> str:
    low, high = design.rubric.scale
    ends = f"{low} = {question.low}, {high} = {question.high}"
    answers = "A, same or B" if design.is_comparison else ends
    return plain_line(f"{question.name}: {question.text} ({answers})")


def _add_instructions(workbook: Workbook, design: Design, rater: str) -> None:
    sheet: Any = workbook.active
    sheet.title, sheet.column_dimensions["A"].width = "Instructions", 110
    paragraphs = [
        f"Rating sheet for {rater}",
        design.rubric.instructions,
        "The rows are on the sheet Ratings. Fill in its yellow cells, on your own:",
        *(_asked(design, question) for question in design.rubric.questions),
        "You may sort and filter whole rows. Leave the other cells as they are.",
        _WARNING if design.rubric.consent == LIKERT.consent else design.rubric.consent,
    ]
    for number, text in enumerate(paragraphs):
        _put(sheet, 2 * number + 1, 1, text, bold=number == 0)
    _fit_rows(sheet)


def _add_ratings(
    workbook: Workbook, design: Design, rater: str, rows: Sequence[tuple[str, Mapping[str, str]]]
) -> None:
    """The answers stand between the texts and the key: a sort that leaves either behind shows."""
    # Converters take the first sheet, and people see the active one first.
    sheet: Any = workbook.create_sheet("Ratings", 0)
    workbook.active = 1
    shown = list(dict.fromkeys(heading for _, texts in rows for heading in texts))
    asked = [_asked(design, question) for question in design.rubric.questions]
    headings = [layout.NUMBER, *shown, *asked, layout.RATER, layout.KEY]
    for column, heading in enumerate(headings, start=1):
        _put(sheet, 1, column, heading, bold=True)
        width = _ANSWER_WIDTH if heading in asked else _width(heading)
        sheet.column_dimensions[get_column_letter(column)].width = width
    for number, (key, texts) in enumerate(rows, start=1):
        values: dict[str, Any] = {
            layout.NUMBER: number,
            **texts,
            layout.RATER: rater,
            layout.KEY: key,
        }
        for column, heading in enumerate(headings, start=1):
            cell = _put(sheet, number + 1, column, values.get(heading))
            cell.border = _RULED
            if heading in asked:
                cell.fill = _ANSWER_FILL
    first, last = (get_column_letter(headings.index(asked[end]) + 1) for end in (0, -1))
    sheet.add_data_validation(_checked_cells(design, f"{first}2:{last}{len(rows) + 1}"))
    _fit_rows(sheet)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def _checked_cells(design: Design, cells: str) -> DataValidation:
    choices = _choices(design)
    return DataValidation(
        type="list",
        formula1=f'"{",".join(choices)}"',
        allow_blank=True,
        showErrorMessage=True,
        error=f"Enter one of: {', '.join(choices)}",
        sqref=cells,
    )
