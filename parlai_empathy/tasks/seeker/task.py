"""`empathy_seeker`: whole conversations with a simulated help-seeker."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from parlai_empathy.core.options import SWITCH
from parlai_empathy.core.samples import Record
from parlai_empathy.core.settings import setting
from parlai_empathy.corpora.seekers.cards import SETS
from parlai_empathy.tasks.seeker.conversation import Conversation
from parlai_empathy.tasks.seeker.metrics import Course, Feeling
from parlai_empathy.tasks.seeker.players import Player
from parlai_empathy.tasks.seeker.settings import ConversationSettings
from parlai_empathy.tasks.seeker.simulated import SimulatedTask


class SeekerSettings(ConversationSettings):
    cards: str = setting(
        "sample",
        f"Whom the seeker plays: {', '.join(SETS)}, or a file of your own. --subset N takes N.",
        metavar="SET_OR_FILE",
    )
    feeling: bool = setting(
        True, "Ask the seeker after each reply how it feels. It doubles its requests.", **SWITCH
    )

    @property
    def asks_feeling(self) -> bool:
        return self.feeling and not self.is_scripted


class SeekerTask(SimulatedTask):
    name = "empathy_seeker"
    Settings = SeekerSettings
    metrics = (Feeling, Course, "length")
    card_sets = SETS

    def hold(
        self, conversations: Sequence[Conversation], players: Mapping[str, Player], width: int
    ) -> None:
        with_feeling = self.settings.asks_feeling
        for conversation in self.talk(
            conversations, players, width, with_feeling=with_feeling, ends_at_goodbye=True
        ):
            conversation.scores |= Feeling.of(conversation.changes)

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        return super().signature(records, pool) | {"feeling": self.settings.asks_feeling}
