"""Which column of a table is the reply, the reference or the id, where the user has not said."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.corpora.user_data.message_rows import renaming_advice
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.languages import spaced, words
from parlai_empathy.scoring.reading.cell_texts import reply_text
from parlai_empathy.scoring.reading.records import FRAME_INDEX, KEY_COLUMN, Record

REPLY_COLUMNS = (
    *("reply", "response", "prediction", "pred", "hypothesis", "generation", "generated"),
    *("output", "text"),
)
REFERENCE_COLUMNS = ("references", "reference", "refs", "ref", "gold", "target")
CONTEXT_COLUMNS = ("context", "history")
#: All the names that a reply is looked for under.
KNOWN_REPLY_COLUMNS = (
    *REPLY_COLUMNS,
    *("replies", "responses", "predictions", "predict", "predicted", "preds", "hyp", "hyps"),
    *("hypotheses", "gen", "gens", "generations", "generated_text", "model_output", "resps"),
    *("model_response", "filtered_resps", "completion", "answer", "outputs"),
)
#: What pandas calls an index that has no name, once saved or read again.
INDEX_COLUMNS = ("", "unnamed:_0", "index", "level_0", "__index_level_0__")

#: Data sets keep their input or gold text under these too.
_VAGUE_REPLY_COLUMNS = ("output", "outputs", "text", "answer", "completion")
_NUMBERED_REFERENCE = re.compile(r"ref(?:erence)?_?\d+")
_REPLY_WORD = re.compile(
    r"pred|gen(?!der|re)|hyp|repl|resp|answer|output|completion|bot|assist|llm"
)
_GOLD_WORD = re.compile(r"ref(?!l)|gold|target|tgt|true|truth|label|expected|human")
_INPUT_WORD = re.compile(
    r"context|history|prompt|input|instruction|question|quer|situation|source|src|prev|user"
    r"|dialog|conv|utterance|message|post|speaker|seeker"
)
_DETAIL_WORD = re.compile(
    r"emotion|strateg|reason|time|date|name|split|topic|id$|^roles$|^options$"
)
#: Such a column holds either a system's name or prompt, the same on each row, or its replies.
_SYSTEM_WORD = re.compile(r"model$|system$")
_EXAMPLE_ID = re.compile(
    r"(?:(?:custom|doc|example|ex|sample|item|question|q|prompt|row|data|test|instance|record"
    r"|case|query|input|line|u|uu)_?)?(?:id|idx|index|(?:no|nr|num)\.?|number|#)"
)


@dataclass(frozen=True, kw_only=True)
class SuppliedColumns:
    """What the user said of the figures that a system wrote beside its replies."""

    predicted_emotion_column: str | None = None
    ppl_column: str | None = None
    loss_column: str | None = None
    nll_column: str | None = None
    tokens_column: str | None = None
    ppl_tokenizer: str | None = None

    def given(self) -> list[str]:
        """The options that are set."""
        return [option for option, name in vars(self).items() if name]


@dataclass(frozen=True)
class Columns:
    """The columns that the user named."""

    reply: str | None = None
    id: str | None = None
    context: str | None = None
    references: tuple[str, ...] = ()
    reference_id: str | None = None
    supplied: SuppliedColumns = field(default_factory=SuppliedColumns)


def names_an_example(column: str) -> bool:
    """Whether by its name a column tells examples apart, and so must not be passed over."""
    return column in (*INDEX_COLUMNS, FRAME_INDEX, KEY_COLUMN) or bool(
        _EXAMPLE_ID.fullmatch(column)
    )


def is_id_like(column: str) -> bool:
    return names_an_example(column) or column.endswith(("id", "idx", "index", "turn"))


def is_input(column: str) -> bool:
    return column == "text" or bool(_INPUT_WORD.search(column) and not is_id_like(column))


def shown(column: str) -> str:
    return {"": "the unnamed first column", FRAME_INDEX: "the index"}.get(column, f'"{column}"')


def named_column(path: Path, records: Sequence[Record], name: str) -> str:
    """The column that a flag names. `index` also stands for pandas' unnamed one."""
    column, present = column_name(name), _present(records)
    spellings = (column, "", FRAME_INDEX) if column == "index" else (column,)
    for spelling in spellings:
        if spelling in present:
            return spelling
    raise EmpathyError(f'{path}: no column "{name}" among {_listed(present)}')


