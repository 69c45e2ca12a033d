"""Read ratings that were collected elsewhere: a table, or the folder of a public set."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from parlai_empathy.corpora.files.cells import folded, identifier
from parlai_empathy.corpora.files.spreadsheets import unescape_cell
from parlai_empathy.corpora.files.tables import Row, column_name
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.files import qualtrics, rated_texts
from parlai_empathy.ratings.files.rating_cells import (
    MISSING_IDS,
    as_score,
    exclusion_reason,
    has_yes_or_no,
    is_blank,
)
from parlai_empathy.ratings.files.rating_columns import Layout, choose_layout, read_rows
from parlai_empathy.ratings.files.rating_scales import SLIDER, ScoreCell, checked_scale
from parlai_empathy.ratings.files.spellings import spelling_key
from parlai_empathy.ratings.files.summary_rows import refuse_other_rows, refuse_summary_raters
from parlai_empathy.ratings.judge.ratings_file import is_judge_file, load_judgements
from parlai_empathy.ratings.rating_set import Exclusion, Preference, RatedText, Rating, RatingSet
from parlai_empathy.ratings.rubric import LIKERT, PAIRWISE, Rubric

_OUTCOMES = {"a": 1, "win": 1, "tie": 0, "b": -1, "lose": -1, "loss": -1}
_SIDE_COLUMNS = {"system_a": 1, "model_a": 1, "system_b": -1, "model_b": -1}
_FEWEST_HEADINGS = 3
#: What a spreadsheet saves for a name that it took for a formula, such as "-history".
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[?!]")

_Read = TypeVar("_Read")


def is_public_set(path: Path) -> bool:
    """One set shares its folder with another, and so is named by its file."""
    return path.is_dir() or (path.name == "FailedESConv.json" and path.is_file())


def read_ratings(
    path: Path,
    rubric: Rubric | None = None,
    columns: Mapping[str, str] | None = None,
    scale: tuple[int, int] | None = None,
) -> RatingSet:
    """Read a table of ratings, a judge's file, or the folder of a public set.

    `rubric` gives a table's scale, and its aspects where each has a column. `scale` replaces
    the rubric's. `columns` names the column of a role or an aspect, as in
    `{"item": "Conv", "warmth": "Q1"}`.
    """
    if is_public_set(path):
        from parlai_empathy.ratings.files.public_ratings import read_public_set

        return read_public_set(path)
    if is_judge_file(path):
        return load_judgements(path).rating_set()
    return read_rating_tables([path], rubric, columns, scale)


def read_rating_tables(
    paths: Sequence[Path],
    rubric: Rubric | None = None,
    columns: Mapping[str, str] | None = None,
    scale: tuple[int, int] | None = None,
    *,
    needs_texts: bool = False,
) -> RatingSet:
    """Read tables as one set of ratings. Each has its own header and separator.

    With `needs_texts`, a context or reply that cannot be read is refused, and a pair's replies
    may stand for its systems.
    """
    named = {column_name(name): column_name(column) for name, column in (columns or {}).items()}
    table = _Table(scale or (rubric.scale if rubric else None), needs_texts)
    notes = []
    for index, path in enumerate(paths):
        if path.is_dir():
            raise EmpathyError(f"{path}: is a folder; only tables can be read together")
        if path.resolve() in [earlier.resolve() for earlier in paths[:index]]:
            raise EmpathyError(f"{path}: is given twice")
        prefix = f"{path.name}: " if len(paths) > 1 else ""
        notes += [prefix + note for note in _add_file(table, path, named, rubric, scale)]
    ratings = table.finish()
    return replace(ratings, notes=[*ratings.notes, *notes])


def _add_file(
    table: "_Table",
    path: Path,
    named: Mapping[str, str],
    rubric: Rubric | None,
    scale: tuple[int, int] | None,
) -> list[str]:
    """Add a file's rows to the table, and give the notes on what was not read."""
    rows = read_rows(path, named)
    if is_qualtrics := bool(rows) and qualtrics.is_export(rows):
        rows = qualtrics.responses(rows)
    if not rows:
        raise EmpathyError(f"{path}: has a header but no rows")
    aspects = (rubric or LIKERT).aspects, (rubric or PAIRWISE).aspects
    layout = choose_layout(path, rows, named, *aspects, table.needs_texts)
    if scale and layout.is_pairwise:
        raise EmpathyError(f"--scale: is for scores, and {path} holds comparisons")
    table.start_file(path, layout)
    screened: Counter[str] = Counter()
    excluded_cells = [row.cells.get(layout.roles.get("excluded", ""), "") for row in rows]
    is_yes_no_column = has_yes_or_no(excluded_cells)
    for row, cell in zip(rows, excluded_cells, strict=True):
        place = f"{path}, line {row.line}"
        if reason := qualtrics.exclusion_reason(row, place) if is_qualtrics else "":
            screened[reason] += 1
        reason = reason or exclusion_reason(unescape_cell(cell).strip(), is_yes_no_column, place)
        if reason:
            _refuse_header(row, place)
        table.add(row, reason, place)
    notes = [f"Rows left out: {count:,} ({reason})." for reason, count in screened.items()]
    return notes + _unread_note(rows, layout, qualtrics.SCREENING_COLUMNS if is_qualtrics else ())


