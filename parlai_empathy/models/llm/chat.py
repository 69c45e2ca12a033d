"""A conversation sent as a deployed chatbot gets it: a message for each turn, with its role."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parlai_empathy.core.samples import SYSTEM, USER, Prompt, Turn
from parlai_empathy.models.llm import base
from parlai_empathy.models.llm.base import Chat, Sampling
from parlai_empathy.models.llm.parser import without_reasoning
from parlai_empathy.models.llm.questions import Question, Wording

#: The user's message where the bot is to speak twice in a row, or first. A server would
#: otherwise go on with the bot's last message, or refuse the request.
SILENCE = "..."


@dataclass(frozen=True, kw_only=True)
class ChatQuestion(Question):
    """Write the next turn, with no words of ours around the conversation or cut from the reply."""

    template: str = "chat"
    #: None is greedy.
    sampling: Sampling | None = None

    def word(self, prompt: Prompt, wording: Wording) -> base.Prompt:
        turns = prompt.turns[-wording.chat_turns :] if wording.chat_turns else prompt.turns
        messages = _alternating(turns)

        def versions() -> Iterator[str]:
            """The oldest turns go first, so that what is left starts with the user's."""
            for start, (role, _) in enumerate(messages):
                if start == 0 or role == USER:
                    yield Chat(messages[start:], self.sampling)

        return versions

    def read(self, written: str) -> str:
        return without_reasoning(written)


def _alternating(turns: Sequence[Turn]) -> list[tuple[str, str]]:
    """Join one side's turns in a row: many chat templates refuse them."""
    messages = [
        (role, "\n".join(turn.text for turn in in_a_row))
        for role, in_a_row in itertools.groupby(turns, lambda turn: turn.role)
    ]
    return messages if messages and messages[-1][0] == USER else [*messages, (USER, SILENCE)]


def under_system_prompt(prompt: base.Prompt, system_prompt: str) -> base.Prompt:
    """Put the system prompt before each version. It is never shortened."""

    def versions() -> Iterator[str]:
        for chat in map(Chat.of, prompt()):
            yield Chat([(SYSTEM, system_prompt), *chat.turns], chat.sampling)

    return versions
