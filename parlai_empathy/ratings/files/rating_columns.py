"""Which column of a ratings table is the item, the system, the rater and each aspect."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.files.tables import KEYED_SUFFIXES, Row, column_name, read_table
from parlai_empathy.corpora.files.textfiles import first_lines, plain_suffix
from parlai_empathy.errors import EmpathyError

#: Each part that a column can play, and the headings that are taken for it in want of its own.
ROLES: dict[str, tuple[str, ...]] = {
    "item": (
        *("item_id", "conv_id", "conversation_id", "dialog_id", "dialogue_id", "context_id"),
        *("example_id", "sample_id", "prompt_id"),
    ),
    "system": ("system_id", "system_name", "model", "model_id", "model_name"),
    "system_a": ("model_a",),
    "system_b": ("model_b",),
    "rater": (
        *("rater_id", "annotator", "annotator_id", "worker", "worker_id", "workerid"),
        *("participant", "participant_id", "prolific_pid", "prolific_id"),
    ),
    "aspect": ("criterion", "dimension", "question"),
    "score": ("rating",),
    "winner": ("preference",),
    "excluded": ("exclude", "is_excluded"),
    **dict.fromkeys(("context", "reply", "reply_a", "reply_b", "reference"), ()),
}
_SHARED_ROLES = ("item", "rater", "excluded", "context", "reference")
_SCORE_ROLES = ("system", "reply")
_PAIR_ROLES = ("system_a", "system_b", "reply_a", "reply_b")
#: Columns that only group rows, so that two which group them alike give the same figures.
_GROUPING_ROLES = ("item", "rater")
_HEADER_LINES = 20


@dataclass(frozen=True)
class Layout:
    #: The column of each role that the table has.
    roles: Mapping[str, str]
    #: The column of each aspect. Empty where a row holds one answer.
    aspects: Mapping[str, str]

    @property
    def is_pairwise(self) -> bool:
        return "system_a" in self.roles or "reply_a" in self.roles

    @property
    def columns(self) -> dict[str, str]:
        return {**self.roles, **self.aspects}

    def __str__(self) -> str:
        """The columns that are read, as `--columns` would name them."""
        pairs = self.columns.items()
        return ", ".join(name if name == column else f"{name}={column}" for name, column in pairs)


def read_rows(path: Path, named: Mapping[str, str]) -> list[Row]:
    """The table's rows. Its header is the line that names the item's column."""
    if named.get("item"):
        return read_table(path, (named["item"],))
    if plain_suffix(path) in KEYED_SUFFIXES:
        return read_table(path, ())
    head = first_lines(path, _HEADER_LINES)
    for line in head:
        headings = [column_name(text.strip('" ')) for text in re.split(r"[,;\t|]", line)]
        known = [heading for heading in ("item", *ROLES["item"]) if heading in headings]
        if known and len(list(filter(None, headings))) > 1:
            return read_table(path, known[:1])
    shown = next((repr(line[:100]) for line in head), "an empty file")
    raise EmpathyError(
        f"{path}, line 1: expected a header with the column item; found {shown}; {_advice('item')}"
    )


def choose_layout(
    path: Path,
    rows: Sequence[Row],
    named: Mapping[str, str],
    score_aspects: Sequence[str],
    pair_aspects: Sequence[str],
    needs_texts: bool = False,
) -> Layout:
    """Give each role its column, or refuse where two would do and would read differently.

    `named` has the user's choices, by role or aspect; "" says that there is no such column.
    With `needs_texts`, there must be contexts and replies, and a pair's systems need no names.
    """
    headings = list(dict.fromkeys(heading for row in rows for heading in row.cells))
    _check_named(path, named, headings)
    free = [heading for heading in headings if heading not in named.values()]

    def choose(roles: Sequence[str]) -> dict[str, str]:
        chosen = {role: _column(path, rows, role, named, free) for role in roles}
        return {role: column for role, column in chosen.items() if column}

    is_pairwise = "system" not in named and bool(choose(["system_a"]))
    is_unnamed_pair = (
        needs_texts
        and not (is_pairwise or choose(["system"]) or choose(["system_b"]))
        and bool(choose(["winner", "reply_a"]))
    )
    is_pairwise = is_pairwise or is_unnamed_pair
    roles = choose(["item", *(_PAIR_ROLES if is_pairwise else _SCORE_ROLES), *_SHARED_ROLES[1:]])
    systems = ("system_a", "system_b") if is_pairwise else ("system",)
    for role in ("item", *(() if is_unnamed_pair else systems)):
        if role not in roles:
            raise EmpathyError(f"{path}: no {role} among {', '.join(headings)}; {_advice(role)}")
    texts = ("context", *(role.replace("system", "reply") for role in systems))
    if needs_texts and (lacking := [role for role in texts if role not in roles]):
        raise EmpathyError(
            f"{path}: lacks the context or the replies among {', '.join(headings)}; give "
            f"--columns {' '.join(f'{role}=COLUMN' for role in lacking)}"
        )
    answer, known = ("winner", pair_aspects) if is_pairwise else ("score", score_aspects)
    named_aspects = {name: column for name, column in named.items() if name not in ROLES}
    aspects = {aspect: aspect for aspect in known if aspect in free} | named_aspects
    aspects = {aspect: column for aspect, column in aspects.items() if column}
    is_wide = any(named_aspects.values()) or (aspects and answer not in (*free, *named))
    answer_roles = {} if is_wide else choose(["aspect", answer])
    if "aspect" not in named and _is_prompt(rows, answer_roles.get("aspect"), roles["item"]):
        del answer_roles["aspect"]
    if answer in answer_roles:
        if aspects and "aspect" not in answer_roles and answer not in named:
            first = next(iter(aspects))
            raise EmpathyError(
                f"{path}: the answers could be in {answer} or in {', '.join(aspects)}; "
                f"rename one, or give --columns {answer} or --columns {first}"
            )
        layout = Layout(roles | answer_roles, {})
    elif aspects:
        layout = Layout(roles, aspects)
    else:
        raise EmpathyError(
            f"{path}: expected the columns aspect and {answer}, or one for each of "
            f"{', '.join(known)}, among {', '.join(headings)}; name other aspects with --rubric, "
            "or give --columns ASPECT=COLUMN"
        )
    if unused := [name for name, column in named.items() if column and name not in layout.columns]:
        raise EmpathyError(f"--columns {unused[0]}: has no place in a table of {layout}")
    return layout


def _advice(role: str) -> str:
    return f"head its column {role}, or give --columns {role}=COLUMN"


def _check_named(path: Path, named: Mapping[str, str], headings: Collection[str]) -> None:
    names: dict[str, str] = {}
    for name, column in named.items():
        if column and column not in headings:
            raise EmpathyError(f"{path}: no column {column} among {', '.join(headings)}")
        if column and names.setdefault(column, name) != name:
            raise EmpathyError(f"--columns: {column} is named for {names[column]} and for {name}")


def _column(
    path: Path, rows: Sequence[Row], role: str, named: Mapping[str, str], free: Collection[str]
) -> str:
    if role in named:
        return named[role]
    if role in free:
        return role
    first, *others = [heading for heading in ROLES[role] if heading in free] or [""]
    for other in others:
        if not _read_alike(rows, first, other, role in _GROUPING_ROLES):
            raise EmpathyError(
                f"{path}: the {role} could be in {first} or in {other}; {_advice(role)}"
            )
    return first


def _read_alike(rows: Sequence[Row], first: str, second: str, only_groups: bool) -> bool:
    pairs = {(row.cells.get(first, "").strip(), row.cells.get(second, "").strip()) for row in rows}
    if not only_groups:
        return all(a == b for a, b in pairs)
    is_one_to_one = len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
    return is_one_to_one and all(bool(a) == bool(b) for a, b in pairs)


def _is_prompt(rows: Sequence[Row], column: str | None, item_column: str) -> bool:
    """Whether a column `question` holds what the system was asked, and not what the rater was."""
    if column != "question":
        return False
    pairs = {(row.cells.get(item_column), row.cells.get(column)) for row in rows}
    has_one_an_item = len(pairs) == len({item for item, _ in pairs})
    return has_one_an_item and len({question for _, question in pairs}) > 1