def parse_score(text: str, scale: tuple[int, int], place: str) -> float:
    score = as_score(text, scale)
    if score is None or not scale[0] <= score <= scale[1]:
        shown = text.strip()
        raise EmpathyError(f"{place}: {shown!r} is not a score from {scale[0]} to {scale[1]}")
    return score


def _unread_note(rows: Sequence[Row], layout: Layout, also_read: Sequence[str]) -> list[str]:
    # A study's export has `seconds`, which no table needs.
    read = {*layout.columns.values(), *also_read, "seconds"}
    unread = dict.fromkeys(column for row in rows for column in row.cells if column not in read)
    return [f"These columns were not read: {', '.join(unread)}."] if unread else []


def _refuse_header(row: Row, place: str) -> None:
    """Refuse a joined file's header, which its word "excluded" would let pass for a row."""
    if len(row.cells.keys() & map(column_name, row.cells.values())) >= _FEWEST_HEADINGS:
        raise EmpathyError(
            f"{place}: a second header, with other columns than the first; give the joined files "
            "the same columns"
        )


def _merged(known: RatedText, text: RatedText, subject: str) -> RatedText:
    """One text from two rows about the same reply, whichever of them came first."""
    for role, first, second in (
        ("reply", known.reply, text.reply),
        ("context", " ".join(known.context), " ".join(text.context)),
    ):
        if first and second and spelling_key(first) != spelling_key(second):
            raise EmpathyError(
                f"{subject} has another {role} on an earlier line; give each its own item, or "
                f"leave the column unread with --columns {role}="
            )
    replies = [reply for reply in (known.reply, text.reply) if reply is not None]
    references = tuple(sorted({*known.references, *text.references}))
    kept = max(known, text, key=lambda one: (one.context, one.speakers))
    return replace(kept, reply=max(replies, default=None), references=references)


