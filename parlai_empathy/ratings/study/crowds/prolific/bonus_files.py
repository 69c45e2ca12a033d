"""Read a table of bonuses, with the columns `rater` and `amount`."""

from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.files.cells import folded
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study.crowds.prolific.money import Currency


@dataclass(frozen=True)
class ListedBonus:
    #: A participant's id or a pseudonym, in lower case.
    rater: str
    cents: int
    #: The file and line, for messages.
    place: str


def read_bonuses(path: Path, currency: Currency) -> list[ListedBonus]:
    listed = []
    for row in read_table(path, ("rater", "amount")):
        place = f"{path}, line {row.line}"
        if not (rater := folded(row.cells["rater"])):
            raise EmpathyError(f"{place}: no rater")
        listed.append(ListedBonus(rater, currency.parse(row.cells["amount"], place), place))
    if not listed:
        raise EmpathyError(f"{path}: has a header but no rows")
    return listed
