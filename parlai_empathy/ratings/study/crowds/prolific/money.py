"""Amounts of money. Here they are whole cents or pence, as in most of Prolific's API."""

import re
from dataclasses import dataclass
from decimal import Decimal

from parlai_empathy.errors import EmpathyError

_SIGNS = {"GBP": "£", "USD": "$"}
# Three digits after the mark could be thousands, so 1.500 and 1,500 are refused.
_AMOUNT = re.compile(r"\d{1,7}([.,]\d{1,2})?|\.\d{1,2}", re.ASCII)


@dataclass(frozen=True)
class Currency:
    #: As in ISO 4217. A workspace has one.
    code: str

    def show(self, cents: int) -> str:
        return f"{_SIGNS.get(self.code, self.code + ' ')}{Decimal(cents) / 100:,.2f}"

    def parse(self, text: str, place: str) -> int:
        """Give the cents of `1.50`, `1,50` or `£1.50`. Another currency's sign is refused."""
        number = text.strip()
        for mark in (self.code, _SIGNS.get(self.code, "")):
            number = number.removeprefix(mark).removesuffix(mark).strip()
        if not _AMOUNT.fullmatch(number):
            raise EmpathyError(f"{place}: {text!r} is not an amount in {self.code}, such as 1.50")
        return int(Decimal(number.replace(",", ".")) * 100)


def decimal_text(cents: int) -> str:
    return f"{Decimal(cents) / 100:.2f}"


@dataclass(frozen=True)
class Permission:
    """What the researcher allowed a command to spend."""

    #: Without it, a command only says what it would do.
    is_live: bool = False
    #: As typed: the most that the whole study may cost, with bonuses, fees and tax.
    max_cost: str | None = None

    def check(self, total: int, currency: Currency) -> None:
        """Refuse a step that would take the whole study's cost to `total`, past the cap."""
        cost = f"the whole study could then cost {currency.show(total)}"
        if self.max_cost is None:
            if self.is_live:
                raise EmpathyError(f"--live spends real money, and {cost}: give --max-cost too")
        elif total > currency.parse(self.max_cost, "--max-cost"):
            raise EmpathyError(f"--max-cost {self.max_cost}: too low, as {cost}")


def how_to_spend(total: int) -> str:
    return f"Nothing was spent. To do it, add --live --max-cost {decimal_text(total)}"
