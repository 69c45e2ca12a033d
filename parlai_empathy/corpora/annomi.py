"""AnnoMI (Wu et al. 2022): what therapists do in motivational interviews, labelled by experts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.cells import as_whole_number, folded
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.published import PublishedFiles, on_github
from parlai_empathy.corpora.files.tables import Row, read_table
from parlai_empathy.errors import EmpathyError

FILES = PublishedFiles(
    folder="annomi",
    remote=on_github(
        "uccollab/AnnoMI/42936645ec3857a9c84ab296a36a3c34b779ef49",
        {"AnnoMI-full.csv": "3b60fec5e9d83cbb18ade0e412fb9afaef3b81724748a5d715f844bdd7432c9f"},
    ),
    licence="none stated; for research",
    citation="Wu et al., Anno-MI: A Dataset of Expert-Annotated Counselling Dialogues, ICASSP 2022",
)
PUBLISHED_TURNS = 4_882

#: pandas reads `n/a` as a missing value, and saves it as an empty cell.
_NO_SUBTYPE = ("n/a", "")
_VALUES = {
    "mi_quality": ("high", "low"),
    "interlocutor": ("therapist", "client"),
    "question_exists": ("true", "false"),
    "question_subtype": ("open", "closed", *_NO_SUBTYPE),
    "reflection_exists": ("true", "false"),
    "therapist_input_subtype": ("advice", "information", "negotiation", "options", *_NO_SUBTYPE),
    "main_therapist_behaviour": ("other", "question", "reflection", "therapist_input"),
}
_KEY = ("transcript_id", "utterance_id", "annotator_id")
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TherapistTurn:
    conversation: str
    #: The client's last utterance; empty before the client has spoken.
    context: str
    text: str
    #: Each is the share of the turn's annotators who saw it. Most turns have one annotator.
    question: float
    open_question: float
    reflection: float
    advice: float
    #: Of the whole interview: "high" or "low".
    quality: str
    #: The main one, by majority; a tie goes to the first in the alphabet.
    behaviour: str = "other"


def load(location: DataLocation | None = None) -> list[TherapistTurn]:
    """Every therapist's turn, once, in the order of the conversations."""
    (path,) = FILES.locate(location or DataLocation.of())
    turns = read(path)
    if len(turns) != PUBLISHED_TURNS:
        _log.warning(
            f"{path} has {len(turns):,} therapists' turns and the published file "
            f"{PUBLISHED_TURNS:,}: figures on it are not comparable. Is it cut off?"
        )
    return turns


def read(path: Path) -> list[TherapistTurn]:
    # An utterance has a row for each of its annotators.
    utterances: dict[tuple[int, int], dict[int, Row]] = defaultdict(dict)
    for row in read_table(path, (*_KEY, "utterance_text", *_VALUES)):
        conversation, utterance, annotator = (_number(path, row, column) for column in _KEY)
        if not row.cells["utterance_text"].strip():
            raise EmpathyError(f"{path}, line {row.line}: no utterance_text")
        if utterances[conversation, utterance].setdefault(annotator, row) is not row:
            raise EmpathyError(f"{path}, line {row.line}: repeats the {', '.join(_KEY)} of a row")
    turns, last_said = [], {}
    for conversation, utterance in sorted(utterances):
        rows = list(utterances[conversation, utterance].values())
        if _value(path, rows[0], "interlocutor") == "client":
            last_said[conversation] = one_line(rows[0].cells["utterance_text"])
        else:
            turns.append(_turn(path, rows, conversation, last_said.get(conversation, "")))
    if not turns:
        raise EmpathyError(f"{path}: holds no therapist's turn")
    return turns


def _turn(path: Path, rows: Sequence[Row], conversation: int, context: str) -> TherapistTurn:
    def share(column: str, value: str) -> float:
        return fmean(_value(path, row, column) == value for row in rows)

    votes = Counter(_value(path, row, "main_therapist_behaviour") for row in rows)
    return TherapistTurn(
        conversation=f"annomi:{conversation}",
        context=context,
        text=one_line(rows[0].cells["utterance_text"]),
        question=share("question_exists", "true"),
        open_question=share("question_subtype", "open"),
        reflection=share("reflection_exists", "true"),
        advice=share("therapist_input_subtype", "advice"),
        quality=_value(path, rows[0], "mi_quality"),
        behaviour=max(sorted(votes), key=votes.__getitem__),
    )


def _number(path: Path, row: Row, column: str) -> int:
    if (number := as_whole_number(row.cells[column])) is None:
        raise EmpathyError(
            f"{path}, line {row.line}: {column} is {row.cells[column][:30]!r}, not a whole number"
        )
    return number


def _value(path: Path, row: Row, column: str) -> str:
    if (value := folded(row.cells[column])) not in _VALUES[column]:
        raise EmpathyError(
            f"{path}, line {row.line}: {column} is {row.cells[column][:30]!r}; expected one of "
            f"{', '.join(filter(None, _VALUES[column]))}"
        )
    return value
