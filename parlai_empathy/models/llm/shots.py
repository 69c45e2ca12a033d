"""The worked examples of a few-shot prompt, drawn from training data by seed."""

import heapq
import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

from parlai_empathy.corpora.conversation import Conversation, one_line
from parlai_empathy.corpora.esconv import SupportConversation
from parlai_empathy.corpora.labelled import LabelledText
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.templates import SHOT_CHARACTERS, Shot

_Item = TypeVar("_Item")


def label_shots(
    examples: Iterable[LabelledText], count: int, seed: int, history: int
) -> list[Shot]:
    return [
        Shot(_recent(example.text.split("\n"), history), example.label)
        for example in draw(examples, count, seed)
    ]


def reply_shots(
    conversations: Iterable[Conversation],
    count: int,
    seed: int,
    history: int,
    names: tuple[str, str],
) -> list[Shot]:
    """`names` are the model's own side, then the other."""
    shots = []
    turns = ((c, turn) for c in conversations for turn in c.listener_turns)
    for conversation, turn in draw(turns, count, seed):
        own, strategy = set(conversation.listener_turns), None
        if isinstance(conversation, SupportConversation):
            own = {t for t, used in enumerate(conversation.strategies, start=1) if used}
            strategy = conversation.strategies[turn - 1]
        *context, reply = map(one_line, conversation.utterances[:turn])
        lines = [f"{names[t not in own]}: {text}" for t, text in enumerate(context, start=1)]
        shots.append(Shot(_recent(lines, history), reply, strategy))
    return shots


def _recent(lines: Sequence[str], history: int) -> tuple[str, ...]:
    return tuple(line[:SHOT_CHARACTERS] for line in lines[-history:])


def draw(items: Iterable[_Item], count: int, seed: int) -> list[_Item]:
    """A larger count begins with the examples of a smaller one."""
    # random() is the one method whose sequence Python promises to keep.
    uniform = random.Random(f"shots/{seed}").random
    drawn = heapq.nsmallest(count, items, key=lambda _: uniform())
    if len(drawn) < count:
        raise EmpathyError(f"--shots {count}: the training data has only {len(drawn)} examples")
    return drawn
