"""The result files of published systems: blocks of `Label: text` lines, as MoEL, MIME, EmpDG and
their successors write them, and the table that the ED paper's code writes."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from parlai_empathy.corpora.files.literals import python_literal
from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tone import VALENCE
from parlai_empathy.scoring.reading.records import head
from parlai_empathy.scoring.reading.rows import Row

#: Labels of what a model was given, or of what it predicted beside its reply.
_NOT_A_REPLY = re.compile(
    r"(?:ref|gold|target|situation|feedback|knowledge|cause|[xo]_?(?:intent|need|want|effect|react))"
    r"|.*(?:context|emotion|concept|strategy|label)s?"
)
_LIST_OR_NUMBER = re.compile(r"\[(?:['\"\[(\d-].*)?\]|-?\d[\d.e+-]*")
#: Conversation, turn, context, reply, and the pool that the reply came from.
_PAPER_LINE = re.compile(
    r"([^\t]+)\t(\d{1,9})\t[^\t]*\t([^\t]*)\t(?:EmpChat|DailyDialog|Reddit)\s*"
)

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
    system_labels = {label for label in expected if _holds_replies(label, blocks)}
    for block in blocks:
        start = min(number for number, _ in block.values())
        if odd := expected ^ block.keys():
            label = min(odd)
            cause = "no" if label in expected else "an unexpected"
            raise EmpathyError(f"{path}, line {start}: this example has {cause} {label}: line")
        context = _context(path, *block["context"])
        emotion = block.get("emotion", (0, ""))[1].split("\t")[0].strip()
        details = _details(block, system_labels)
        for label, (_, reply) in block.items():
            if label in system_labels:
                row = Row(
                    f"line {start}",
                    reply,
                    context=context,
                    references=(block["ref"][1],),
                    emotion=emotion,
                    details=details,
                )
                systems.setdefault(label, []).append(row)
    if not systems:
        raise EmpathyError(f"{path}: has contexts and references, but no replies")
    return systems


def _details(block: _Block, system_labels: Collection[str]) -> dict[str, str]:
    """The lines that are no reply, and the labelled fields that MIME puts after its emotion."""
    read = {"context", "ref", "emotion", *system_labels}
    texts = {label: text for label, (_, text) in block.items() if label not in read}
    for part in block.get("emotion", (0, ""))[1].split("\t")[1:]:
        label, colon, text = part.partition(":")
        if colon:
            texts[label] = text.strip()
    return {column_name(label): text for label, text in texts.items()}


def is_paper_file(path: Path) -> bool:
    return any(map(_PAPER_LINE.fullmatch, head(path)[:1]))


def read_paper_file(path: Path) -> list[Row]:
    """The output of `retrieval_eval_bleu.py`. Its contexts lack rare words, and are not kept."""
    rows = []
    for number, line in read_lines(path):
        if match := _PAPER_LINE.fullmatch(line):
            rows.append(Row(f"line {number}", match[3], conv_id=match[1], turn=int(match[2])))
        elif line.strip():
            raise EmpathyError(
                f"{path}, line {number}: expected conversation, turn, context, reply and source, "
                "with tabs between; is the file cut off?"
            )
    return rows


def _holds_replies(label: str, blocks: Sequence[_Block]) -> bool:
    texts = [block[label][1] for block in blocks if label in block]
    others = sum(text in VALENCE or bool(_LIST_OR_NUMBER.fullmatch(text)) for text in texts)
    return not _NOT_A_REPLY.fullmatch(label) and 2 * others <= len(texts)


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
    utterances = python_literal(text)
    if not isinstance(utterances, list) or not all(isinstance(u, str) for u in utterances):
        raise EmpathyError(f"{path}, line {number}: the context is not a Python list of strings")
    return tuple(utterances)
