"""What every command for Mechanical Turk says first."""

import logging

MTURK_CLOSURE = (
    "Amazon announced that Mechanical Turk closes on 30 September 2026; to hire raters, use "
    "Prolific (empathy study draft, and docs/prolific.md)"
)


def warn_of_closure() -> None:
    logging.getLogger(__name__).warning(MTURK_CLOSURE)
