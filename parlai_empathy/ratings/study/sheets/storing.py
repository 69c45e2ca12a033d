"""Store the answers of rating sheets. A sheet may be imported again as it fills."""

import json
from collections import Counter
from collections.abc import Sequence
from sqlite3 import Row

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.spellings import spelling_key
from parlai_empathy.ratings.study.raters import add_rater, finish_rater, update_load
from parlai_empathy.ratings.study.sheets.layout import SIDE_WORDS
from parlai_empathy.ratings.study.sheets.reading import FilledSheet, SheetRow
from parlai_empathy.ratings.study.store import Study


def store_sheets(study: Study, sheets: Sequence[FilledSheet], replace: bool = False) -> list[str]:
    """Store all the answers or none, and give the lines that say what became of them.

    An answer that differs from the stored one is refused, unless `replace`.
    """
    _refuse_contradictions([row for sheet in sheets for row in sheet.rows])
    with study.transaction():
        return [line for sheet in sheets for line in _store_sheet(study, sheet, replace)]


def _refuse_contradictions(rows: Sequence[SheetRow]) -> None:
    first_rows: dict[tuple[str, int, str], SheetRow] = {}
    for row in rows:
        for aspect, answer in row.answers.items():
            first = first_rows.setdefault((row.rater, row.task, aspect), row)
            if first.answers[aspect] != answer:
                raise EmpathyError(
                    f"{row.place}: {row.rater} has another answer for {aspect} in {first.place}. "
                    "Keep one version; or if two people used one sheet, change its column rater"
                )


def _store_sheet(study: Study, sheet: FilledSheet, replace: bool) -> list[str]:
    counts: Counter[str] = Counter()
    raters: dict[str, Row] = {}
    for row in sheet.rows:
        counts["blank"] += len(study.design.rubric.aspects) - len(row.answers)
        if row.answers:
            if row.rater not in raters:
                raters[row.rater] = _rater(study, row)
            counts += _store_row(study, raters[row.rater]["id"], row, replace)
    for rater in raters.values():
        if not counts["blank"]:
            finish_rater(study, rater["id"])
    names = ", ".join(dict.fromkeys(row.rater for row in sheet.rows))
    replaced = f"{counts['replaced']:,} replaced, " if replace else ""
    lines = [
        f"{sheet.path}: {len(sheet.rows):,} rows by {names}; {counts['new']:,} new answers, "
        f"{counts['known']:,} stored before, {replaced}{counts['blank']:,} blank"
    ]
    if sheet.unread_columns:
        lines.append(f"  These columns were not read: {', '.join(sheet.unread_columns)}")
    return lines


def _rater(study: Study, row: SheetRow) -> Row:
    for known in study.rows("SELECT * FROM raters"):
        if known["name"] == row.rater:
            return known
        if spelling_key(known["name"]) == spelling_key(row.rater):
            raise EmpathyError(
                f"{row.place}: the rater {row.rater!r} is also spelt {known['name']!r}; spell "
                "them alike, or rename one if they are two"
            )
    return add_rater(study, row.rater)


def _store_row(study: Study, rater: int, row: SheetRow, replace: bool) -> Counter[str]:
    query = "SELECT id, answers FROM assignments WHERE rater = ? AND task = ? AND state = 'done'"
    known = study.row(query, rater, row.task)
    stored = json.loads(known["answers"]) if known else {}
    counts: Counter[str] = Counter()
    for aspect, answer in row.answers.items():
        was = stored.get(aspect)
        if was not in (None, answer) and not replace:
            raise EmpathyError(
                f"{row.place}: {row.rater}'s answer for {aspect} was stored as "
                f"{SIDE_WORDS.get(was, was)}, and is now {SIDE_WORDS.get(answer, answer)}. Add "
                "--replace for a correction; if another person used the sheet, change its "
                "column rater"
            )
        counts["new" if was is None else "known" if was == answer else "replaced"] += 1
    merged = {**stored, **row.answers}
    answers = json.dumps({a: merged[a] for a in study.design.rubric.aspects if a in merged})
    if known:
        study.execute("UPDATE assignments SET answers = ? WHERE id = ?", answers, known["id"])
        return counts
    task = study.design.tasks[row.task]
    study.execute(
        "INSERT INTO assignments (token, rater, task, item, systems, state, answers) "
        "VALUES (?, ?, ?, ?, ?, 'done', ?)",
        *(f"sheet:{rater}:{row.task}", rater, row.task, study.design.items[task.item].id),
        *(json.dumps(list(task.systems)), answers),
    )
    update_load(study, row.task)
    return counts
