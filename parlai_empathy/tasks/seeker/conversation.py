"""One simulated conversation, and the loop that holds many at once."""

from collections import deque
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core.samples import ASSISTANT, USER, Answer, Prompt, Record, Sample, Tally, Turn
from parlai_empathy.corpora.seekers.cards import Card
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.base import Sampling
from parlai_empathy.models.llm.chat import ChatQuestion
from parlai_empathy.tasks.seeker import feeling, prompts
from parlai_empathy.tasks.seeker.players import BOT, SEEKER, Player
from parlai_empathy.tasks.seeker.settings import REPEAT_STRIDE, ConversationSettings

#: It yields who is to answer which prompt, and is sent the answer.
Steps = Generator[tuple[str, Prompt], Answer, None]

#: What a dry run takes a message to be, in words.
USUAL_WORDS = {SEEKER: 30, BOT: 120}


@dataclass
class Conversation:
    card: Card
    #: From 0.
    repeat: int
    settings: ConversationSettings
    turns: list[Turn] = field(default_factory=list)
    #: One for each of the bot's turns.
    records: list[Record] = field(default_factory=list)
    #: How each reply moved the seeker's feeling; None where its answer was unclear.
    changes: list[float | None] = field(default_factory=list)
    left_role: bool = False
    #: Why there is no conversation to score, if there is none.
    failure: str = ""
    #: Its figures as a whole, and what is logged beside them.
    scores: dict[str, float] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.card.id}, repeat {self.repeat + 1}"

    @property
    def replies(self) -> list[str]:
        return [record.reply for record in self.records]

    @property
    def feeling(self) -> float:
        return feeling.final_feeling(change or 0 for change in self.changes)

    def talk(self, with_feeling: bool, ends_at_goodbye: bool) -> Steps:
        for number in range(self.settings.turns):
            message = yield from self._seeker_message(number, with_feeling)
            if not message:
                self.failure = "" if number else "the seeker wrote no first message"
                return
            if number and ends_at_goodbye and prompts.is_goodbye(message):
                self.fields["goodbye"] = message
                return
            self.turns.append(Turn(USER, message))
            # The bot's prompt has the turns and nothing else: never the card.
            answered = tuple(range(1, len(self.turns), 2))
            prompt = Prompt(tuple(self.turns), answered=answered)
            answer = yield BOT, replace(prompt, questions=[ChatQuestion()])
            if answer.is_skipped:
                self.failure = str(answer.fields.get("failure", "the bot gave no answer"))
                return
            self.records.append(Record(self._sample(prompt), replace(answer, tallies={})))
            self.turns.append(Turn(ASSISTANT, self._text(answer, BOT)))
            if with_feeling:
                answer = yield SEEKER, prompts.for_feeling(self.card, self.turns)
                self.changes.append(feeling.read_change(answer.text or ""))
                self.fields.setdefault("feeling_answers", []).append(answer.text)
                if feeling.ends_the_chat(self.feeling):
                    return

    def _seeker_message(
        self, number: int, with_feeling: bool
    ) -> Generator[tuple[str, Prompt], Answer, str]:
        settings, card = self.settings, self.card
        if settings.is_scripted:
            return card.script[number] if number < len(card.script) else ""
        if card.opening and not number:
            return card.opening
        # Under 2**31, which every server takes.
        seed = int(fingerprint([settings.seeker_seed, card.id, self.repeat, number])[:7], 16)
        sampling = Sampling(settings.seeker_temperature, seed)
        mood = self.feeling if with_feeling else None
        answer = yield SEEKER, prompts.for_message(card, self.turns, mood, sampling)
        if answer.text is None:
            return self._text(answer, SEEKER)
        cut_off = answer.tallies.get("llm_seeker_cut_off")
        message = prompts.read_message(answer.text, bool(cut_off and cut_off.total))
        self.left_role |= prompts.leaves_role(message, self.turns)
        return message

    def _text(self, answer: Answer, part: str) -> str:
        """A dry run writes nothing, but later prompts must be about as long as they will be."""
        if answer.text is not None:
            return answer.text
        return self.name + " word" * USUAL_WORDS[part]

    def _sample(self, prompt: Prompt) -> Sample:
        turn = self.repeat * REPEAT_STRIDE + len(prompt.turns) + 1
        return Sample(
            prompt, ("",), self.card.id, turn, {"repeat": self.repeat + 1, "simulated": True}
        )

    def count(self, tallies: Mapping[str, Tally]) -> None:
        for key, tally in tallies.items():
            self.tallies[key] = self.tallies[key] + tally if key in self.tallies else tally

    def logged(self) -> list[Record]:
        """Its records. What is known of the whole goes on the first, which every run has."""
        if self.failure:
            opening = self._sample(Prompt([Turn(USER, self.card.opening)]))
            return [Record(opening, Answer(tallies=self.tallies, is_skipped=True))]
        first, *later = self.records
        fields = {**first.answer.fields, **self.fields}
        answer = replace(first.answer, fields=fields, tallies=self.tallies)
        return [Record(first.sample, answer, {**first.scores, **self.scores}), *later]


def advance_together(
    work: Iterable[tuple[Conversation, Steps]],
    players: Mapping[str, Player],
    width: int,
    title: str,
) -> None:
    """Run `width` conversations in step. Each player gets one batch, and so needs no threads.

    A conversation that ends makes room for the next.
    """
    waiting = deque(work)
    active: list[tuple[Conversation, Steps, tuple[str, Prompt]]] = []

    def go_on(conversation: Conversation, steps: Steps, answer: Any) -> None:
        try:
            active.append((conversation, steps, steps.send(answer)))
        except StopIteration:
            step.advance()

    with progress.step(title, len(waiting), "conversations") as step:
        while waiting or active:
            while waiting and len(active) < width:
                go_on(*waiting.popleft(), None)
            if not active:
                continue
            # Those that wait for another player fall into step with the rest.
            parts = [part for _, _, (part, _) in active]
            part = max(parts, key=parts.count)
            batch = [entry for entry in active if entry[2][0] == part]
            active[:] = [entry for entry in active if entry[2][0] != part]
            names = [conversation.name for conversation, _, _ in batch]
            answers = players[part].answer(names, [prompt for _, _, (_, prompt) in batch])
            for (conversation, steps, _), answer in zip(batch, answers, strict=True):
                conversation.count(answer.tallies)
                go_on(conversation, steps, answer)
