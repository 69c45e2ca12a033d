"""What a study keeps of its dealings with Prolific. The API token is no part of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from filelock import FileLock, Timeout

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study.store import Study

RECORD_FORMAT = 1
#: A payment's states: sent with no answer, accepted by Prolific, and seen on its submissions.
SENT, ACCEPTED, SEEN = "sent", "accepted", "seen"


@dataclass
class Payment:
    """One bulk payment of bonuses. It is stored before it is sent."""

    id: str
    state: str
    sent_at: float
    #: In cents, with fees and tax.
    cost: int
    #: By submission: all that its rater is due in bonuses, by reason.
    due: dict[str, dict[str, int]]


@dataclass
class Record:
    project: str
    workspace: str
    currency: str
    is_stand_in: bool
    #: Prolific's id of the study, once the draft is known to exist.
    study_id: str | None = None
    #: When a request for a draft went out whose answer has not come.
    draft_sent_at: float | None = None
    payments: list[Payment] = field(default_factory=list)


def load_record(study: Study) -> Record | None:
    if not (row := study.row("SELECT value FROM meta WHERE key = 'prolific'")):
        return None
    content = json.loads(row["value"])
    if (version := content.pop("format")) != RECORD_FORMAT:
        raise EmpathyError(
            f"{study.folder}: Prolific record format {version} is unknown; upgrade parlai_empathy"
        )
    return Record(**{**content, "payments": [Payment(**paid) for paid in content["payments"]]})


def save_record(study: Study, record: Record) -> None:
    content = json.dumps({"format": RECORD_FORMAT, **asdict(record)})
    study.execute("INSERT OR REPLACE INTO meta VALUES ('prolific', ?)", content)


@contextmanager
def one_command_at_a_time(study: Study) -> Iterator[None]:
    """Keep other Prolific commands off the study, but not its server. A kill frees the lock."""
    lock = FileLock(study.folder / "prolific.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise EmpathyError(
            f"{study.folder}: another command is dealing with Prolific for it; wait until it ends"
        ) from error
    try:
        yield
    finally:
        lock.release()
