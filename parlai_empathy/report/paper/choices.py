"""What an author chooses: the rows with their names, the columns, and the baseline."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from parlai_empathy.core.settings import suggestion
from parlai_empathy.errors import EmpathyError
from parlai_empathy.report.paper.table import Heading

_DIRECTIONS = {"high": 1, "low": -1, "none": 0}
_MOST_DECIMALS = 8

#: By a row's name, its members: the runs or rated systems whose mean it shows.
Members = dict[str, list[str]]


@dataclass(frozen=True)
class Choices:
    #: Each is SOURCE or NAME=SOURCE, where a source is a run's file or a rated system.
    rows: Sequence[str] = ()
    #: Each is KEY or KEY=HEADING.
    columns: Sequence[str] = ()
    baseline: str | None = None
    #: Each is KEY=high, KEY=low or KEY=none.
    best: Sequence[str] = ()
    decimals: int = 2
    has_intervals: bool = False
    #: Whether a column may hold figures that were measured under different settings.
    allows_mixed: bool = False
    #: The starts of the names of the task's published rows; empty for all, None for none.
    published: Sequence[str] | None = None
    #: Each is a row's name, then KEY=FIGURE for each of its figures, and perhaps source=TEXT.
    quoted: Sequence[Sequence[str]] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.decimals <= _MOST_DECIMALS:
            raise EmpathyError(f"--decimals {self.decimals}: give 0 to {_MOST_DECIMALS}")


def members_of(
    entries: Sequence[str],
    find: Callable[[str], list[str]],
    default_names: Callable[[list[str]], list[str]],
    missing: str,
) -> Members:
    """Give each row's members. Entries of one NAME are one row.

    `find` gives the sources that a text stands for; `missing` is what to say if there are none.
    """
    parsed = [split_row(entry, find, missing) for entry in entries]
    unnamed = [source for name, sources in parsed if not name for source in sources]
    names = dict(zip(unnamed, default_names(unnamed), strict=True))
    if shared := {name for name, _ in parsed} & set(names.values()):
        raise EmpathyError(f"{min(shared)}: two rows have this name; give each a NAME= of its own")
    members: Members = {}
    for name, sources in parsed:
        for source in sources:
            if any(source in of_row for of_row in members.values()):
                raise EmpathyError(f"{source}: is given twice")
            members.setdefault(name or names[source], []).append(source)
    return members


def split_row(entry: str, find: Callable[[str], list[str]], missing: str) -> tuple[str, list[str]]:
    """Take the longest source: either side may hold an equals sign, as in k=5=lr=0.1.json."""
    for place in (-1, *(n for n, letter in enumerate(entry) if letter == "=")):
        if sources := find(entry[place + 1 :]):
            return entry[: max(place, 0)].strip(), sources
    raise EmpathyError(f"{entry}: {missing}")


def baseline_row(typed: str, members: Members, find: Callable[[str], list[str]]) -> str:
    """Find the row by its name, or by a source of it."""
    if typed in members:
        return typed
    sources = set(find(typed))
    holding = [name for name, of_row in members.items() if sources.intersection(of_row)]
    if len(holding) != 1:
        raise EmpathyError(f"--baseline {typed}: is no row; choose from {', '.join(members)}")
    return holding[0]


def chosen_headings(
    choices: Choices, known: Mapping[str, Heading], usual: Sequence[str]
) -> list[Heading]:
    """Give the columns that were asked for, or else the `usual` ones."""
    headings: dict[str, Heading] = {}
    entries = [(e, "", "") if e in known else e.partition("=") for e in choices.columns or usual]
    _check_columns([key for key, _, _ in entries], known)
    for key, _, text in entries:
        if key in headings:
            raise EmpathyError(f"--columns {key}: is given twice")
        headings[key] = replace(known[key], text=text.strip() or known[key].text)
    if not headings:
        raise EmpathyError("there is no figure to show; name some with --columns")
    for entry in choices.best:
        key, _, end = entry.rpartition("=")
        if not key or end not in _DIRECTIONS:
            raise EmpathyError(f"--best {entry}: write KEY=high, KEY=low or KEY=none")
        check_key(f"--best {entry}", key, headings)
        headings[key] = replace(headings[key], direction=_DIRECTIONS[end])
    return list(headings.values())


def _check_columns(keys: Sequence[str], known: Collection[str]) -> None:
    """Name every unknown key at once."""
    unknown = [key for key in dict.fromkeys(keys) if key not in known]
    if len(unknown) == 1:
        check_key(f"--columns {unknown[0]}", unknown[0], known)
    elif unknown:
        hints = (suggestion(key, known, 0.8).lstrip("; ") for key in unknown)
        named = [f"{k} ({hint})" if hint else k for k, hint in zip(unknown, hints, strict=True)]
        raise EmpathyError(
            f"--columns: no such columns: {', '.join(named)}; choose from {' '.join(known)}"
        )


def check_key(place: str, key: str, keys: Collection[str]) -> None:
    if key not in keys:
        hint = suggestion(key, keys, 0.8) or f"; choose from {' '.join(keys)}"
        raise EmpathyError(f"{place}: no such column{hint}")
