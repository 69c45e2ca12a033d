"""Publish a study through Mechanical Turk's API, and follow it up."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any
from urllib.parse import urlsplit

from parlai_empathy.errors import EmpathyError, counted, first_line, import_extra
from parlai_empathy.ratings.study.crowds import hits
from parlai_empathy.ratings.study.crowds.imports import store_submissions
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.ratings.study.web.serving import is_loopback

_CENT = Decimal("0.01")
_DAY = 86_400
_ENDPOINTS = {
    "live": "https://mturk-requester.us-east-1.amazonaws.com",
    "sandbox": "https://mturk-requester-sandbox.us-east-1.amazonaws.com",
}
_WORKER_SITES = {"live": "https://www.mturk.com", "sandbox": "https://workersandbox.mturk.com"}
# Amazon's own qualifications, which cost nothing.
_APPROVAL_RATE, _LOCALE = "000000000000000000L0", "00000000000000000071"


@dataclass(frozen=True)
class Cost:
    hits: int
    assignments: int
    rewards: Decimal
    fees: Decimal

    @property
    def total(self) -> Decimal:
        return self.rewards + self.fees

    def __str__(self) -> str:
        return (
            f"{counted(self.hits, 'HIT')}, {counted(self.assignments, 'assignment')}: "
            f"${self.rewards:,.2f} in rewards + ${self.fees:,.2f} in fees = ${self.total:,.2f}"
        )


def parse_dollars(text: str, flag: str) -> Decimal:
    if not re.fullmatch(r"\d{1,7}(\.\d{1,2})?|\.\d{1,2}", text, re.ASCII) or not Decimal(text):
        raise EmpathyError(f"{flag} {text}: write dollars above 0, such as 1.50")
    return Decimal(text).quantize(_CENT)


def estimate(study: Study, reward: Decimal) -> Cost:
    """Price the study's HITs at this reward.

    The fee is 20%, or 40% from 10 assignments a HIT, and at least a cent an assignment.
    """
    hits.check_suits_mturk(study)
    count, each = len(study.design.batches), study.design.settings.raters_per_item
    rate = Decimal("0.4" if each >= 10 else "0.2")
    fee = max(_CENT, (reward * rate).quantize(_CENT, ROUND_HALF_UP))
    return Cost(count, count * each, count * each * reward, count * each * fee)


def published_hits(study: Study, live: bool) -> dict[int, str]:
    """HIT ids by batch, as far as this study has recorded them."""
    query = "SELECT batch, hit_id FROM hits WHERE site = ? ORDER BY batch"
    return {row["batch"]: row["hit_id"] for row in study.rows(query, _site(live))}


def _site(live: bool) -> str:
    return "live" if live else "sandbox"


def _endpoint(site: str) -> str:
    """Give the address of the site's API.

    Only a mock may stand in: any other address could be the live site without --live.
    """
    if not (mock := os.environ.get("AWS_ENDPOINT_URL_MTURK")):
        return _ENDPOINTS[site]
    if not is_loopback(urlsplit(mock).hostname or ""):
        raise EmpathyError(f"AWS_ENDPOINT_URL_MTURK={mock}: only a mock on loopback; unset it")
    return mock


class Requester:
    """One study on one site: the sandbox, unless `live`."""

    def __init__(self, study: Study, live: bool = False) -> None:
        hits.check_suits_mturk(study)
        self._study, self._design, self._live = study, study.design, live
        self._site = _site(live)
        boto3 = import_extra("boto3", "study")
        self._errors = import_extra("botocore.exceptions", "study")
        # Standard mode backs off on throttling and on 5xx, and gives up in the end.
        retries = {"mode": "standard", "total_max_attempts": 8}
        config = import_extra("botocore.config", "study").Config(retries=retries)
        with self._plain_errors():
            self._client = boto3.Session().client(
                "mturk", "us-east-1", endpoint_url=_endpoint(self._site), config=config
            )

    def publish(
        self, reward: Decimal, max_cost: Decimal | None = None, countries: Sequence[str] = ()
    ) -> str:
        cost = estimate(self._study, reward)
        if self._live and max_cost is None:
            raise EmpathyError(f"--live spends real money ({cost}): give --max-cost DOLLARS too")
        if max_cost is not None and cost.total > max_cost:
            raise EmpathyError(f"--max-cost {max_cost}: too low for {cost}")
        if wrong := [code for code in countries if not re.fullmatch("[A-Z]{2}", code)]:
            raise EmpathyError(f"--countries {wrong[0]}: write two capitals for each, as in US,GB")
        # All are checked for size before the first is paid for.
        submit_to = f"{_WORKER_SITES[self._site]}/mturk/externalSubmit"
        questions = [hits.question_xml(self._design, n, submit_to) for n in range(cost.hits)]
        with self._plain_errors():
            self._listed_hits()
            known = published_hits(self._study, self._live)
            query = "SELECT reward FROM hits WHERE site = ?"
            for (earlier,) in self._study.rows(query, self._site):
                if Decimal(earlier) != reward:
                    raise EmpathyError(f"--reward {reward}: this study's other HITs pay {earlier}")
            for batch, question in enumerate(questions):
                if batch not in known:
                    self._create(batch, question, reward, countries)
        return (
            f"{self._site}: {counted(cost.hits - len(known), 'HIT')} made, "
            f"{counted(len(known), 'was', 'were')} there; {cost}"
        )

    def status(self) -> str:
        with self._plain_errors():
            listed = self._listed_hits()
            work = Counter(w["AssignmentStatus"].lower() for _, w in self._assignments(listed))
        now = datetime.now(UTC)
        still_open = [hit for hit in listed.values() if hit["Expiration"] > now]
        work["on offer"] = sum(hit["NumberOfAssignmentsAvailable"] for hit in still_open)
        work["in progress"] = sum(hit["NumberOfAssignmentsPending"] for hit in listed.values())
        states = ("on offer", "in progress", "submitted", "approved", "rejected")
        return (
            f"{self._site}: {len(listed):,} of "
            f"{counted(len(self._design.batches), 'HIT is', 'HITs are')} there, "
            f"{len(listed) - len(still_open):,} of them expired; assignments: "
            + ", ".join(f"{work[state]:,} {state}" for state in states)
        )

    def collect(self) -> str:
        with self._plain_errors():
            return self._store(self._assignments(self._existing_hits()))

    def approve(self) -> str:
        """Pay for all submitted work, flagged or not. It is stored first."""
        with self._plain_errors():
            assignments = self._assignments(self._existing_hits())
            stored = self._store(assignments)
            waiting = [work for _, work in assignments if work["AssignmentStatus"] == "Submitted"]
            for work in waiting:
                self._approve(work["AssignmentId"])
        return f"{stored}\n{self._site}: {counted(len(waiting), 'assignment')} approved"

    def expire(self) -> str:
        with self._plain_errors():
            now = datetime.now(UTC)
            still_open = [hit for hit in self._existing_hits().values() if hit["Expiration"] > now]
            for hit in still_open:
                past = datetime(2015, 1, 1, tzinfo=UTC)
                self._client.update_expiration_for_hit(HITId=hit["HITId"], ExpireAt=past)
        return (
            f"{self._site}: {counted(len(still_open), 'HIT')} expired; work in progress can still "
            "come in"
        )

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (self._errors.BotoCoreError, self._errors.ClientError) as error:
            raise EmpathyError(
                f"Mechanical Turk ({self._site}): {first_line(error)}; "
                "it is safe to run the command again"
            ) from error

    def _pages(self, operation: str, key: str, **request: Any) -> Iterator[dict[str, Any]]:
        paginator = self._client.get_paginator(operation)
        for page in paginator.paginate(**request, PaginationConfig={"PageSize": 100}):
            yield from page.get(key, ())

    def _listed_hits(self) -> dict[int, dict[str, Any]]:
        """This study's HITs on the site, by batch. Any that a crash left unrecorded are recorded.

        A request token alone would not do: it lasts for 24 hours.
        """
        batches, listed = hits.batch_numbers(self._design), {}
        for hit in self._pages("list_hits", "HITs"):
            if (batch := batches.get(hit.get("RequesterAnnotation", ""))) is not None:
                self._record(batch, hit["HITId"], hit["Reward"])
                listed[batch] = hit
        return listed

    def _existing_hits(self) -> dict[int, dict[str, Any]]:
        if listed := self._listed_hits():
            return listed
        hint = "" if self._live else "; for the live site, add --live"
        raise EmpathyError(f"{self._study.folder}: has no HITs on the {self._site} site{hint}")

    def _record(self, batch: int, hit_id: str, reward: str) -> None:
        statement = "INSERT OR IGNORE INTO hits VALUES (?, ?, ?, ?)"
        self._study.execute(statement, self._site, batch, hit_id, reward)

    def _create(self, batch: int, question: str, reward: Decimal, countries: Sequence[str]) -> None:
        key, settings = hits.batch_key(self._design, batch), self._design.settings
        try:
            hit_id = self._client.create_hit(
                Title="Rate replies in short conversations",
                Description="Read short conversations and rate the replies, for research. "
                "Some of the stories are upsetting.",
                Keywords="conversation, rating, research",
                Question=question,
                Reward=str(reward),
                MaxAssignments=settings.raters_per_item,
                AssignmentDurationInSeconds=3600,
                LifetimeInSeconds=7 * _DAY,
                AutoApprovalDelayInSeconds=7 * _DAY,
                QualificationRequirements=_qualifications(countries),
                RequesterAnnotation=key,
                UniqueRequestToken=key,
            )["HIT"]["HITId"]
        except self._errors.ClientError as error:
            # A retry after a lost reply, or a HIT too new to be listed. The message has its id.
            if not re.search("hitalreadyexists|already exists", str(error.response), re.IGNORECASE):
                raise
            if not (match := re.search(r"\b[A-Z0-9]{30}\b", str(error))):
                if batch in self._listed_hits():
                    return
                raise
            hit_id = match[0]
        self._record(batch, hit_id, str(reward))

    def _approve(self, assignment: str) -> None:
        try:
            self._client.approve_assignment(AssignmentId=assignment)
        except self._errors.ClientError:
            # A retry after a lost reply finds it approved already.
            current = self._client.get_assignment(AssignmentId=assignment)["Assignment"]
            if current["AssignmentStatus"] != "Approved":
                raise

    def _assignments(self, listed: dict[int, dict[str, Any]]) -> list[tuple[int, dict[str, Any]]]:
        """Earliest first: of two views of one context, the first is the one that counts."""
        assignments = [
            (batch, work)
            for batch, hit in listed.items()
            for work in self._pages("list_assignments_for_hit", "Assignments", HITId=hit["HITId"])
        ]
        return sorted(assignments, key=lambda pair: pair[1]["SubmitTime"])

    def _store(self, assignments: Sequence[tuple[int, dict[str, Any]]]) -> str:
        works = (
            hits.Work(
                id=work["AssignmentId"],
                worker=work["WorkerId"],
                batch=batch,
                answers=hits.parse_answer_xml(work.get("Answer", "")),
                seconds=(work["SubmitTime"] - work["AcceptTime"]).total_seconds(),
                status=work["AssignmentStatus"],
                is_sandbox=not self._live,
            )
            for batch, work in assignments
        )
        answered = (item for work in works for item in hits.submissions(self._design, work))
        return f"{self._site}: {store_submissions(self._study, answered)}"


def _qualifications(countries: Sequence[str]) -> list[dict[str, Any]]:
    required: list[dict[str, Any]] = [
        {
            "QualificationTypeId": _APPROVAL_RATE,
            "Comparator": "GreaterThanOrEqualTo",
            "IntegerValues": [95],
        }
    ]
    if countries:
        places = [{"Country": code} for code in countries]
        required.append(
            {"QualificationTypeId": _LOCALE, "Comparator": "In", "LocaleValues": places}
        )
    return required
