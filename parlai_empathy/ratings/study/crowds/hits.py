"""A batch as a Mechanical Turk HIT, and a worker's answers back as submissions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from xml.etree import ElementTree

from markupsafe import Markup

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.items import plain_line
from parlai_empathy.ratings.study import checks
from parlai_empathy.ratings.study.crowds.imports import Submission
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.ratings.study.web import pages

MAX_QUESTION_BYTES = 65_535
_SCHEMA = (
    "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2011-11-11/HTMLQuestion.xsd"
)


@dataclass(frozen=True)
class Work:
    """What Mechanical Turk calls an assignment: one worker's answers to one HIT."""

    id: str
    worker: str
    batch: int
    #: By the names of the form's fields.
    answers: Mapping[str, str]
    seconds: float
    status: str
    is_sandbox: bool


def check_suits_mturk(study: Study) -> None:
    if study.design.is_live:
        raise EmpathyError(
            f"{study.folder}: a {study.design.kind} study needs our server; "
            "use serve, and put its link in a survey HIT"
        )


def batch_key(design: Design, batch: int) -> str:
    return f"empathy-{design.id}-{batch}"


def batch_numbers(design: Design) -> dict[str, int]:
    return {batch_key(design, batch): batch for batch in range(len(design.batches))}


def batch_fields(design: Design, batch: int) -> dict[str, str]:
    """What differs from HIT to HIT. All of it is HTML already."""
    slots = design.batches[batch]
    shown = [checks.slot_texts(design, slot) for slot in slots]
    speakers = [checks.slot_speakers(design, slot) for slot in slots]
    items = [design.tasks[slot].item for slot in slots if isinstance(slot, int)]
    page = ascii_html(pages.render("hit_items.html", design, shown=shown, speakers=speakers))
    return {
        "batch": batch_key(design, batch),
        "contexts": fingerprint([design.id, sorted(items)]),
        "items": page.replace("\n", ""),
    }


def ascii_html(page: str) -> str:
    """Mechanical Turk refuses 4-byte characters, and its website fills in `${name}`."""
    lines = "\n".join(plain_line(line) for line in page.split("\n") if line.strip())
    return lines.replace("$", "&#36;").encode("ascii", "xmlcharrefreplace").decode()


def hit_page(design: Design, fields: Mapping[str, str], submit_to: str | None) -> str:
    # The fields go in afterwards: on the website they are the `${name}` that `ascii_html` undoes.
    holes = {name: Markup(f"<{name}/>") for name in fields}
    page = ascii_html(pages.render("hit.html", design, submit_to=submit_to, **holes))
    return re.sub(f"<({'|'.join(fields)})/>", lambda hole: fields[hole[1]], page)


def question_xml(design: Design, batch: int, submit_to: str) -> str:
    # No text can close the CDATA section: its ">" is "&gt;" by now.
    page = hit_page(design, batch_fields(design, batch), submit_to)
    question = (
        f'<HTMLQuestion xmlns="{_SCHEMA}"><HTMLContent><![CDATA[{page}]]></HTMLContent>'
        "<FrameHeight>0</FrameHeight></HTMLQuestion>"
    )
    if len(question) > MAX_QUESTION_BYTES:
        raise EmpathyError(
            f"batch {batch + 1} takes {len(question):,} bytes and a HIT holds "
            f"{MAX_QUESTION_BYTES:,}; create the study with a lower --items-per-rater"
        )
    return question


def parse_answer_xml(text: str) -> dict[str, str]:
    """Read a QuestionFormAnswers document. An unreadable one has no answers, and is reported."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return {}
    return {
        answer.findtext("{*}QuestionIdentifier", ""): answer.findtext("{*}FreeText", "").strip()
        for answer in root.findall("{*}Answer")
    }


def submissions(design: Design, work: Work) -> Iterator[Submission]:
    slots = design.batches[work.batch]
    site = "mturk-sandbox" if work.is_sandbox else "mturk"
    for position, slot in enumerate(slots, start=1):
        yield Submission(
            origin=f"{site}:{work.id}:{position}",
            worker=work.worker,
            is_sandbox=work.is_sandbox,
            slot=slot,
            answers={a: work.answers.get(f"q{position}_{a}") for a in design.rubric.aspects},
            seconds=work.seconds / len(slots),
            is_rejected=work.status == "Rejected",
        )
