"""Lists and objects that a CSV cell spells out, as JSON, Python or NumPy prints them."""

import ast
import json
import re
import warnings
from typing import Any

_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
#: As Python or NumPy prints one. NumPy puts no commas, so literal_eval would join the texts.
_LIST_OF_STRINGS = re.compile(rf"[\[(]\s*+(?:{_STRING}\s*+,?\s*+)++[\])]")


def literal(text: str) -> Any:
    """The list or dict that a table spells as JSON or Python does; any other text as it is."""
    spelt = text.strip()
    if not spelt.startswith(("[", "{", "(")) or not spelt.endswith(("]", "}", ")")):
        return text
    try:
        value = json.loads(spelt)
    except (ValueError, RecursionError):
        if _LIST_OF_STRINGS.fullmatch(spelt):
            value = [python_literal(string) for string in re.findall(_STRING, spelt)]
        else:
            value = python_literal(spelt)
    is_structure = isinstance(value, dict) or (
        isinstance(value, list) and all(isinstance(item, str | list | dict) for item in value)
    )
    return value if is_structure else text


def python_literal(text: str) -> Any:
    """None for text that is no literal."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of backslashes in the text.
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
