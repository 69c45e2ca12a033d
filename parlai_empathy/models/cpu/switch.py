"""The one switch for all that is in this folder."""

import os

from parlai_empathy.errors import EmpathyError

VARIABLE = "EMPATHY_CPU_TUNING"


def is_tuning_on() -> bool:
    """Say whether CPU tuning may be used. Without it, models run on plain torch alone."""
    value = os.environ.get(VARIABLE) or "1"
    if value not in ("0", "1"):
        raise EmpathyError(f"{VARIABLE}={value}: expected 1 or 0")
    return value == "1"