def reply_column(path: Path, records: Sequence[Record]) -> str:
    """The one column that can be the reply."""
    present = _present(records)
    known = [name for name in KNOWN_REPLY_COLUMNS if name in present and _has_text(records, name)]
    known = known or [name for name in KNOWN_REPLY_COLUMNS if name in present]
    if not known and isinstance(records[0][1].get("result"), Mapping):
        return "result"  # Of a batch of Anthropic's.
    where = f"{path}, {records[0][0]}"
    if not known:
        remedy = renaming_advice(present) or "give the table a header"
        raise EmpathyError(
            f'{where}: no "reply" column (or response, prediction, output, …) among '
            f"{_listed(present)}; name it with --reply-column, or {remedy}"
        )
    chosen = known[0]
    others = unexplained_columns(records, chosen)
    if chosen not in _VAGUE_REPLY_COLUMNS:
        others = [name for name in others if _REPLY_WORD.search(name)]
    for rival in (*known[1:], *others):
        if any(_differ(fields.get(rival), fields.get(chosen)) for _, fields in records):
            raise EmpathyError(
                f"{where}: both {chosen} and {rival} could be the reply; "
                f"name it with --reply-column (one of {_listed(present)})"
            )
    return chosen


def unexplained_columns(records: Sequence[Record], reply: str) -> list[str]:
    """Other columns of sentences, whose names do not say that they are input, gold or details."""
    return [
        name
        for name in _present(records)
        if name != reply and not (_GOLD_WORD.search(name) or _is_detail(records, name))
        if _REPLY_WORD.search(name) or not (is_input(name) or is_id_like(name))
        if _holds_sentences(records, name)
    ]


def reference_columns(path: Path, records: Sequence[Record]) -> list[str]:
    """The columns of references. Only numbered ones are taken to be several."""
    present = _present(records)
    named = [name for name in REFERENCE_COLUMNS if name in present]
    for place, fields in records:
        given = [name for name in named if fields.get(name)]
        if rival := next((name for name in given if fields[name] != fields[given[0]]), None):
            raise EmpathyError(
                f"{path}, {place}: both {given[0]} and {rival} could be the reference; "
                "name one or both with --reference-column"
            )
    return [*named, *filter(_NUMBERED_REFERENCE.fullmatch, present)]


def no_reference_error(path: Path, records: Sequence[Record]) -> EmpathyError:
    return EmpathyError(
        f'{path}, {records[0][0]}: no "reference" column (or ref, gold, target, ref_1, …) among '
        f"{_listed(_present(records))}; name it with --reference-column"
    )


def _differ(first: Any, second: Any) -> bool:
    """Whether two cells hold other replies, however deep each is wrapped."""
    try:
        return reply_text(first) != reply_text(second)
    except ValueError:
        return str(first) != str(second)


def _present(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(name for _, fields in records for name in fields))


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(name[:30] for name in filter(None, columns))[:300]


def _has_text(records: Sequence[Record], column: str) -> bool:
    return any(isinstance(fields.get(column), str | list | dict) for _, fields in records)


def _is_detail(records: Sequence[Record], column: str) -> bool:
    if _SYSTEM_WORD.search(column):
        return len({str(fields.get(column)) for _, fields in records}) == 1
    return bool(_DETAIL_WORD.search(column))


def _holds_sentences(records: Sequence[Record], column: str) -> bool:
    cells = (fields.get(column) for _, fields in records)
    return any(isinstance(cell, str) and _is_sentence(cell) for cell in cells)


def _is_sentence(text: str) -> bool:
    chunks = spaced(text[:200]).split()
    return sum(any(not word.isdecimal() for word in words(chunk)) for chunk in chunks) > 1
