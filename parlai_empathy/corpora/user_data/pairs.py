"""Tables with a context and its gold reply in each row, under names that the user may give."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.conversation import Conversation, Example, multiline_texts, one_line
from parlai_empathy.corpora.empathetic_dialogues import EMOTIONS
from parlai_empathy.corpora.files.cells import as_whole_number, folded, identifier, keyword
from parlai_empathy.corpora.files.literals import literal
from parlai_empathy.corpora.files.tables import Row, column_name
from parlai_empathy.corpora.user_data.chats import (
    TEXT_KEYS,
    chat_turns,
    joined_conversation,
    unspoken_count,
)
from parlai_empathy.corpora.user_data.time_order import TIME_REMEDY, check_time_order
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint

CONTEXT_COLUMNS = (
    *("context", "history", "dialogue_history", "input", "prompt", "instruction", "question"),
    *("query", "source", "user", "human", "speaker", "seeker", "seeker_post", "utterance"),
    *("empathetic_dialogues", "messages"),
)
REPLY_COLUMNS = (
    *("reply", "response", "target", "reference", "gold", "labels", "output", "completion"),
    *("answer", "assistant", "bot", "listener", "supporter", "response_post"),
    *("references", "ref", "gold_reply", "gold_response", "ground_truth"),
)

CONVERSATION_ID_COLUMNS = ("conv_id", "conversation_id", "dialogue_id", "dialog_id")
TURN_COLUMNS = ("turn", "turn_id", "turn_idx", "utterance_idx")
#: How Kaggle's copy of ED dresses each context.
_KAGGLE_CONTEXT = re.compile(r"\ACustomer :(.*)\nAgent :\s*\Z", re.DOTALL)
#: Beside a chat, these may name the system that took part, or a class, in a few words.
_NAMING_COLUMNS = ("target", "labels", "assistant", "bot", "listener", "supporter")
_MOST_WORDS_IN_A_NAME = 3
_BARE_WORD = re.compile(r"[\w.:/#-]*\w", re.ASCII)
#: Two words in a row, or several letters of a script without spaces. Ids and times have neither.
_PROSE = re.compile(r"[^\W\d_],? [^\W\d_]|[\u0e00-\u0e7f\u3040-\u9fff]{4}")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairColumns:
    """The columns that the user named. `history+user` makes one context of two columns."""

    context: str | None = None
    reply: str | None = None
    _: KW_ONLY
    #: Whether the replies are a bot's, which are kept as typed and may be blank, and not gold.
    are_logs: bool = False
    #: In logs, the conversations' ids.
    id: str | None = None

    @property
    def is_named(self) -> bool:
        return bool(self.context or self.reply)

    @property
    def contexts(self) -> list[str]:
        return [column_name(name) for name in self.context.split("+")] if self.context else []

    @property
    def replies(self) -> list[str]:
        return [column_name(self.reply)] if self.reply else []

    def header_columns(self, names: Collection[str]) -> list[str]:
        """Give those of `names` that may be the context or reply, unless either is lacking."""
        contexts = [name for name in self.contexts or CONTEXT_COLUMNS if name in names]
        replies = [name for name in self.replies or REPLY_COLUMNS if name in names]
        return contexts + replies if contexts and replies else []


@dataclass(frozen=True, slots=True)
class Pair(Conversation):
    """One row, and an episode of its own: an agent is shown that row's context and no other.

    Pairs of one conversation share an id, so that intervals resample them together.
    """

    #: Its place among them.
    turn: int = 1

    @property
    def speaker_turns(self) -> tuple[int, ...]:
        return ()

    def example(self, turn: int) -> Example:
        return replace(Conversation.example(self, turn), turn=self.turn)


def read_pairs(path: Path, rows: Sequence[Row], named: PairColumns) -> list[Conversation]:
    """Give one example for each row, in the file's order, and say which columns were read."""
    contexts = _columns(path, rows, "context", named.contexts, CONTEXT_COLUMNS, named.replies)
    [reply] = _columns(path, rows, "reply", named.replies, REPLY_COLUMNS, contexts)
    if reply in contexts:
        raise EmpathyError(f"{path}: {reply} cannot be both the context and the reply")
    if named.are_logs and named.reply and not named.context:
        _refuse_other_texts(path, rows, contexts[0], reply)
    if not (named.context and named.reply):
        whose, context = "logged" if named.are_logs else "gold", "+".join(contexts)
        _log.warning(f"{path}: read the context from {context} and the {whose} reply from {reply}.")
    id_column = _conversation_column(rows)
    pairs = [(row, _pair(path, row, contexts, reply, id_column, named.are_logs)) for row in rows]
    if named.are_logs and not id_column and not _go_on([pair for _, pair in pairs if pair]):
        pairs = [(row, _pair(path, row, contexts, reply, "id", True)) for row in rows]
    whole = [(row, pair) for row, pair in pairs if pair]
    if len(whole) < len(rows):
        first_line = next(row.line for row, pair in pairs if not pair)
        lacked = "a context" if named.are_logs else "a context or a reply"
        _log.warning(
            f"{path}: {len(rows) - len(whole):,} of {len(rows):,} rows lack {lacked} "
            f"and are left out, first on line {first_line}."
        )
    numbered = _numbered(path, whole)
    if named.are_logs and id_column and _stated_turn(path, rows[0]) is None:
        _check_exchanges(path, [row for row, _ in whole], numbered)
    return numbered


