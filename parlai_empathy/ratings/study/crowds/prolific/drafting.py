"""Price a study on Prolific, and make its draft. Neither spends anything."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings.study.crowds import address
from parlai_empathy.ratings.study.crowds.prolific import advert
from parlai_empathy.ratings.study.crowds.prolific.api import Api, Declined, Json, Unanswered
from parlai_empathy.ratings.study.crowds.prolific.money import Currency
from parlai_empathy.ratings.study.crowds.prolific.posting import (
    DRAFT,
    calculated_cost,
    check_same_service,
)
from parlai_empathy.ratings.study.crowds.prolific.record import Record, load_record, save_record
from parlai_empathy.ratings.study.exits import Exit, save_exits
from parlai_empathy.ratings.study.standing import places_needed
from parlai_empathy.ratings.study.store import Study

#: How long an unanswered request for a draft is given to show in the project's list.
_LISTING_SECONDS = 300
_SUSPECT_MULTIPLE = 4


@dataclass(frozen=True)
class Offer:
    #: As typed, in the workspace's currency.
    reward: str
    minutes: int
    #: By default, as many as the study needs.
    places: int | None = None
    #: By default, the account's only one.
    project: str | None = None
    filter_set: str | None = None


def estimate(study: Study, offer: Offer) -> Iterator[str]:
    api = Api()
    record = _record(study, api, offer.project)
    yield from _price(api, record, _terms(study, record, offer))


def draft(study: Study, offer: Offer, public_address: str) -> Iterator[str]:
    """Make the study's one draft, or change it. The served pages learn its completion codes."""
    api, link = Api(), address.raters_link(study, public_address)
    if address.is_local(link) and not api.is_stand_in:
        raise EmpathyError(f"--address {public_address}: raters on the internet cannot reach that")
    record = _record(study, api, offer.project)
    existing = _existing(study, api, record)
    is_published = existing is not None and existing["status"] != DRAFT
    # A published study is refused below, whether or not it needs more raters.
    terms = _terms(study, record, replace(offer, places=1) if is_published else offer)
    price = list(_price(api, record, terms))
    fields = terms | advert.link_fields(study, link)
    if offer.filter_set:
        fields["filter_set_id"] = offer.filter_set
    codes = advert.completion_codes(study)
    ways_out = {way: Exit(code, api.completion_link(code)) for way, code in codes.items()}
    if existing:
        record.study_id, record.draft_sent_at = existing["id"], None
        save_record(study, record)
        if is_published:
            save_exits(study, ways_out)  # This folder may be a backup from before the draft.
            raise EmpathyError(
                f"{study.folder}: is published already, as {existing['id']}, so its terms are "
                "fixed; refill adds places"
            )
        details = api.patch(f"studies/{existing['id']}/", fields)
    else:
        details = _create(study, api, record, advert.first_fields(study.design) | fields)
    save_exits(study, ways_out)
    yield f"Prolific: draft {details['id']} {'updated' if existing else 'made'}"
    yield from price
    if not details.get("filters") and not details.get("filter_set_id"):
        yield "Anyone may take part. To choose who, use --filter-set or Prolific's website."


def _record(study: Study, api: Api, project: str | None) -> Record:
    if record := load_record(study):
        check_same_service(study, api, record)
        if project in (None, record.project):
            return record
        if record.study_id or record.draft_sent_at:
            raise EmpathyError(f"--project {project}: {study.folder} is in {record.project}")
    if project is not None and not project.isalnum():
        raise EmpathyError(f"--project {project}: give the project's id, not its name")
    project = project or _only_project(api)
    workspace = api.get(f"projects/{project}/")["workspace"]
    currency = api.get(f"workspaces/{workspace}/balance/")["currency_code"]
    return Record(project, workspace, currency, api.is_stand_in)


def _only_project(api: Api) -> str:
    """Give the id of the account's one project, and refuse to choose among several.

    Prolific would take the oldest project, and with it whichever workspace's money.
    """
    projects = {
        project["id"]: f"{workspace['title']}: {project['title']}"
        for workspace in api.listed("workspaces/", by_offset=True)
        for project in api.listed(f"workspaces/{workspace['id']}/projects/", by_offset=True)
    }
    if not projects:
        raise EmpathyError("the account has no project; make one on Prolific's website")
    if len(projects) > 1:
        choices = ", ".join(f"{number} ({title})" for number, title in projects.items())
        raise EmpathyError(f"give --project, as one of {choices}")
    return next(iter(projects))


def _terms(study: Study, record: Record, offer: Offer) -> Json:
    if not (reward := Currency(record.currency).parse(offer.reward, "--reward")):
        raise EmpathyError(f"--reward {offer.reward}: give an amount above 0")
    if not (places := offer.places or places_needed(study)):
        raise EmpathyError(f"{study.folder}: has all the raters that it needs")
    return {
        "reward": reward,
        "total_available_places": places,
        "estimated_completion_time": offer.minutes,
    }


def _price(api: Api, record: Record, terms: Json) -> Iterator[str]:
    show = Currency(record.currency).show
    reward, places = terms["reward"], terms["total_available_places"]
    minutes = terms["estimated_completion_time"]
    total, hourly = calculated_cost(api, reward, places), reward * 60 // minutes
    rates = api.get(
        "reward-recommendations/", workspace_id=record.workspace, currency=record.currency
    )[0]
    yield (
        f"{counted(places, 'place')} at {show(reward)}: {show(places * reward)} in rewards + "
        f"{show(total - places * reward)} in fees and tax = {show(total)}"
    )
    verdict = ", which is too little" if hourly < rates["min_reward_per_hour"] else ""
    if hourly > _SUSPECT_MULTIPLE * rates["recommended_reward_per_hour"]:
        verdict = ", which is so much that --reward may be mistyped"
    yield (
        f"At {counted(minutes, 'minute')} that is {show(hourly)} an hour{verdict}. Prolific asks "
        f"for at least {show(rates['min_reward_per_hour'])}, and recommends "
        f"{show(rates['recommended_reward_per_hour'])}."
    )


def _existing(study: Study, api: Api, record: Record) -> Json | None:
    if record.study_id:
        try:
            return api.get(f"studies/{record.study_id}/")
        except Declined as error:
            if error.status != 404:  # Otherwise the draft was deleted on the website.
                raise
    name = advert.internal_name(study.design)
    listed = api.listed(f"projects/{record.project}/studies/", ordering="-date_created")
    ours = [entry for entry in listed if entry.get("internal_name") == name]
    if len(ours) > 1:
        raise EmpathyError(
            f"Prolific has {len(ours)} studies with the internal name {name}; "
            "rename or delete all but one on its website"
        )
    return ours[0] if ours else None


def _create(study: Study, api: Api, record: Record, fields: Json) -> Json:
    if record.draft_sent_at and time.time() < record.draft_sent_at + _LISTING_SECONDS:
        raise EmpathyError(
            "an earlier request for the draft got no answer, and Prolific does not list it; "
            f"in case it still comes, run this again in {_LISTING_SECONDS // 60} minutes"
        )
    record.study_id, record.draft_sent_at = None, time.time()
    save_record(study, record)
    try:
        details = api.post("studies/", {**fields, "project": record.project}, may_repeat=False)
    except Unanswered as error:
        raise EmpathyError(f"{error}; it is safe to run the command again") from error
    except Declined:
        record.draft_sent_at = None
        save_record(study, record)
        raise
    record.study_id, record.draft_sent_at = details["id"], None
    save_record(study, record)
    return details
