"""`empathy_seeker`: whole conversations with a simulated help-seeker."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.options import SWITCH
from parlai_empathy.core.samples import Record
from parlai_empathy.core.settings import setting
from parlai_empathy.corpora.seekers.cards import SETS
from parlai_empathy.tasks.seeker.by_turn import ByTurn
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
    profile: Any = setting(
        None,
        "true gives the whole profile, and false none. Without it, the behaviours are scored.",
        **SWITCH,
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
    metrics = (Feeling, Course, ByTurn, "length")
    card_sets = SETS

    @classmethod
    def metric_types(cls, options: Mapping[str, Any]) -> list[type[Metric]]:
        types = super().metric_types(options)
        if options.get("profile") is None:
            types.append(registry.METRICS.find("behaviours"))
        return list(dict.fromkeys(types))

    @classmethod
    def metrics_for(cls, signature: Mapping[str, Any]) -> list[Metric]:
        """A run has saved the profile's columns, so reading it fits no model."""
        kinds = cls.metric_types({"profile": False})
        return [kind.with_settings(kind.Settings.of(signature)) for kind in kinds]

    def metric_options(self) -> dict[str, Any]:
        """A dry run scores nothing, and the profile may take minutes to fit."""
        return {"profile": False} if self.settings.llm_dry_run else {}

    def hold(
        self, conversations: Sequence[Conversation], players: Mapping[str, Player], width: int
    ) -> None:
        with_feeling = self.settings.asks_feeling
        for conversation in self.talk(
            conversations, players, width, with_feeling=with_feeling, ends_at_goodbye=True
        ):
            conversation.scores |= Feeling.of(conversation.changes)

    def score_turns(self, conversation: Conversation) -> None:
        super().score_turns(conversation)
        conversation.scores |= ByTurn.of([record.scores for record in conversation.records])

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        return super().signature(records, pool) | {"feeling": self.settings.asks_feeling}
