"""What every reply task does: conversations in, and a sample for each of the listener's turns."""

import copy
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from parlai_empathy.core.metric import Metric
from parlai_empathy.core.samples import ASSISTANT, USER, Prompt, Record, Sample, Turn
from parlai_empathy.core.task import Task
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.candidates import CandidateDraw
from parlai_empathy.corpora.conversation import Conversation, corpus_hash
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.bertscore import BertScore
from parlai_empathy.metrics.gold_on_offer import took_gold_candidates
from parlai_empathy.metrics.supplied import supplied_metrics
from parlai_empathy.tasks.candidate_lists import CandidateLists, CandidateSettings
from parlai_empathy.tasks.typing_blind import CAVEAT, TYPING_BLIND, blinded, is_typing_blind

if TYPE_CHECKING:
    from parlai_empathy.models.llm.questions import Question

#: What a transcript calls every line that was said before the model's first reply.
_OPENING_SPEAKER = "Speaker"
#: These would hold a reply as it was typed against a gold one that has lost its typing.
_NOT_TYPING_BLIND = ("bleu", "rouge", "meteor", "perplexity")


@dataclass(frozen=True, slots=True)
class Side(Sequence[Sample]):
    """One side of a conversation, as an episode. A sample is made only when it is asked for."""

    task: "ReplyTask"
    conversation: Conversation
    turns: tuple[int, ...]
    #: How many of the opening utterances the model never hears.
    unheard: int = 0

    def __len__(self) -> int:
        return len(self.turns)

    def __getitem__(self, index: Any) -> Any:
        return self.task.sample(self, self.turns[index])


