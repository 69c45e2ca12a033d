"""The ways out of a study, and the code that a crowd site expects for each."""

import json
from dataclasses import asdict, dataclass
from sqlite3 import Row

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study.store import Study

COMPLETED = "completed"
NO_CONSENT = "no_consent"
#: There was no work, or less than a whole share, left for the rater.
FULL = "full"
#: In a collection: the partner left, or none came.
PARTNER_LEFT = "partner_left"
OUTCOMES = (COMPLETED, NO_CONSENT, FULL, PARTNER_LEFT)


@dataclass(frozen=True)
class Exit:
    code: str
    #: The site's page that takes the code. Without one, the rater copies the code.
    link: str | None = None


def load_exits(study: Study) -> dict[str, Exit]:
    """Give the stored exits by outcome. They may change while the study is served."""
    row = study.row("SELECT value FROM meta WHERE key = 'exits'")
    stored = json.loads(row["value"]) if row else {}
    return {outcome: Exit(**fields) for outcome, fields in stored.items()}


def save_exits(study: Study, exits: dict[str, Exit]) -> None:
    content = json.dumps({outcome: asdict(way_out) for outcome, way_out in exits.items()})
    study.execute("INSERT OR REPLACE INTO meta VALUES ('exits', ?)", content)


def save_completion_code(study: Study, code: str) -> None:
    """Make it the code of all who complete the study. Call this inside a transaction."""
    exits = load_exits(study)
    stored = exits.get(COMPLETED)
    if not stored or not stored.link:
        save_exits(study, exits | {COMPLETED: Exit(code)})
    elif stored.code != code:
        raise EmpathyError(
            f"--completion-code {code}: the crowd site expects {stored.code}; leave the flag out"
        )


def exit_of(study: Study, rater: Row, outcome: str) -> Exit | None:
    """Give the stored exit, or else the rater's own code if they did anything to be paid for."""
    if stored := load_exits(study).get(outcome):
        return stored
    if outcome == COMPLETED:
        return Exit(rater["code"])
    return Exit(f"{rater['code']}-PARTIAL") if rater["finished"] else None
