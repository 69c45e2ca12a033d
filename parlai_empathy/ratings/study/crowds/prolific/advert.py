"""What Prolific is told of a study: the text that participants see, and the ways out."""

import hmac
import html

from parlai_empathy.ratings.study import exits
from parlai_empathy.ratings.study.crowds.prolific.api import Json
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.store import Study

_TITLES = {
    "likert": "Rate replies in short conversations",
    "pairwise": "Compare replies in short conversations",
    "chat": "Chat with a chatbot, and rate it",
    "collection": "Have two short text chats with another participant",
}
#: Prolific's type for each code, and what it tells a participant whom it asks to return.
_CODES = {
    exits.COMPLETED: ("COMPLETED", None),
    exits.NO_CONSENT: ("NO_CONSENT", "You did not agree to take part."),
    exits.FULL: ("OTHER", "The study ran out of work. Any work you did is paid as a bonus."),
    exits.PARTNER_LEFT: ("OTHER", "You were left without a partner. Your time is paid as a bonus."),
}


def internal_name(design: Design) -> str:
    """The name by which a draft is found again when its id never arrived."""
    return f"empathy-{design.id}"


def completion_codes(study: Study) -> dict[str, str]:
    """Give each outcome's code. It is the same at every call, and no rater can work it out."""
    secret = study.owner_token.encode()
    return {
        outcome: "C" + hmac.new(secret, outcome.encode(), "sha256").hexdigest()[:7].upper()
        for outcome in exits.OUTCOMES
    }


def link_fields(study: Study, link: str) -> Json:
    """Give the fields that bring a participant to our pages, and back."""
    codes = []
    for outcome, code in completion_codes(study).items():
        code_type, reason = _CODES[outcome]
        action = {"action": "MANUALLY_REVIEW"}
        if reason:
            action = {"action": "REQUEST_RETURN", "return_reason": reason}
        codes.append({"code": code, "code_type": code_type, "actions": [action]})
    return {
        "external_study_url": link + "?PROLIFIC_PID={{%PROLIFIC_PID%}}",
        "prolific_id_option": "url_parameters",
        "completion_codes": codes,
    }


def first_fields(design: Design) -> Json:
    """Give the fields that a draft starts with, which its owner may then edit on the website."""
    texts = (design.rubric.instructions, design.rubric.consent)
    paragraphs = [part for text in texts for part in text.split("\n") if part.strip()]
    fields: Json = {
        "name": _TITLES[design.kind],
        "internal_name": internal_name(design),
        "description": "".join(f"<p>{html.escape(part)}</p>" for part in paragraphs),
        "study_labels": ["writing_task" if design.kind == "collection" else "ai_evaluation"],
        "content_warnings": ["sensitive"],
        "content_warning_details": "Personal stories, some of which may be upsetting.",
    }
    if design.kind == "collection":
        # Everyone eligible sees it at once, so that partners arrive together.
        fields["naivety_distribution_rate"] = 0
    return fields