class _Table:
    """A row holds one answer (`aspect`, and `score` or `winner`) or one in each aspect's column."""

    def __init__(self, scale: tuple[int, int] | None, needs_texts: bool = False) -> None:
        self._scale, self.needs_texts = scale, needs_texts
        #: Why each of some cells was taken as the text that it is spelt with.
        self._unread_cells: list[str] = []
        self._layouts: dict[Path, Layout] = {}
        self._rater_places: dict[str, str] = {}
        self._ratings: list[Rating] = []
        self._score_cells: dict[str, list[ScoreCell]] = defaultdict(list)
        self._preferences: list[Preference] = []
        self._texts: dict[tuple[str, str], RatedText] = {}
        self._excluded: Counter[tuple[str, str]] = Counter()
        self._lines: dict[tuple[str, ...], tuple[Path, int]] = {}
        self._spellings: dict[tuple[str, str], str] = {}
        self._checked_names: set[tuple[str, str]] = set()
        self._blanks = 0

    def start_file(self, path: Path, layout: Layout) -> None:
        """Say where the next rows come from, and what their columns hold."""
        self._path, self._layout = path, layout
        self._layouts[path] = layout
        self._system_roles = ("system_a", "system_b") if layout.is_pairwise else ("system",)

    def add(self, row: Row, exclusion: str, place: str) -> None:
        """Take in a row. One with an `exclusion` is only counted, whatever is wrong with it."""
        cells = {
            name: unescape_cell(row.cells[column]).strip()
            for name, column in self._layout.columns.items()
            if column in row.cells
        }
        rater = identifier(cells.get("rater"), place)
        rater = "" if rater in MISSING_IDS else rater
        if exclusion:
            self._excluded[rater, exclusion] += len(self._layout.aspects) or 1
            return
        item = identifier(cells.get("item"), place)
        refuse_other_rows(item, cells, place)
        self._rater_places.setdefault(rater, place)
        item = self._name("item", "" if item in MISSING_IDS else item, place)
        rater = rater and self._name("rater", rater, place)
        texts = self._texts_of(row, cells, place)
        systems = self._systems(cells, texts, place)
        if len(set(systems)) < len(systems):
            raise EmpathyError(f"{place}: {systems[0]} is compared with itself")
        for aspect, answer in self._answers(cells, place):
            if is_blank(answer) and answer not in systems:
                self._blanks += 1
                continue
            key = (rater, item, aspect, *sorted(systems))
            if rater:
                self._refuse_repeat(key, row.line, f"{place}: {rater}")
            self._add_answer(item, systems, rater, aspect, answer, f"{place}, {aspect}")
        self._add_texts(item, systems, texts, place)

    def _systems(
        self, cells: Mapping[str, str], texts: Sequence[RatedText], place: str
    ) -> list[str]:
        names = [cells.get(role, "") for role in self._system_roles]
        if not (self.needs_texts and self._layout.is_pairwise and names[0] == names[1]):
            return [self._name("system", name, place) for name in names]
        # By their texts, since raters may have seen the two replies on either side.
        first, second = (f"reply {fingerprint(text.reply or '')}" for text in texts)
        return [first, f"{second} again" if second == first else second]

    def _refuse_repeat(self, key: tuple[str, ...], line: int, subject: str) -> None:
        first_path, first_line = self._lines.setdefault(key, (self._path, line))
        if (first_path, first_line) != (self._path, line):
            file = "" if first_path == self._path else f" of {first_path}"
            raise EmpathyError(f"{subject} already gave this answer on line {first_line}{file}")

    def _name(self, kind: str, name: str, place: str) -> str:
        """The name of an item, system, rater or aspect, which must always be spelt alike."""
        name = unicodedata.normalize("NFC", name)
        if (kind, name) in self._checked_names:
            return name
        if not name:
            raise EmpathyError(f"{place}: no {kind}")
        if _FORMULA_ERROR.fullmatch(name):
            raise EmpathyError(
                f"{place}: {kind} is {name}: a spreadsheet took it for a formula; import that "
                "column as text"
            )
        if (known := self._spellings.setdefault((kind, spelling_key(name)), name)) != name:
            raise EmpathyError(
                f"{place}: the {kind} {name!r} is also spelt {known!r}; spell them alike, or "
                "rename one if they are two"
            )
        self._checked_names.add((kind, name))
        return name

    def _answers(self, cells: Mapping[str, str], place: str) -> Iterator[tuple[str, str]]:
        if self._layout.aspects:
            yield from ((aspect, cells.get(aspect, "")) for aspect in self._layout.aspects)
            return
        aspect = cells.get("aspect", "") if "aspect" in self._layout.roles else "overall"
        answer = cells.get("winner" if self._layout.is_pairwise else "score", "")
        yield self._name("aspect", column_name(aspect), place), answer

    def _add_answer(
        self, item: str, systems: Sequence[str], rater: str, aspect: str, answer: str, place: str
    ) -> None:
        if not self._layout.is_pairwise:
            if (score := as_score(answer, self._scale or SLIDER)) is None:
                raise EmpathyError(
                    f"{place}: {answer!r} is not a score; write a plain number, such as 4 or 3.5"
                )
            self._score_cells[aspect].append(ScoreCell(score, answer, place))
            self._ratings.append(Rating(item, systems[0], rater, aspect, score))
            return
        by_name = {systems[0]: 1, systems[1]: -1}.get(unicodedata.normalize("NFC", answer))
        by_side = _OUTCOMES.get(folded(answer), _SIDE_COLUMNS.get(column_name(answer)))
        readings = {by_name, by_side} - {None}
        if len(readings) > 1:
            raise EmpathyError(f"{place}: {answer!r} names a system and a side; write win or lose")
        if not readings:
            raise EmpathyError(f"{place}: {answer!r} is not a, b, tie, or one of the two systems")
        outcome = readings.pop() or 0
        self._preferences.append(Preference(item, systems[0], systems[1], rater, aspect, outcome))

    def _texts_of(self, row: Row, cells: Mapping[str, str], place: str) -> list[RatedText]:
        """Give the row's text for each of its systems."""

        def read(
            role: str, reader: Callable[[str, Any], _Read], plain: Callable[[str], _Read]
        ) -> _Read:
            cell, column = cells.get(role, ""), self._layout.roles.get(role, role)
            try:
                return reader(cell, row.values.get(column) if cell else None)
            except ValueError as error:
                if self.needs_texts:
                    raise EmpathyError(f"{place}: {column} {error}") from error
                self._unread_cells.append(f"{place}: {column} {error}")
                return plain(cell)

        context = read("context", rated_texts.context_of, rated_texts.plain_context)
        references = read("reference", rated_texts.references_of, lambda cell: (cell,))
        roles = [role.replace("system", "reply") for role in self._system_roles]
        replies = [read(r, rated_texts.reply_of, str) if r in cells else None for r in roles]
        return [replace(context, reply=reply, references=references) for reply in replies]

    def _add_texts(
        self, item: str, systems: Sequence[str], texts: Sequence[RatedText], place: str
    ) -> None:
        for system, text in zip(systems, texts, strict=True):
            if not (text.context or text.reply):
                continue
            if (known := self._texts.setdefault((item, system), text)) != text:
                subject = f"{place}: the item {item} of {system}"
                self._texts[item, system] = _merged(known, text, subject)

    def finish(self) -> RatingSet:
        if not (self._ratings or self._preferences or self._excluded):
            raise EmpathyError(f"{self._path}: every answer is blank")
        refuse_summary_raters(self._rater_places)
        layouts = "; ".join(dict.fromkeys(map(str, self._layouts.values())))
        scales = {
            aspect: checked_scale(cells, self._scale) for aspect, cells in self._score_cells.items()
        }
        notes = []
        if self._blanks:
            blanks = counted(self._blanks, "blank answer was", "blank answers were")
            notes.append(f"{blanks} passed over.")
        if self._unread_cells:
            unread = counted(len(self._unread_cells), "cell was", "cells were")
            notes.append(f"{unread} read as plain text. The first: {self._unread_cells[0]}.")
        return RatingSet(
            name=" + ".join(path.name for path in self._layouts),
            ratings=self._ratings,
            preferences=self._preferences,
            texts=self._texts,
            scales=scales,
            exclusions=[Exclusion(*key, count) for key, count in self._excluded.items()],
            notes=notes,
            reading=f"Columns read: {layouts}.{self._scale_note(scales)}",
        )

    def _scale_note(self, scales: Mapping[str, tuple[int, int]]) -> str:
        sliders = sorted(aspect for aspect, scale in scales.items() if scale == SLIDER)
        if sliders and not self._scale:
            return (
                f" Scale: taken to be {SLIDER[0]} to {SLIDER[1]} for {', '.join(sliders)}, from "
                "the scores; --scale sets another."
            )
        low, high = self._scale or LIKERT.scale
        return f" Scale: {low} to {high}." if scales else ""