def _check_exchanges(path: Path, rows: Sequence[Row], pairs: Sequence[Any]) -> None:
    """In logs, the rows that hold one exchange each are joined in the order of their turns."""
    by_id = defaultdict(list)
    for row, pair in sorted(zip(rows, pairs, strict=True), key=lambda both: both[1].turn):
        if len(pair.utterances) == 2:
            by_id[pair.id].append((row.line, row.cells))
    check_time_order(path, list(by_id.values()), TIME_REMEDY)


def _go_on(pairs: Sequence[Pair]) -> bool:
    """Whether a row with a history opens as another does. An `id` is then only the row's."""
    openings = Counter(pair.id for pair in pairs)
    return any(len(pair.utterances) > 2 and openings[pair.id] > 1 for pair in pairs)


def _refuse_other_texts(path: Path, rows: Sequence[Row], context: str, reply: str) -> None:
    """Beside several systems' replies, a usual name such as `human` may be one more system's."""
    for name in rows[0].cells:
        if name in (context, reply, "situation", "system", *REPLY_COLUMNS):
            continue
        cells = [row.cells.get(name, "") for row in rows]
        if 2 * sum(bool(_PROSE.search(cell)) for cell in cells) > sum(map(bool, cells)):
            raise EmpathyError(
                f"{path}: both {context} and {name} could be the context; name one with "
                "--context-column"
            )


def read_contexts(
    path: Path, rows: Sequence[Row], named: PairColumns, usual: Sequence[str]
) -> list[Conversation]:
    """Read rows that have no reply, from a column with a `usual` name. Each gets a blank one."""
    contexts = _columns(path, rows, "context", named.contexts, usual, ())
    _log.warning(
        f"{path}: read the users' messages from {'+'.join(contexts)}, with no gold reply. If a "
        "column holds one, name it with --reply-column."
    )
    id_column = _conversation_column(rows) or "id"
    pairs = [(row, _pair(path, row, contexts, None, id_column)) for row in rows]
    whole = [(row, pair) for row, pair in pairs if pair]
    if len(whole) < len(rows):
        _log.warning(f"{path}: rows with no message are left out: {len(rows) - len(whole):,}.")
    return _numbered(path, whole)


def _columns(
    path: Path,
    rows: Sequence[Row],
    part: str,
    named: list[str],
    usual: Sequence[str],
    taken: Sequence[str],
) -> list[str]:
    """Choose the columns of the context or the reply: those named, or the one that it can be."""
    present = dict.fromkeys(name for row in rows for name in row.cells)
    listed = ", ".join(name[:30] for name in present)[:300]
    if missing := [name for name in named if name not in present]:
        raise EmpathyError(f"{path}: --{part}-column: no column {missing[0]} among {listed}")
    if named:
        return named
    possible = [n for n in usual if n in present and n not in taken and _holds_speech(rows, n)]
    if not possible:
        raise EmpathyError(
            f"{path}: none of the columns {listed} is known to hold the {part}; "
            f"name it with --{part}-column"
        )
    chosen, *rivals = possible
    for rival in rivals:
        if any(row.cells.get(rival) != row.cells.get(chosen) for row in rows):
            both = f", or both as {chosen}+{rival} in the order spoken" if part == "context" else ""
            raise EmpathyError(
                f"{path}: both {chosen} and {rival} could be the {part}; "
                f"name one with --{part}-column{both}"
            )
    return [chosen]


def _holds_speech(rows: Sequence[Row], column: str) -> bool:
    """False for a column of blanks, numbers or emotions, as ED's `context` is."""
    cells = (folded(row.cells.get(column, "")).strip("[]") for row in rows)
    return any(cell and as_whole_number(cell) is None and cell not in EMOTIONS for cell in cells)


def gold_reply_column(rows: Sequence[Row]) -> str | None:
    """Find a column of replies beside chats. Codes, labels and names of systems are none."""
    for column in REPLY_COLUMNS:
        most_words = _MOST_WORDS_IN_A_NAME if column in _NAMING_COLUMNS else 1
        if not all(_is_name(row.values.get(column), most_words) for row in rows):
            return column
    return None


def _is_name(cell: Any, most_words: int) -> bool:
    """Whether a cell holds only a few bare words, or lists such names, or holds no text."""
    cell = literal(cell) if isinstance(cell, str) else cell
    if isinstance(cell, list | tuple):
        return all(_is_name(item, most_words) for item in cell)
    if isinstance(cell, Mapping):
        return not any(key in cell for key in TEXT_KEYS)
    words = cell.split() if isinstance(cell, str) else []
    return len(words) <= most_words and all(map(_BARE_WORD.fullmatch, words))


