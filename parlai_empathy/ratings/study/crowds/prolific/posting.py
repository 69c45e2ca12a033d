"""A study as it stands on Prolific, beside what our own pages know of its raters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study.crowds.prolific.api import ADDRESS_VARIABLE, Api, Json
from parlai_empathy.ratings.study.crowds.prolific.money import Currency
from parlai_empathy.ratings.study.crowds.prolific.record import Record, load_record, save_record
from parlai_empathy.ratings.study.standing import Standing, standings
from parlai_empathy.ratings.study.store import Study

DRAFT = "UNPUBLISHED"
#: The states of a submission, in Prolific's words.
AWAITING_REVIEW, REJECTED = "AWAITING REVIEW", "REJECTED"
UNDER_WAY = ("RESERVED", "ACTIVE")
#: These get no reward, and Prolific offers their places again by itself.
GIVEN_UP = ("RETURNED", "TIMED-OUT")


@dataclass(frozen=True)
class Participation:
    """What Prolific calls a submission: one participant's place in the study."""

    id: str
    participant: str
    status: str
    #: The completion code that they went back with.
    code: str | None
    minutes: float | None
    #: None if they never reached our pages under this id.
    standing: Standing | None


def calculated_cost(api: Api, reward: int, places: int) -> int:
    body = {"reward": reward, "total_available_places": places}
    return round(api.post("study-cost-calculator/", body, may_repeat=True)["total_cost"])


def check_same_service(study: Study, api: Api, record: Record) -> None:
    if record.is_stand_in and not api.is_stand_in:
        raise EmpathyError(
            f"{study.folder}: was drafted on a stand-in; set {ADDRESS_VARIABLE} to it again, "
            "or create a new study for Prolific itself"
        )
    if api.is_stand_in and not record.is_stand_in:
        raise EmpathyError(f"{study.folder}: is on Prolific itself; unset {ADDRESS_VARIABLE}")


def listing(heading: str, reasons: Sequence[tuple[Participation, str]]) -> Iterator[str]:
    """Give a heading and a line for each participant, or nothing if there are none."""
    if reasons:
        yield heading
        yield from (f"  {entry.participant}: {reason}" for entry, reason in reasons)


class Posting:
    """A drafted or published study, as one command finds it."""

    def __init__(self, study: Study) -> None:
        record = load_record(study)
        if not record or not record.study_id:
            raise EmpathyError(f"{study.folder}: is not on Prolific yet; run empathy study draft")
        self.study, self.record, self.api = study, record, Api()
        check_same_service(study, self.api, record)
        self.id, self.currency = record.study_id, Currency(record.currency)
        self.path = f"studies/{self.id}/"
        self.details: Json = self.api.get(self.path)

    @property
    def status(self) -> str:
        return self.details["status"]

    @property
    def places(self) -> int:
        return round(self.details["total_available_places"])

    @property
    def reward(self) -> int:
        return round(self.details["reward"])

    @cached_property
    def participations(self) -> list[Participation]:
        listed = self.api.listed("submissions/", study=self.id, ordering="started_at")
        # Read second, so that whoever has finished on Prolific has finished here too.
        with self.study.transaction(writes=False):
            known = {standing.name: standing for standing in standings(self.study)}
        return [
            Participation(
                id=entry["id"],
                participant=entry["participant_id"],
                status=entry["status"],
                code=entry.get("study_code"),
                minutes=_minutes(entry),
                standing=known.get(entry["participant_id"]),
            )
            for entry in listed
        ]

    def whole_cost(self, places: int | None = None) -> int:
        """Give the cost of the study with every place filled, and of the bonuses paid so far."""
        places = places or self.places
        # The calculator knows the account's fee. The study's workspace may have a higher one.
        projected = self.api.get(f"{self.path}cost/", is_projected="true")["rewards"]
        amounts = (projected[part]["amount"] for part in ("rewards", "fees", "tax"))
        scaled = round(sum(amounts) * places / self.places)
        bonuses = sum(payment.cost for payment in self.record.payments)
        return max(scaled, calculated_cost(self.api, self.reward, places)) + bonuses

    def check_funds(self, cost: int) -> None:
        funds = self.api.get(f"workspaces/{self.record.workspace}/balance/")["available_balance"]
        if funds < cost:
            show = self.currency.show
            raise EmpathyError(
                f"this takes {show(cost)}, and the workspace has {show(funds)}; "
                "add money on Prolific's website"
            )

    def save(self) -> None:
        save_record(self.study, self.record)


def _minutes(entry: Json) -> float | None:
    if not entry.get("completed_at"):
        return None
    start, end = (datetime.fromisoformat(entry[key]) for key in ("started_at", "completed_at"))
    return (end - start).total_seconds() / 60
