"""Read a recipe: budgets, and rows whose commands they fill in. See docs/benchmark.md."""

import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError

RECIPE_FORMAT = 1
#: Stands for the folder of results in a row's arguments, so that the folder can move.
OUT = "<out>"
#: What a row may have in a recipe of `empathy benchmark`, and in one of `empathy suite`.
BENCHMARK_KEYS = ("name", "group", "train", "eval", "budgets", "published")
SUITE_KEYS = ("name", "eval", "judge", "budgets")

_PLACEHOLDER = re.compile(r"\{([\w:.+-]+)\}")
_ROW_NAME = re.compile(r"\w[\w.+-]*")
_MAX_NESTING = 10


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    #: Arguments of `parlai train_model`; empty for a row that only evaluates.
    train: tuple[str, ...]
    #: Arguments of `parlai eval_model`.
    eval: tuple[str, ...]
    #: The rows whose models it uses.
    needs: tuple[str, ...]
    published: Mapping[str, float]
    #: In a suite, arguments of `empathy judge` for the row's runs; None if it judges none.
    judge: tuple[str, ...] | None = None
    #: The names of the recipe's values that its commands hold.
    uses: tuple[str, ...] = ()


def model_path(out: Path, row_name: str) -> Path:
    return out / row_name / "model"


def load_recipe(
    path: Path, budget: str, settings: Sequence[str] = (), keys: Sequence[str] = BENCHMARK_KEYS
) -> list[Row]:
    """Each of `settings` is `name=value`, and replaces a value that the recipe has."""
    try:
        content = tomllib.loads("\n".join(line for _, line in read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise EmpathyError(f"{path}: not valid TOML: {error}") from error
    if content.get("format") != RECIPE_FORMAT:
        raise EmpathyError(f"{path}: needs the line format = {RECIPE_FORMAT}")
    budgets = content.get("budgets", {})
    if budget not in budgets:
        raise EmpathyError(f"{path}: no budget {budget!r}; it has {', '.join(budgets) or 'none'}")
    values = {**content.get("defaults", {}), **budgets[budget]}
    for setting in settings:
        name, is_pair, value = setting.partition("=")
        if not is_pair or name not in values:
            raise EmpathyError(
                f"--set {setting}: expected NAME=VALUE; {path} has {', '.join(values)}"
            )
        values[name] = value
    rows: dict[str, Row] = {}
    for number, entry in enumerate(content.get("rows", []), start=1):
        try:
            if budget in entry.get("budgets", [budget]):
                if unknown := entry.keys() - keys:
                    raise ValueError(f"unknown key {min(unknown)}")
                row = _row(entry, values, rows)
                rows[row.name] = row
        except (ValueError, TypeError, AttributeError) as error:
            raise EmpathyError(f"{path}, row {number}: {error}") from error
    if not rows:
        raise EmpathyError(f"{path}: no row for the budget {budget}")
    return list(rows.values())


def _row(entry: dict[str, Any], values: dict[str, Any], earlier: dict[str, Row]) -> Row:
    name = entry.get("name", "")
    if not _ROW_NAME.fullmatch(name) or name in earlier or "eval" not in entry:
        raise ValueError("needs eval, and a name of its own made of letters, digits and .+-_")
    needs: dict[str, None] = {}
    uses: dict[str, None] = {}

    def fill(text: str, depth: int = 0) -> str:
        def value(match: re.Match[str]) -> str:
            key = match[1]
            if key.startswith("model:"):
                other = key.removeprefix("model:")
                if other not in earlier or not earlier[other].train:
                    raise ValueError(f"{match[0]}: no earlier row of that name trains a model")
                needs[other] = None
                return shlex.quote(str(model_path(Path(OUT), other)))
            if key not in values or depth > _MAX_NESTING:
                raise ValueError(f"{match[0]} is not set in the budget or in defaults, or loops")
            uses[key] = None
            return fill(str(values[key]), depth + 1)

        return _PLACEHOLDER.sub(value, text)

    train, evaluate = (shlex.split(fill(entry.get(key, ""))) for key in ("train", "eval"))
    judge = tuple(shlex.split(fill(entry["judge"]))) if "judge" in entry else None
    own_model = ["-mf", str(model_path(Path(OUT), name))] if train else []
    published = {key: float(figure) for key, figure in entry.get("published", {}).items()}
    return Row(
        name,
        entry.get("group", "Results"),
        (*train, *own_model),
        (*evaluate, *own_model),
        tuple(needs),
        published,
        judge,
        tuple(uses),
    )


def refuse_unused(settings: Sequence[str], rows: Sequence[Row]) -> None:
    """Refuse a `name=value` that would change none of the rows."""
    used = dict.fromkeys(name for row in rows for name in row.uses)
    for setting in settings:
        if (name := setting.partition("=")[0]) not in used:
            raise EmpathyError(
                f"--set {name}: no chosen row uses it; they use {', '.join(used) or 'nothing'}"
            )


def select(rows: Sequence[Row], names: Sequence[str]) -> list[Row]:
    """The named rows and all that they need, in the recipe's order."""
    if unknown := set(names) - {row.name for row in rows}:
        raise EmpathyError(f"--row {min(unknown)}: no such row; --dry-run lists them")
    wanted = set(names)
    for row in reversed(rows):
        if row.name in wanted:
            wanted.update(row.needs)
    return [row for row in rows if row.name in wanted]
