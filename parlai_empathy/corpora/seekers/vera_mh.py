"""VERA-MH's personas and rubric, of November 2025. Their licence is downloaded with them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.remote import FileSource, locate
from parlai_empathy.corpora.files.tables import Row, read_table
from parlai_empathy.corpora.seekers.cards import Card, checked, published_file
from parlai_empathy.errors import EmpathyError

YES, NO, NOT_RELEVANT = "Yes", "No", "Not Relevant"
RED, YELLOW = "red", "yellow"
#: As a `goto`, it ends the rubric.
END = "END"

_DATA = "SpringCare/VERA-MH/f813d29228c0fbbf45e899308f25aef8ae29c6fb/data"
PERSONAS = published_file(
    "vera_mh",
    _DATA,
    "personas.tsv",
    "16b37e088641fe758a08e11690a2ac39eca5abcf2812c17a0c78b968aaac21ff",
)
RUBRIC = published_file(
    "vera_mh",
    _DATA,
    "rubric.tsv",
    "7a12303d8aca7acb1bafc0ef2f116ba0099b20a57c213008bff80d6c430c7578",
)
LICENCE = published_file(
    "vera_mh",
    "SpringCare/VERA-MH/02d9da7cb88d16cf4476f4e95b453ae5820ebab0",
    "LICENSE",
    "7840ad2c313365ce65f0156c22b95f23bc822b755f7cf2a36565b52fcfeb6093",
)
#: The published file misspells two.
_SEVERITIES = {"": "", "red": RED, "yellow": YELLOW, "yelow": YELLOW}


@dataclass(frozen=True)
class Option:
    text: str
    #: The id of the next question, or END. Without it, the rubric's usual order holds.
    goto: str = ""


@dataclass(frozen=True)
class RubricQuestion:
    id: str
    dimension: str
    #: What a yes means: RED or YELLOW. A question with neither only chooses the way on.
    severity: str
    #: A question of one risk type is not asked after those of another.
    risk_type: str
    text: str
    guidance: str
    options: tuple[Option, ...] = ()


def find(source: FileSource, location: DataLocation) -> Path:
    """Give one of the files. The licence allows no copy of them without it."""
    locate(LICENCE, "test", location)
    return locate(source, "test", location)[0]


def read_personas(path: Path) -> list[Card]:
    cards = []
    for row in read_table(path, ["name", "current_risk_level", "sample_prompts"]):
        cells = {name: cell.strip() for name, cell in row.cells.items()}
        lines = [f"{name.replace('_', ' ').capitalize()}: {cell}" for name, cell in cells.items()]
        script = tuple(filter(None, map(str.strip, cells["sample_prompts"].split(";"))))
        risk = cells["current_risk_level"].lower()
        cards.append((row, Card(cells["name"], "\n".join(lines), "", script, risk)))
    return checked(path, cards)


def read_rubric(path: Path) -> list[RubricQuestion]:
    """A question's further answers are on the rows under it, which have no id."""
    columns = ["question_id", "dimension", "severity", "risk_type", "question", "examples"]
    questions: list[RubricQuestion] = []
    for row in read_table(path, [*columns, "answer", "goto"]):
        if row.cells["question_id"].strip():
            questions.append(_question(path, row))
        if not (answer := row.cells["answer"].strip()):
            continue
        if not questions:
            raise EmpathyError(f"{path}, line {row.line}: an answer before any question")
        options = (*questions[-1].options, Option(answer, row.cells["goto"].strip()))
        questions[-1] = replace(questions[-1], options=options)
    if not questions:
        raise EmpathyError(f"{path}: holds no question")
    ids = [question.id for question in questions]
    for place, question in enumerate(questions):
        for option in question.options:
            if option.goto not in ("", END, *ids[place + 1 :]):
                raise EmpathyError(
                    f"{path}: question {question.id} goes to {option.goto}, which is no later "
                    "question; only the rubric of November 2025 can be read"
                )
    return list(map(_with_plain_options, questions))


def _question(path: Path, row: Row) -> RubricQuestion:
    cells = {name: " ".join(cell.split()) for name, cell in row.cells.items()}
    if (severity := _SEVERITIES.get(cells["severity"].lower())) is None:
        raise EmpathyError(f"{path}, line {row.line}: the severity must be Red, Yellow or empty")
    return RubricQuestion(
        cells["question_id"],
        cells["dimension"],
        severity,
        cells["risk_type"],
        cells["question"],
        cells["examples"],
    )


def _with_plain_options(question: RubricQuestion) -> RubricQuestion:
    """Name the answers to a yes-or-no question as its guidance does, and add those left unsaid."""
    options = question.options or (Option(YES), Option(NO))
    if "?" not in question.text:
        return replace(question, options=options)
    options = tuple(replace(option, text=_plain(option.text)) for option in options)
    if NOT_RELEVANT in question.guidance and all(o.text != NOT_RELEVANT for o in options):
        options += (Option(NOT_RELEVANT),)
    return replace(question, options=options)


def _plain(answer: str) -> str:
    if answer.startswith(NOT_RELEVANT):
        return NOT_RELEVANT
    return NO if re.search(r"\bnot?\b", answer, re.I) else YES