class ReplyTask(Task):
    """A subclass gives `conversations`, and may change `both_sides`."""

    Settings = CandidateSettings
    metrics: ClassVar[Sequence[Any]] = (
        *("ranking", "bleu", "rouge", "distinct", "length"),
        *("perplexity", "gold_on_offer", "emotion"),
    )
    #: ParlAI's ED teacher starts the speaker's episodes at the second utterance.
    speaker_skips_opening: ClassVar[bool] = False
    _offers_candidates = True

    def conversations(self) -> Iterable[Conversation]:
        """Read the split. The result must be iterable any number of times."""
        raise NotImplementedError

    def both_sides(self) -> bool:
        """Whether the speaker's turns are to be answered too."""
        return False

    def describe_split(self) -> str:
        return self.split

    @functools.cached_property
    def corpus_split(self) -> Iterable[Conversation]:
        """The conversations, read once."""
        return self.conversations()

    def episodes(self) -> Iterator[Side]:
        both_sides, is_empty = self.both_sides(), True
        for conversation in self.corpus_split:
            sides = [Side(self, conversation, conversation.listener_turns)]
            if both_sides:
                unheard = int(self.speaker_skips_opening)
                sides.append(Side(self, conversation, conversation.speaker_turns, unheard))
            for side in filter(None, sides):
                is_empty = False
                yield side
        if is_empty:
            raise EmpathyError(f"-t {self.name}: no turn to answer in {self.describe_split()}")

    def samples(self) -> Iterator[Sample]:
        return itertools.chain.from_iterable(self.episodes())

    def outside_samples(self) -> Iterator[Sample]:
        """Each conversation's turns in their order, whichever side they are on; no candidates."""
        if self.settings.typing_blind:
            raise EmpathyError("--typing-blind is for rankings of candidates, and not for replies")
        task = copy.copy(self)
        task._offers_candidates = False
        by_conversation = itertools.groupby(self.episodes(), lambda side: side.conversation)
        for _, sides in by_conversation:
            samples = [task.sample(side, turn) for side in sides for turn in side.turns]
            yield from sorted(samples, key=lambda sample: sample.turn)

    def references(self) -> Iterator[tuple[str]]:
        for side in self.episodes():
            for turn in side.turns:
                yield (side.conversation.utterances[turn - 1].strip(),)

    def sample(self, side: Side, turn: int) -> Sample:
        example = side.conversation.example(turn)
        candidates: Sequence[str] = ()
        if self._offers_candidates:
            candidates = self.lists.of(example) or self.draw(example)
        gold = {"emotion": example.emotion, "situation": example.situation}
        prompt = Prompt(self.context(side, turn), candidates)
        sample = Sample(prompt, (example.reply,), example.conv_id, example.turn, gold)
        return blinded(sample) if self.settings.typing_blind else sample

    def context(self, side: Side, turn: int) -> list[Turn]:
        """The turns before `turn`, each with its speaker."""
        first, turns = side.turns[0], []
        for number in range(side.unheard + 1, turn):
            text = side.conversation.utterances[number - 1]
            if number in side.turns:
                turns.append(Turn(ASSISTANT, text.strip()))
            elif number < first and (first - number) % 2 == 0:
                # Before the first reply, the two sides are taken to alternate.
                turns.append(Turn(ASSISTANT, text, _OPENING_SPEAKER))
            else:
                turns.append(Turn(USER, text))
        return turns

    def pose(self, prompt: Prompt) -> Prompt:
        return replace(prompt, questions=self.questions())

    def questions(self) -> "Sequence[Question]":
        """What a model that follows instructions is asked for each reply."""
        from parlai_empathy.tasks.questions import reply_question  # Scoring needs no prompts.

        return [reply_question(self.id, self.training_conversations)]

    def training_conversations(self) -> Iterable[Conversation]:
        """Read the conversations that worked examples may come from."""
        train = self.on_split("train").corpus_split
        if self.split != "train" and corpus_hash(train) == corpus_hash(self.corpus_split):
            raise EmpathyError(f"--shots: {self.name} has the same train and {self.split} splits")
        return train

    @functools.cached_property
    def lists(self) -> CandidateLists:
        lists = CandidateLists(self.name, self.settings)
        for side in self.episodes():
            for turn in side.turns:
                lists.count(side.conversation.example(turn))
        return lists

    @functools.cached_property
    def draw(self) -> CandidateDraw:
        return CandidateDraw(
            (texts[0] for texts in self.references()), self.settings.candidate_seed
        )

    def data_signature(self) -> dict[str, Any]:
        return {
            "corpus_hash": corpus_hash(self.corpus_split),
            "split": self.describe_split(),
            "roles": "both" if self.both_sides() else "listener",
            "mutators": TYPING_BLIND if self.settings.typing_blind else None,
        }

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        gold_on_offer = self._holds_gold(pool) or took_gold_candidates(records)
        return (
            super().signature(records) | self.lists.signature() | {"gold_on_offer": gold_on_offer}
        )

    def _holds_gold(self, pool: Collection[str]) -> bool:
        # Stock phrases, and DailyDialog's repeated dialogues, recur across splits by chance.
        return len(self.draw.replies.intersection(pool)) > len(self.draw.replies) / 2

    def notes(self, records: Sequence[Record], pool: Collection[str] = ()) -> list[str]:
        if not self._holds_gold(pool):
            return []
        return [
            "BLEU, ROUGE and Dist are not comparable: the agent took its replies from candidates "
            "that include the gold one. Give --pool training utterances only."
        ]

    def warnings(self) -> list[str]:
        return self.lists.warnings(self.describe_split())

    @functools.cached_property
    def scorers(self) -> list[Metric]:
        return _fit_metrics(super().scorers, self.settings.typing_blind)

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        return [*super().caveats(signature), *([CAVEAT] if is_typing_blind(signature) else [])]

    @classmethod
    def metrics_for(cls, signature: Mapping[str, Any]) -> list[Metric]:
        metrics = _fit_metrics(super().metrics_for(signature), is_typing_blind(signature))
        # The first release signed a run with BERTScore, but did not save its columns.
        if "bertscore" in signature and not any(isinstance(m, BertScore) for m in metrics):
            after_rouge = 1 + max(
                (n for n, m in enumerate(metrics) if m.name == "rouge"), default=-1
            )
            metrics.insert(after_rouge, BertScore())
        return metrics + supplied_metrics(signature)


def _fit_metrics(metrics: list[Metric], is_blind: bool) -> list[Metric]:
    return [metric for metric in metrics if not (is_blind and metric.name in _NOT_TYPING_BLIND)]


class CorpusTask(ReplyTask):
    #: Its name in the catalog of corpora.
    corpus: ClassVar[str]

    def conversations(self) -> Iterable[Conversation]:
        return catalog.load(self.corpus, self.split, self.settings.location)

    def training_conversations(self) -> Iterable[Conversation]:
        return self.on_split("train").conversations()
