"""The result files of MoEL, MIME, EmpDG and their successors: blocks of `Label: text` lines."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from parlai_empathy.corpora.textfiles import read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring.rows import Row, head

_NOT_REPLIES = {"emotion", "context", "ref", "emotion_context", "pred emotions", "concept"}

#: Each line's number and text, by its label.
_Block = dict[str, tuple[int, str]]


def is_result_file(path: Path) -> bool:
    labels = {line.partition(":")[0].strip().lower() for line in head(path) if ":" in line}
    return {"context", "ref"} <= labels


def read_result_file(path: Path) -> dict[str, list[Row]]:
    """The rows of each system or decoding method, by its label in lower case."""
    systems: dict[str, list[Row]] = {}
    blocks = list(_blocks(path))
    expected = Counter(map(frozenset, blocks)).most_common(1)[0][0] | {"context", "ref"}
    for block in blocks:
        start = min(number for number, _ in block.values())
        if odd := expected ^ block.keys():
            label = min(odd)
            cause = "no" if label in expected else "an unexpected"
            raise EmpathyError(f"{path}, line {start}: this example has {cause} {label}: line")
        context = _context(path, *block["context"])
        emotion = block.get("emotion", (0, ""))[1].split("\t")[0].strip()
        for label, (_, reply) in block.items():
            if label not in _NOT_REPLIES:
                row = Row(
                    f"line {start}",
                    reply,
                    context=context,
                    references=(block["ref"][1],),
                    emotion=emotion,
                )
                systems.setdefault(label, []).append(row)
    if not systems:
        raise EmpathyError(f"{path}: has contexts and references, but no replies")
    return systems


def _blocks(path: Path) -> Iterator[_Block]:
    """An example ends where a label recurs: MoEL's file does not keep its lines in one order."""
    block: _Block = {}
    started = False
    for number, line in read_lines(path):
        label, colon, text = line.partition(":")
        label = label.strip().lower()
        started = started or (bool(colon) and label in ("emotion", "context"))
        if not started or not line.strip("-= \t"):
            continue
        if not colon:
            raise EmpathyError(f"{path}, line {number}: expected `Label: text`")
        if label in block:
            yield block
            block = {}
        block[label] = number, text.strip()
    yield block


def _context(path: Path, number: int, text: str) -> tuple[str, ...]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of backslashes in the text.
            utterances = ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        utterances = None
    if not isinstance(utterances, list) or not all(isinstance(u, str) for u in utterances):
        raise EmpathyError(f"{path}, line {number}: the context is not a Python list of strings")
    return tuple(utterances)
