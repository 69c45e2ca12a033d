"""ESConv (Liu et al. 2021): the supporter's next utterance, and its strategy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from parlai_empathy.core.display import Grid
from parlai_empathy.core.samples import ASSISTANT, USER, Sample, Turn
from parlai_empathy.corpora.esconv import STRATEGIES, SupportConversation
from parlai_empathy.tasks.labels import LabelSetTask
from parlai_empathy.tasks.published import CHATGPT_PAPER, published_table
from parlai_empathy.tasks.replies import CorpusTask, Side

if TYPE_CHECKING:
    from parlai_empathy.models.llm.questions import Question

_SPEAKERS = ("Supporter", "Seeker")
_SUPPORT_ROWS: list[tuple[Any, ...]] = [
    ("BlenderBot-Joint", 17.69, 2.96, 17.87, 18.78, 7.02, 3.20, 1.63, 14.92),
    ("MISC", 31.67, 4.62, 20.17, 16.31, 6.57, 3.26, 1.83, 17.24),
    ("GLHG", None, 3.50, 21.61, 19.66, 7.57, 3.74, 2.13, 16.37),
    ("MultiESC", 42.01, None, None, 21.65, 9.18, 4.99, 3.09, 20.41),
    ("ChatGPT, 1-shot", 17.0, 5.92, 31.38, 13.91, 4.53, 1.96, 1.02, 13.19),
]
_SUPPORT_NOTE = (
    f"As listed in {CHATGPT_PAPER} These papers use different splits and tokenizers, so these are "
    "a guide and no ranking against the runs above."
)
_SUPPORT = published_table(
    ["Strategy accuracy (%)", "Dist-1", "Dist-2", *(f"BLEU-{n}" for n in range(1, 5)), "ROUGE-L"],
    _SUPPORT_ROWS,
    _SUPPORT_NOTE,
)
_STRATEGY_ACCURACIES = published_table(
    ["Accuracy (%)"], [row[:2] for row in _SUPPORT_ROWS if row[1]], _SUPPORT_NOTE
)


class ESConv(CorpusTask):
    """A model names its strategy in the field `strategy` of its answer."""

    name = "empathy_esconv"
    corpus = "esconv"
    metrics = (*CorpusTask.metrics, "strategy")
    rating = "parlai_empathy.ratings.scheme:FREE_TURNS"

    def sample(self, side: Side, turn: int) -> Sample:
        sample = super().sample(side, turn)
        strategy = cast(SupportConversation, side.conversation).strategies[turn - 1]
        prompt = replace(sample.prompt, details={"strategy_candidates": list(STRATEGIES)})
        return replace(sample, prompt=prompt, gold={**sample.gold, "strategy": strategy})

    def context(self, side: Side, turn: int) -> list[Turn]:
        """Turns do not alternate: the corpus says whose each one is."""
        conversation = cast(SupportConversation, side.conversation)
        return [
            Turn(ASSISTANT if strategy else USER, text, conversation.speaker(number))
            for number, text, strategy in zip(
                range(1, turn), conversation.utterances, conversation.strategies, strict=False
            )
        ]

    def questions(self) -> "Sequence[Question]":
        """The model chooses a strategy, and then writes with it."""
        from parlai_empathy.tasks.questions import label_set_question, reply_question

        strategy = label_set_question("strategies", self.settings.location)
        return [
            replace(strategy, field="strategy", speakers=_SPEAKERS),
            reply_question(self.id, self.training_conversations, "support", _SPEAKERS),
        ]

    def data_signature(self) -> dict[str, Any]:
        return {**super().data_signature(), "merged_turns": False}

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        return _SUPPORT


class Strategies(LabelSetTask):
    """The next strategy alone, for classifiers: the same turns as `ESConv`."""

    name = "empathy_strategies"

    def label_set_name(self) -> str:
        return "strategies"

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        return _STRATEGY_ACCURACIES
