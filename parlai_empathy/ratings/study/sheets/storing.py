"""Store the answers of rating sheets. A sheet may be imported again as it fills."""

import json
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from sqlite3 import Row

from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings.files.spellings import spelling_key
from parlai_empathy.ratings.study.raters import add_rater, finish_rater, update_load
from parlai_empathy.ratings.study.sheets.layout import SIDE_WORDS
from parlai_empathy.ratings.study.sheets.reading import FilledSheet, SheetRow
from parlai_empathy.ratings.study.store import Study

#: Two people may give the same answers to fewer rows than this.
_FEWEST_COPIED_ROWS = 20

#: (rater, task, aspect)
_Cell = tuple[str, int, str]


def store_sheets(study: Study, sheets: Sequence[FilledSheet], replace: bool = False) -> list[str]:
    """Store all the answers or none, and give the lines that say what became of them.

    With `replace`, a changed cell replaces its stored answer and an emptied one withdraws it.
    Without, the first is refused and the second is counted.
    """
    filled = _filled_cells([row for sheet in sheets for row in sheet.rows])
    with study.transaction():
        lines = [line for sheet in sheets for line in _store_sheet(study, sheet, filled, replace)]
        return [*lines, *_copy_warnings(study)]


def _filled_cells(rows: Sequence[SheetRow]) -> Container[_Cell]:
    """Refuse rows that contradict each other."""
    first_rows: dict[_Cell, SheetRow] = {}
    for row in rows:
        for aspect, answer in row.answers.items():
            first = first_rows.setdefault((row.rater, row.task, aspect), row)
            if first.answers[aspect] != answer:
                raise EmpathyError(
                    f"{row.place}: {row.rater} has another answer for {aspect} in {first.place}. "
                    "Keep one version; or if two people used one sheet, change its column rater"
                )
    return first_rows


def _store_sheet(
    study: Study, sheet: FilledSheet, filled: Container[_Cell], replace: bool
) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for row in sheet.rows:
        stored = _stored(study, row)
        before = json.loads(stored["answers"]) if stored else {}
        emptied = [aspect for aspect in before if (row.rater, row.task, aspect) not in filled]
        counts += _changes(row, before, replace)
        counts["blank"] += len(study.design.rubric.aspects) - len(row.answers)
        counts["emptied"] += len(emptied)
        kept = {
            aspect: was for aspect, was in before.items() if not (replace and aspect in emptied)
        }
        if (after := {**kept, **row.answers}) != before:
            _save(study, row, stored, after)
    raters = {row.rater: row for row in sheet.rows}
    if not counts["blank"]:
        for row in raters.values():
            finish_rater(study, _rater(study, row)["id"])
    changed = (
        f"{counts['replaced']:,} replaced, {counts['emptied']:,} withdrawn, " if replace else ""
    )
    yield (
        f"{sheet.path}: {counted(len(sheet.rows), 'row')} by {', '.join(raters)}; "
        f"{counted(counts['new'], 'new answer')}, {counts['known']:,} stored before, "
        f"{changed}{counts['blank']:,} blank"
    )
    if counts["emptied"] and not replace:
        yield (
            f"  {counts['emptied']:,} of the blank cells have a stored answer, which is kept; "
            "--replace withdraws it"
        )
    if sheet.unread_columns:
        yield f"  These columns were not read: {', '.join(sheet.unread_columns)}"


def _stored(study: Study, row: SheetRow) -> Row | None:
    return study.row(
        "SELECT assignments.id, answers FROM assignments JOIN raters ON raters.id = rater "
        "WHERE name = ? AND task = ? AND state = 'done'",
        *(row.rater, row.task),
    )


def _changes(row: SheetRow, before: Mapping[str, str], replace: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for aspect, answer in row.answers.items():
        was = before.get(aspect)
        if was is not None and was != answer and not replace:
            raise EmpathyError(
                f"{row.place}: {row.rater}'s answer for {aspect} was stored as "
                f"{SIDE_WORDS.get(was, was)}, and is now {SIDE_WORDS.get(answer, answer)}. Add "
                "--replace for a correction; if another person used the sheet, change its "
                "column rater"
            )
        counts["new" if was is None else "known" if was == answer else "replaced"] += 1
    return counts


def _save(study: Study, row: SheetRow, stored: Row | None, answers: Mapping[str, str]) -> None:
    design = study.design
    content = json.dumps({name: answers[name] for name in design.rubric.aspects if name in answers})
    if stored and answers:
        study.execute("UPDATE assignments SET answers = ? WHERE id = ?", content, stored["id"])
    elif stored:
        study.execute("DELETE FROM assignments WHERE id = ?", stored["id"])
    else:
        rater, task = _rater(study, row)["id"], design.tasks[row.task]
        study.execute(
            "INSERT INTO assignments (token, rater, task, item, systems, state, answers) "
            "VALUES (?, ?, ?, ?, ?, 'done', ?)",
            *(f"sheet:{rater}:{row.task}", rater, row.task, design.items[task.item].id),
            *(json.dumps(list(task.systems)), content),
        )
    update_load(study, row.task)


def _rater(study: Study, row: SheetRow) -> Row:
    if known := study.row("SELECT * FROM raters WHERE name = ?", row.rater):
        return known
    for (name,) in study.rows("SELECT name FROM raters"):
        if spelling_key(name) == spelling_key(row.rater):
            raise EmpathyError(
                f"{row.place}: the rater {row.rater!r} is also spelt {name!r}; spell them alike, "
                "or rename one if they are two"
            )
    return add_rater(study, row.rater)


def _copy_warnings(study: Study) -> Iterator[str]:
    for first, second, rows in study.rows(
        """SELECT x.name, y.name, count(*) FROM assignments AS a
        JOIN assignments AS b ON a.task = b.task AND a.rater < b.rater
        JOIN raters AS x ON x.id = a.rater JOIN raters AS y ON y.id = b.rater
        WHERE a.state = 'done' AND b.state = 'done'
        GROUP BY a.rater, b.rater HAVING count(*) >= ? AND min(a.answers = b.answers)""",
        _FEWEST_COPIED_ROWS,
    ):
        yield f"warning: {first} and {second} agree in all of {rows:,} rows; is one sheet a copy?"
