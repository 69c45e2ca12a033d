"""Read ratings that were collected elsewhere: a table, or the folder of a public set."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from parlai_empathy.corpora.cells import folded, identifier
from parlai_empathy.corpora.tables import Row, column_name, read_table
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.ratings import Preference, Rating
from parlai_empathy.study.rating_set import Exclusion, RatedText, RatingSet
from parlai_empathy.study.rubric import LIKERT, PAIRWISE, Rubric
from parlai_empathy.study.spreadsheets import unescape_cell

_NO_ANSWER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_NOT_EXCLUDED = (*_NO_ANSWER, "0", "0.0", "no", "false")
_OUTCOMES = {"a": 1, "win": 1, "tie": 0, "b": -1, "lose": -1, "loss": -1}
# No scale reaches 100, so three digits after a comma can only be a mistake.
_NUMBER = re.compile(r"[+-]?\d+(\.\d*|,\d{1,2})?([eE][+-]?\d{1,2})?", re.ASCII)


def read_ratings(path: Path, rubric: Rubric | None = None) -> RatingSet:
    """`rubric` gives a table's scale, and its aspects where each has a column."""
    if path.is_dir():
        from parlai_empathy.study.public_ratings import read_public_set

        return read_public_set(path)
    rows = read_table(path, ("item",))
    if not rows:
        raise EmpathyError(f"{path}: has a header but no rows")
    is_pairwise = "system_a" in rows[0].cells
    table = _Table(path, rubric or (PAIRWISE if is_pairwise else LIKERT), is_pairwise)
    for row in rows:
        table.add(row)
    return table.finish(rows[0])


def parse_score(text: str, scale: tuple[int, int], place: str) -> float:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    score = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    if not scale[0] <= score <= scale[1]:
        raise EmpathyError(f"{place}: {text!r} is not a score from {scale[0]} to {scale[1]}")
    return score


