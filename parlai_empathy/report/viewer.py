"""The data of the page's viewer: answers side by side, or whole conversations."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from parlai_empathy.core.metric import Column
from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.core.samples import ASSISTANT
from parlai_empathy.corpora.files.cells import number_order
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.report.gallery import Gallery
from parlai_empathy.report.groups import Entry
from parlai_empathy.report.profile.columns import behaviours
from parlai_empathy.report.profile.evidence import sentence_behind
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.comparing.comparability import hold_own_conversations

#: The replies of one conversation, in order.
_Chat = list[LoggedReply]


def viewer_data(
    entries: Sequence[Entry], location: DataLocation | None = None
) -> dict[str, Any] | None:
    """Give the rows that the viewer shows, or None if no run has answers to show.

    `location` is where a task finds the data for its pictures. Without it there are none.
    """
    systems = [
        entry.answers
        for entry in entries
        if entry.answers and (entry.answers.has_replies or entry.answers.is_labels)
    ]
    if not systems:
        return None
    is_whole = _are_read_whole(systems)
    gallery = Gallery(systems, None if is_whole else location)
    rows = _conversations(systems) if is_whole else _examples(systems, gallery)
    runs = [system.name for system in systems]
    return {"runs": runs, "rows": rows, "whole": is_whole, **gallery.data()}


def _examples(systems: Sequence[AnswerSet], gallery: Gallery) -> list[dict[str, Any]]:
    """Each example, with each run's answer."""
    # An example is shown as the first run has it, unless only a later one knows its speakers.
    candidates = [pair for system in reversed(systems) for pair in system.examples.items()]
    examples = dict(sorted(candidates, key=lambda pair: bool(pair[1].speakers)))
    is_dialogue = any(system.is_prose for system in systems)
    shown = [behaviours(system.columns.values()) for system in systems]
    rows = []
    for key in sorted(examples, key=_by_number):
        example = examples[key]
        answers = [system.examples.get(key) for system in systems]
        row_references = [text for text in example.references if text]
        row = {
            "id": f"{example.conv_id}#{example.turn}",
            "emotion": example.emotion,
            "context": [text for text in example.context if text],
            "speakers": _speakers(example) if is_dialogue else [],
            "references": row_references,
            "replies": [(answer.reply or "") if answer else None for answer in answers],
            **gallery.of_row(key, row_references),
        }
        marks = [_marks(a, columns) if a else [] for a, columns in zip(answers, shown, strict=True)]
        rows.append(row | {"marks": marks} if any(marks) else row)
    return rows


def _by_number(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """Order keys by the conversation's id that they start with, 2 before 10."""
    return number_order(key[0]), *key


def _speaker(role: str) -> str:
    return "Listener" if role == ASSISTANT else "Speaker"


def _speakers(example: LoggedReply) -> list[str]:
    """Who said each line that is not blank. Empty where the logs do not say."""
    lines = zip(example.speakers, example.context, strict=False)
    return [_speaker(role) for role, text in lines if text]


def _marks(example: LoggedReply, columns: Sequence[Column]) -> list[tuple[str, str]]:
    """The behaviours that the reply shows, each with its sentence unless that is all the reply."""
    return [
        (
            f"{column.heading} {example.metrics[column.key]:.0f}",
            "" if sentence == example.reply else sentence,
        )
        for column in columns
        if (sentence := sentence_behind(example, column))
    ]


def _are_read_whole(systems: Sequence[AnswerSet]) -> bool:
    """Whether the runs' replies are turns of conversations that they held themselves."""
    if any(system.has_references for system in systems):
        return False
    return hold_own_conversations(systems) or all(
        any(len(chat) > 1 for chat in _chats(system).values()) for system in systems
    )


def _chats(system: AnswerSet) -> dict[tuple[str, int], _Chat]:
    """By id and number. One id may have several chats, as when a card is played again."""
    by_id: dict[str, list[_Chat]] = defaultdict(list)
    for (conv_id, _, _), example in sorted(system.examples.items()):
        chats = by_id[conv_id]
        if not chats or not _follows(example, chats[-1][-1]):
            chats.append([])
        chats[-1].append(example)
    return {(name, n): chat for name, chats in by_id.items() for n, chat in enumerate(chats, 1)}


def _follows(example: LoggedReply, earlier: LoggedReply) -> bool:
    """Whether its context goes on from the earlier one's and from that one's reply."""
    length = len(earlier.context)
    if len(example.context) <= length or example.context[:length] != earlier.context:
        return False
    words = (earlier.reply or "").split()
    return " ".join(example.context[length:]).split()[: len(words)] == words


def _conversations(systems: Sequence[AnswerSet]) -> list[dict[str, Any]]:
    """Each conversation, as each run held it."""
    held = [(_chats(system), behaviours(system.columns.values())) for system in systems]
    keys = sorted({key for chats, _ in held for key in chats}, key=_by_number)
    repeated = {name for name, number in keys if number > 1}
    return [
        {
            "id": f"{key[0]}, chat {key[1]}" if key[0] in repeated else key[0],
            "chats": [
                _messages(chats[key], shown) if key in chats else None for chats, shown in held
            ],
        }
        for key in keys
    ]


def _messages(chat: _Chat, columns: Sequence[Column]) -> list[dict[str, Any]]:
    """The last context holds all that was said before. Lines in a row from one side are joined."""
    last = chat[-1]
    marks = {len(example.context): _marks(example, columns) for example in chat}
    lines = [(turn.role, turn.text) for turn in last.record.sample.prompt.turns]
    lines.append((ASSISTANT, last.reply or ""))
    messages = []
    for role, run in itertools.groupby(enumerate(lines), lambda line: line[1][0]):
        said = {place: text for place, (_, text) in run}
        shown = [mark for place in said for mark in marks.get(place, ())]
        messages.append(
            {"speaker": _speaker(role), "text": "\n".join(said.values()), "marks": shown}
        )
    return messages
