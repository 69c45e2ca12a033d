"""How a text is typed. A listener keeps their habits from turn to turn, and so do partners."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn

#: Saved weights follow this order: to change it is to change the model format.
_HABITS = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"^",  # Tells an utterance from none.
        *(r"^[a-z]", r"^[A-Z]", r"\bi\b", r"\bI\b", r"\b[A-Z]{2,}\b"),
        *(r"[.!?] +[a-z]", r"[.!?] +[A-Z]"),
        *(r"\.$", r"!$", r"\?$", r"\w$", r"\.\.", r"!!", r"!", r"\?", r",", r"\w\. +\w", r" - |--"),
        *(r"\w [,.!?]", r"[,.!?][A-Za-z]", r"  "),
        *(r"\w'\w", r"[’‘]", r"(?i)\b(dont|thats|im|cant|didnt|ive|wasnt|youre|isnt)\b"),
        *(r"(?i)\b(that is|it is|i am|do not)\b", r"(?i)\b(lol|haha)", r"[:;]-?[()DP/]"),
        *(r"^.{30}", r"^.{50}", r"^.{80}", r"^.{120}"),
    )
)
#: Of a context: the speaker's last turn, the listener's own, and the speaker's before it.
_UTTERANCES = 3
_MOST_CHARACTERS = 2000
# They keep both sides' numbers about as large as those of the unit vector that they follow.
_REPLY_SCALE, _CONTEXT_SCALE = 0.1, 0.5


def habits_of(utterances: Sequence[str]) -> tuple[int, ...]:
    """A bit for each habit, of each recent utterance, the last first."""
    texts = (text.strip()[-_MOST_CHARACTERS:] for text in reversed(utterances[-_UTTERANCES:]))
    return tuple(
        sum(1 << bit for bit, habit in enumerate(_HABITS) if habit.search(text)) for text in texts
    )


class Habits(nn.Module):
    """More numbers for a vector: a reply's own habits, or those that a context expects."""

    def __init__(self) -> None:
        super().__init__()
        self.expected = nn.Parameter(torch.zeros(_UTTERANCES * len(_HABITS), len(_HABITS)))

    def forward(self, habits: Sequence[tuple[int, ...]], is_reply: Tensor) -> Tensor:
        device = self.expected.device
        words = torch.tensor([(*of_text, *[0] * _UTTERANCES)[:_UTTERANCES] for of_text in habits])
        bits = ((words[..., None] >> torch.arange(len(_HABITS))) & 1).float().to(device)
        expected = bits.flatten(1) @ self.expected
        return torch.where(is_reply, _REPLY_SCALE * bits[:, 0], _CONTEXT_SCALE * expected)