class _Table:
    """A row holds one answer (`aspect`, and `score` or `winner`) or one in each aspect's column."""

    def __init__(self, path: Path, rubric: Rubric, is_pairwise: bool) -> None:
        self._path, self._rubric, self._is_pairwise = path, rubric, is_pairwise
        self._system_columns = ("system_a", "system_b") if is_pairwise else ("system",)
        self._answer_column = "winner" if is_pairwise else "score"
        self._ratings: list[Rating] = []
        self._preferences: list[Preference] = []
        self._texts: dict[tuple[str, str], RatedText] = {}
        self._excluded: Counter[tuple[str, str]] = Counter()
        self._lines: dict[tuple[str, ...], int] = {}
        self._spellings: dict[tuple[str, str], str] = {}
        self._blanks = 0

    def add(self, row: Row) -> None:
        place = f"{self._path}, line {row.line}"
        cells = {name: unescape_cell(cell).strip() for name, cell in row.cells.items()}
        if cells["item"].lower() == "item" and cells.get("rater", "rater").lower() == "rater":
            return  # Joined files repeat their header.
        for column in ("item", *self._system_columns):
            if not cells.get(column):
                raise EmpathyError(f"{place}: no {column}")
        item, rater = (identifier(cells.get(column), place) for column in ("item", "rater"))
        rater = "" if rater in ("NA", "NaN", "nan") else rater  # R's and pandas' blanks.
        systems = [self._spelt_alike("system", cells[c], place) for c in self._system_columns]
        if len(set(systems)) < len(systems):
            raise EmpathyError(f"{place}: {systems[0]} is compared with itself")
        is_excluded = cells.get("excluded", "").lower() not in _NOT_EXCLUDED
        for aspect, answer in self._answers(cells, place):
            if is_excluded:
                self._excluded[rater, cells["excluded"]] += 1
            elif answer.lower() in _NO_ANSWER and answer not in systems:
                self._blanks += 1
            else:
                key = (rater, item, aspect, *sorted(systems))
                if rater and self._lines.setdefault(key, row.line) != row.line:
                    raise EmpathyError(
                        f"{place}: {rater} already gave this answer on line {self._lines[key]}"
                    )
                self._add_answer(item, systems, rater, aspect, answer, f"{place}, {aspect}")
        if not is_excluded:
            self._add_texts(item, systems, cells)

    def _spelt_alike(self, kind: str, name: str, place: str) -> str:
        """A slip of the hand would otherwise split one system's ratings in two."""
        name = unicodedata.normalize("NFC", name)
        if (known := self._spellings.setdefault((kind, folded(name)), name)) != name:
            raise EmpathyError(f"{place}: the {kind} {name!r} is also spelt {known!r}")
        return name

    def _answers(self, cells: dict[str, str], place: str) -> Iterator[tuple[str, str]]:
        if self._answer_column in cells:
            if not (aspect := column_name(cells.get("aspect", "overall"))):
                raise EmpathyError(f"{place}: no aspect")
            yield self._spelt_alike("aspect", aspect, place), cells[self._answer_column]
        elif aspects := [aspect for aspect in self._rubric.aspects if aspect in cells]:
            yield from ((aspect, cells[aspect]) for aspect in aspects)
        else:
            raise EmpathyError(
                f"{place}: expected the columns aspect and {self._answer_column}, or one for each "
                f"of {', '.join(self._rubric.aspects)}; name other aspects with --rubric"
            )

    def _add_answer(
        self, item: str, systems: Sequence[str], rater: str, aspect: str, answer: str, place: str
    ) -> None:
        if not self._is_pairwise:
            try:
                score = parse_score(answer, self._rubric.scale, place)
            except EmpathyError as error:
                raise EmpathyError(f"{error}; give another scale with --rubric") from None
            self._ratings.append(Rating(item, systems[0], rater, aspect, score))
            return
        by_name = {systems[0]: 1, systems[1]: -1}.get(unicodedata.normalize("NFC", answer))
        readings = {by_name, _OUTCOMES.get(answer.lower())} - {None}
        if len(readings) > 1:
            raise EmpathyError(f"{place}: {answer!r} names a system and a side; write win or lose")
        if not readings:
            raise EmpathyError(f"{place}: {answer!r} is not a, b, tie, or one of the two systems")
        outcome = readings.pop() or 0
        self._preferences.append(Preference(item, systems[0], systems[1], rater, aspect, outcome))

    def _add_texts(self, item: str, systems: Sequence[str], cells: dict[str, str]) -> None:
        context = tuple(line for line in cells.get("context", "").split("\n") if line.strip())
        references = (cells["reference"],) if cells.get("reference") else ()
        for system, column in zip(systems, self._system_columns, strict=True):
            reply = cells.get(column.replace("system", "reply"))
            known = self._texts.get((item, system))
            if (context or reply) and not (known and known.references):
                self._texts[item, system] = RatedText(context, reply, references)

    def finish(self, first: Row) -> RatingSet:
        if not (self._ratings or self._preferences or self._excluded):
            raise EmpathyError(f"{self._path}: every answer is blank")
        notes = [f"{self._blanks:,} blank answers were passed over."] if self._blanks else []
        read = {"item", "rater", "context", "reference", "excluded", "seconds"}
        for column in self._system_columns:
            read |= {column, column.replace("system", "reply")}
        is_long = self._answer_column in first.cells
        read |= {"aspect", self._answer_column} if is_long else set(self._rubric.aspects)
        if unread := [column for column in first.cells if column not in read]:
            notes.append(f"These columns were not read: {', '.join(unread)}.")
        return RatingSet(
            name=self._path.name,
            ratings=self._ratings,
            preferences=self._preferences,
            texts=self._texts,
            scales={rating.aspect: self._rubric.scale for rating in self._ratings},
            exclusions=[Exclusion(*key, count) for key, count in self._excluded.items()],
            notes=notes,
        )
