"""What the tasks with a simulated seeker share: cards in, conversations held, and a signature."""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, ClassVar

from parlai_empathy.core.model import FAILURE, Model, warn_of_skip
from parlai_empathy.core.samples import Prompt, Record, Sample
from parlai_empathy.core.settings import suggestion
from parlai_empathy.core.simulation import Simulation
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.seekers.cards import Card, read_cards
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.chat import ChatQuestion
from parlai_empathy.tasks.seeker import prompts
from parlai_empathy.tasks.seeker.conversation import Conversation, advance_together
from parlai_empathy.tasks.seeker.metrics import Course
from parlai_empathy.tasks.seeker.players import BOT, SEEKER, Player, open_player
from parlai_empathy.tasks.seeker.settings import REPEAT_STRIDE, SCRIPT


class SimulatedTask(Simulation):
    """A subclass gives `card_sets` and `hold`, and has the setting `cards`."""

    card_sets: ClassVar[Mapping[str, Callable[[str, DataLocation], list[Card]]]]
    rating = "parlai_empathy.tasks.seeker.rating:SCHEME"
    tables = "parlai_empathy.tasks.seeker.tables:SimulatedTables"
    cluster_name = "card"
    free_fields = ("cards", "conversations", "repeats", "seeker_seed")

    #: Of the last run, for its signature.
    _players: Mapping[str, Player] = {}
    _failures = 0

    @functools.cached_property
    def cards(self) -> dict[str, Card]:
        name = self.settings.cards
        if name in self.card_sets:
            cards = self.card_sets[name](self.split, self.settings.location)
        elif (path := Path(name).expanduser()).exists():
            cards = read_cards(path)
        else:
            hint = suggestion(name, self.card_sets) or f"; the sets are {', '.join(self.card_sets)}"
            raise EmpathyError(f"--cards {name}: no such file or set{hint}")
        return {card.id: card for card in cards}

    def samples(self) -> Iterator[Sample]:
        """One for each card, so that --subset and --num-examples count cards."""
        for card in self.cards.values():
            yield Sample(Prompt.of(card.opening), ("",), card.id, 2)

    def pose(self, prompt: Prompt) -> Prompt:
        return replace(prompt, questions=[ChatQuestion()])

    def warnings(self) -> list[str]:
        settings = self.settings
        if not settings.is_scripted:
            return []
        if lacking := [card.id for card in self.cards.values() if not card.script]:
            raise EmpathyError(
                f"--cards {settings.cards}: the card {lacking[0]} has no script; give --seeker, "
                "a model to play it"
            )
        if "seeker" in settings.given:
            return []
        return ["No --seeker was named, so each card's fixed lines are said, whatever the reply."]

    def parts(self) -> list[str]:
        """The models that it needs beside the bot."""
        return [] if self.settings.is_scripted else [SEEKER]

    def hold(
        self, conversations: Sequence[Conversation], players: Mapping[str, Player], width: int
    ) -> None:
        """Hold the conversations with `talk`, and give each its scores."""
        raise NotImplementedError

    def talk(
        self,
        conversations: Sequence[Conversation],
        players: Mapping[str, Player],
        width: int,
        *,
        with_feeling: bool = False,
        ends_at_goodbye: bool = False,
    ) -> list[Conversation]:
        """Give those that came to an end."""
        work = [(c, c.talk(with_feeling, ends_at_goodbye)) for c in conversations]
        advance_together(work, players, width, "Talking")
        held = [conversation for conversation in conversations if not conversation.failure]
        for conversation in held:
            is_silent = any(record.answer.text is None for record in conversation.records)
            if is_silent and not players[BOT].is_dry:
                raise EmpathyError(f"-t {self.name}: the bot only ranks, and wrote no reply")
            left_role = None if self.settings.is_scripted else conversation.left_role
            messages = [turn.text for turn in conversation.turns[::2]]
            conversation.scores |= Course.of(conversation.replies, left_role, messages)
        return held

    def converse(self, samples: Sequence[Sample], model: Model, batchsize: int) -> list[Record]:
        settings = self.settings
        is_dry = settings.llm_dry_run or getattr(model.settings, "llm_dry_run", False)
        players = {part: open_player(part, settings, batchsize, is_dry) for part in self.parts()}
        self._players = players = {BOT: Player(BOT, model, is_dry), **players}
        run = [self.split_signature(), settings.seeker_seed, settings.seeker_temperature]
        for player in players.values():
            player.keep_journal([*run, [sample.cluster for sample in samples]], settings.resume)
        conversations = [
            Conversation(self.cards[sample.cluster], repeat, settings)
            for sample in samples
            for repeat in range(settings.repeats)
        ]
        self.hold(conversations, players, batchsize)
        records = self._records(conversations, is_dry)
        for player in players.values():
            if player.journal:
                player.journal.discard()
        return records

    def _records(self, conversations: Sequence[Conversation], is_dry: bool) -> list[Record]:
        self._failures = sum(bool(conversation.failure) for conversation in conversations)
        records = []
        for conversation in conversations:
            if conversation.failure:
                warn_of_skip(conversation.name, {FAILURE: conversation.failure})
            elif is_dry:
                conversation.scores.clear()
            else:
                self.score_turns(conversation)
            records += conversation.logged()
        return records

    def score_turns(self, conversation: Conversation) -> None:
        conversation.records = self.score(conversation.records)

    def data_signature(self) -> dict[str, Any]:
        name = self.settings.cards
        return {
            "corpus_hash": fingerprint(list(map(astuple, self.cards.values()))),
            "split": self.split,
            "cards": name if name in self.card_sets else Path(name).name,
        }

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        settings = self.settings
        held = sum(record.sample.turn % REPEAT_STRIDE == 2 for record in records)
        fields = super().signature(records, pool) | {
            "simulated": True,
            "split_examples": len(records),  # The split has cards, and no turns of its own.
            "conversations": held,
            "turns": settings.turns,
            "repeats": settings.repeats,
            SEEKER: SCRIPT,
        }
        fields |= {part: p.signature() for part, p in self._players.items() if part != BOT}
        if not settings.is_scripted:
            fields["seeker_prompts"] = prompts.HASH
            fields["seeker_temperature"] = settings.seeker_temperature
            fields["seeker_seed"] = settings.seeker_seed
        if self._failures:
            fields["coverage"] = f"{held}/{held + self._failures}"
        return fields

    def notes(self, records: Sequence[Record], pool: Collection[str] = ()) -> list[str]:
        if self._players and self._players[BOT].is_dry:
            return [
                "A dry run takes every conversation to last all its turns, with messages of a "
                "usual length. It counts only what LLMs are asked."
            ]
        used = len({record.sample.cluster for record in records})
        return [
            f"Cards: {used:,} of {len(self.cards):,}. An example is one reply. Intervals are by "
            "card, over its repeats."
        ]

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        seeker = signature.get(SEEKER)
        if isinstance(seeker, Mapping):
            name = seeker.get("llm") or seeker.get("function") or seeker.get("agent")
            who = f"a model ({name}) played the seeker"
        else:
            who = "the seeker said fixed lines, whatever the bot replied"
        caveats = [f"Simulated conversations: {who}. No person took part."]
        if signature.get("cards") == "sample":
            caveats.append("The sample cards are few and model-written: no benchmark.")
        return caveats
