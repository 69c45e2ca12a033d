"""What a rating sheet's columns hold. Writing and reading both go by it."""

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.items import indented
from parlai_empathy.ratings.scheme import scheme_showing
from parlai_empathy.ratings.study import checks
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.store import Study

NUMBER, RATER, KEY = "no.", "rater", "row key"
#: What a rater enters for each of `design.SIDES`.
SIDE_WORDS = {"a": "A", "tie": "same", "b": "B"}
#: A row's key starts with it, so that it has the format's version and is never taken for a number.
SHEET_FORMAT = "k1"


def check_suits_sheets(study: Study) -> None:
    if study.design.is_live:
        raise EmpathyError(
            f"{study.folder}: a {study.design.kind} study is live, and has nothing to put on a "
            "sheet; use serve"
        )


def row_key(study: Study, task: int) -> str:
    """Name a task in a way that tells a rater nothing of its system."""
    return f"{SHEET_FORMAT}-{fingerprint([study.owner_token, task])[:12]}"


def shown_texts(design: Design, task: int) -> dict[str, str]:
    """Give what a rater reads for the task, by the heading of its column."""
    context, replies = checks.slot_texts(design, task)
    noun = "reply" if context else "conversation"
    headings = [f"{noun} A", f"{noun} B"] if design.is_comparison else [noun]
    texts = dict(zip(headings, replies, strict=True))
    if not context:
        return texts
    lines = scheme_showing(context).transcript(context, checks.slot_speakers(design, task))
    texts = {heading: text or "(no reply)" for heading, text in texts.items()}
    return {"context": "\n".join(map(indented, lines)), **texts}
