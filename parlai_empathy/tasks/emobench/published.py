"""GPT-4's answers as EmoBench's authors published them in 2024, and the figures that they give."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from parlai_empathy.core.display import Grid
from parlai_empathy.core.samples import Answer, Record, Sample
from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.literals import literal
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.tasks.emobench.corpus import LETTERS
from parlai_empathy.tasks.emobench.prompts import turn_of, worded
from parlai_empathy.tasks.published import published_table

_GPT_4 = {"ea": 75.50, "eu": 59.75}
_NOTE = (
    "From the answers that Sabour et al. 2024 published: to an earlier version of the items, with "
    "other prompts, by the vote of five samples in each of four orders."
)
#: What the columns of each question start with.
_PREFIXES = {"ea": ("",), "eu": ("emo_", "cause_")}
_SAMPLES = 5


def figures(part: str) -> Grid:
    return published_table(["EmoBench (%)"], [("GPT-4", _GPT_4[part])], _NOTE)


def part_of(first_lines: Sequence[str]) -> str | None:
    """Give the part that a table of the authors' answers is for; None for any other file."""
    header = "".join(first_lines[:1]).lower()
    if not re.search(r"res[ _]1\b", header) or "choices" not in header:
        return None
    return "eu" if re.search("cause[ _]label", header) else "ea"


def files_of_orders(path: Path, orders: int) -> list[Path]:
    """The authors saved the further orders of gpt-4-en.csv as gpt-4-en1.csv and so on."""
    further = (path.with_stem(f"{path.stem}{number}") for number in range(1, orders))
    return [path, *filter(Path.is_file, further)]


def read_answers(paths: Sequence[Path], part: str) -> list[Record]:
    """Read a file for each order. Each row has its own choices and label, and no id."""
    prefixes, records = _PREFIXES[part], []
    names = ["choices", "label", *(f"res_{number + 1}" for number in range(_SAMPLES))]
    tables = [read_table(path, [p + name for p in prefixes for name in names]) for path in paths]
    for order, (path, rows) in enumerate(zip(paths, tables, strict=True), start=1):
        if not rows:
            raise EmpathyError(f"{path}: holds no answers")
        if len(rows) != len(tables[0]):
            raise EmpathyError(
                f"{path}: has {counted(len(rows), 'row')}, and {paths[0]} {len(tables[0])}"
            )
        for number, row in enumerate(rows, start=1):
            for index, prefix in enumerate(prefixes):
                cells = {name: row.cells[prefix + name] for name in names}
                turn = turn_of(order, index, len(prefixes))
                records.append(_record(cells, f"row{number}", turn, f"{path}, line {row.line}"))
    return records


def _record(cells: Mapping[str, str], item_id: str, turn: int, place: str) -> Record:
    choices, right = literal(cells["choices"]), as_whole_number(cells["label"])
    if not isinstance(choices, list) or not 2 <= len(choices) <= len(LETTERS):
        raise EmpathyError(f"{place}: Choices is not a list of 2 to {len(LETTERS)} texts")
    if right is None or right >= len(choices):
        raise EmpathyError(f"{place}: Label is not the place of a choice, counted from 0")
    prompt = worded("", [" ".join(str(choice).split()) for choice in choices], "")
    replies = [cell for name, cell in cells.items() if name.startswith("res_")]
    return Record(Sample(prompt, (LETTERS[right],), item_id, turn), Answer(_vote(replies)))


def _vote(replies: Sequence[str]) -> str:
    """Give the commonest letter, or of several the first that was seen; "" if there is none.

    Of a reply with several letters the authors counted the last. Our own parser would call it
    unclear, and so would not give their figures.
    """
    bracketed = (re.findall(r"\(([a-h])\)", reply) for reply in replies)
    votes = Counter(letters[-1].upper() for letters in bracketed if letters)
    return votes.most_common(1)[0][0] if votes else ""
