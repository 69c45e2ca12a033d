"""Word the readers' advice for the command that was typed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from parlai_empathy.errors import EmpathyError

_ON_COLUMNS = re.compile(r", or (?:give|leave the column unread with) --columns .*")
_ON_SCALE = re.compile(r", as in --scale \S+ \S+, or")


@contextmanager
def advice_for(
    columns_flag: str | None = "--columns", *, has_scale: bool = True, has_rubric: bool = True
) -> Iterator[None]:
    """Within it, errors name only flags that the command has.

    The readers name those of `empathy study analyze`.
    """
    try:
        yield
    except EmpathyError as error:
        text = str(error)
        if columns_flag:
            text = re.sub(r"--columns\b", columns_flag, text)
        else:
            text = _ON_COLUMNS.sub("", text)
        if not has_scale:
            text = _ON_SCALE.sub("", text)
        if not has_rubric:
            text = text.replace("name other aspects with --rubric, or ", "")
            text = text.replace(", or in --rubric", "")
        error.args = (text,)
        raise
