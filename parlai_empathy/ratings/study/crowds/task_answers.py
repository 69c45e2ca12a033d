"""Mechanical Turk's `taskAnswers`: a whole form as one JSON value, as a crowd-form sends it."""

import json
from collections.abc import Mapping

from parlai_empathy.errors import EmpathyError


def form_fields(answers: Mapping[str, str], place: str) -> dict[str, str]:
    """Give a worker's answers by the names of the form's fields, however they were packed.

    `answers` has the cells of a results row's `Answer.` columns, without that prefix. Radio
    buttons come as `{"q1_empathy": {"4": true, "5": false}}`, or flattened into a column for
    each button, as `q1_empathy.4`. A question with no button chosen, or several, gets "".
    """
    fields: dict[str, object] = {}
    flattened: dict[str, dict[str, bool]] = {}
    packed = ""
    for name, cell in answers.items():
        if name.lower() == "taskanswers":
            packed = cell.strip()
        elif "." in name:
            question, _, choice = name.partition(".")
            # A table's column names have "_" for "-", and a scale may start below zero.
            flattened.setdefault(question, {})[choice.replace("_", "-")] = cell.lower() == "true"
        else:
            fields[name] = cell
    # Files of two layouts that were joined have both kinds of column, one of them empty.
    fields |= {name: buttons for name, buttons in flattened.items() if not fields.get(name)}
    if packed:
        fields |= _unpacked(packed, place)
    return {name: _chosen(value) for name, value in fields.items()}


def _unpacked(text: str, place: str) -> dict[str, object]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        content = None
    match content:
        case [dict(form)] | dict(form):
            return form
    raise EmpathyError(f"{place}: Answer.taskAnswers is not the JSON of one form; was it cut off?")


def _chosen(value: object) -> str:
    if not isinstance(value, dict):
        return str(value).strip()
    ticked = [choice for choice, is_ticked in value.items() if is_ticked is True]
    return ticked[0] if len(ticked) == 1 else ""