def _conversation_column(rows: Sequence[Row]) -> str:
    ids = [row.cells["id"] for row in rows if row.cells.get("id")]
    fallback = "id" if len(set(ids)) < len(ids) else ""
    return next((name for name in CONVERSATION_ID_COLUMNS if name in rows[0].cells), fallback)


def _pair(
    path: Path,
    row: Row,
    contexts: Sequence[str],
    reply: str | None,
    id_column: str,
    is_log: bool = False,
) -> Pair | None:
    place = f"{path}, line {row.line}"
    context = [text for column in contexts for text in _utterances(place, row, column)]
    replies = _utterances(place, row, reply) if reply else [""]
    if len(replies) > 1:
        raise EmpathyError(
            f"{place}: {reply} lists {len(replies)} replies, and a task has one gold reply; "
            "empathy score --references takes several"
        )
    typed = {}
    if is_log and reply:
        replies, typed = replies or [""], {len(context) + 1: _as_typed(row.values.get(reply))}
    if not (context and replies):
        return None
    utterances = tuple(map(one_line, (*context, *replies)))
    return Pair(
        # Without an id, rows that open alike are one conversation, as far as anyone can tell.
        id=identifier(row.cells.get(id_column), place) or fingerprint(utterances[0]),
        utterances=utterances,
        emotion=keyword(row.cells.get("emotion", ""), EMOTIONS),
        situation=one_line(row.cells.get("situation", "")),
        marked_turns=(len(context) + 1,),
        typed=typed,
        multiline=multiline_texts((*context, *replies)),
        unspoken=sum(_unspoken(row.values.get(column)) for column in contexts),
    )


def _utterances(place: str, row: Row, column: str) -> list[str]:
    """Give a cell's texts, with their line breaks."""
    cell = row.values.get(column)
    try:
        texts = list(_texts(literal(cell) if isinstance(cell, str) else cell))
        bare = (_KAGGLE_CONTEXT.sub(r"\1", text).strip() for text in texts)
        return [text.replace("_comma_", ",") for text in bare if text]
    except ValueError as error:
        raise EmpathyError(f"{place}: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise EmpathyError(
            f"{place}: {column} is not a text, or a list of texts or of chat messages"
        ) from error


def _unspoken(cell: Any) -> int:
    cell = literal(cell) if isinstance(cell, str) else cell
    return unspoken_count(cell) if isinstance(cell, list) else 0


def _as_typed(cell: Any) -> str:
    """The one reply in a cell that `_utterances` has read."""
    cell = literal(cell) if isinstance(cell, str) else cell
    items = cell if isinstance(cell, list | tuple) else [cell]
    texts = (text for item in items for text in _texts(item))
    return "\n".join(texts).replace("_comma_", ",").strip()


def _texts(cell: Any) -> Iterator[str]:
    if isinstance(cell, list | tuple) and all(isinstance(item, Mapping) for item in cell):
        # Joined as in a chat, the utterances alternate, and so keep their speakers.
        chat = joined_conversation(chat_turns(cell), {})
        yield from map(chat.as_written, range(1, len(chat.utterances) + 1))
    elif isinstance(cell, list | tuple):
        for item in cell:
            yield from _texts(item)
    elif isinstance(cell, Mapping):
        yield from (text for _, text, _ in chat_turns([cell]))
    elif cell is not None and cell == cell:  # pandas writes NaN for an empty cell.
        yield str(cell)


def _numbered(path: Path, pairs: Sequence[tuple[Row, Pair]]) -> list[Conversation]:
    """Give each pair its turn: the file's, or else its place by the rows' ids or their order."""
    ids = [identifier(row.cells.get("id"), f"{path}, line {row.line}") for row, _ in pairs]
    turns: dict[str, set[int]] = {}
    numbered: list[Conversation] = [pair for _, pair in pairs]
    # By length first, so that 10 follows 9.
    for index in sorted(range(len(pairs)), key=lambda index: (len(ids[index]), ids[index])):
        row, pair = pairs[index]
        taken = turns.setdefault(pair.id, set())
        if (turn := _stated_turn(path, row)) is None:
            turn = len(taken) + 1
        if turn in taken:
            raise EmpathyError(f"{path}, line {row.line}: {pair.id} has turn {turn} twice")
        taken.add(turn)
        numbered[index] = replace(pair, turn=turn)
    return numbered


def _stated_turn(path: Path, row: Row) -> int | None:
    """A turn's number means something only beside the id of its conversation."""
    column = next((name for name in TURN_COLUMNS if name in row.cells), None)
    if column is None or not any(map(row.cells.get, CONVERSATION_ID_COLUMNS)):
        return None
    if (turn := as_whole_number(row.cells[column])) is None:
        raise EmpathyError(
            f"{path}, line {row.line}: {column} is {row.cells[column][:40]!r}, not a whole number"
        )
    return turn
