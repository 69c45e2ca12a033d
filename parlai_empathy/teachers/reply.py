"""The teacher of every reply task: conversations in, listener turns and their scores out."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.utils import logging
from parlai.utils.misc import warn_once

from parlai_empathy.corpora.candidates import CandidateDraw
from parlai_empathy.corpora.conversation import Conversation, corpus_hash
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.languages import could_be_english
from parlai_empathy.metrics.replies import checked_language, standard_settings
from parlai_empathy.teachers.base import EmpathyTeacher
from parlai_empathy.teachers.candidate_lists import CandidateLists, add_candidate_flags
from parlai_empathy.teachers.prepend_mutator import PREPENDED, strip_labels
from parlai_empathy.teachers.reply_metrics import (
    GOLD_ON_OFFER,
    UNRANKED,
    ReplyScorer,
    drop_partial_ranking,
)

#: A conversation, the turn to answer, and the index of the first utterance not yet heard.
_Entry = tuple[Conversation, int, int]

_GOLD_WARNING = (
    "BLEU, ROUGE and Dist are not comparable: the agent took its replies from candidates that "
    "include the gold one. {}"
)
_LANGUAGE_WARNING = (
    "ParlAI's accuracy, f1, precision, recall and bleu-4 are made for English: they cut text at "
    "spaces and drop a, an and the. For this text, use avg_bleu, corpus_bleu_N and rouge_l_f."
)
_REPLIES_TO_TELL_THE_LANGUAGE = 1000


@dataclass(frozen=True)
class _Split:
    conversations: Iterable[Conversation]
    lists: CandidateLists
    draw: CandidateDraw
    scorer: ReplyScorer
    turns: int


class ReplyTeacher(EmpathyTeacher):
    """A subclass gives `conversations`, and may change `both_sides`."""

    #: ParlAI's ED teacher starts the speaker's episodes at the second utterance.
    speaker_skips_opening: ClassVar[bool] = False

    lastY: Sequence[str] | None

    @classmethod
    def add_flags(cls, group: Any) -> None:
        add_candidate_flags(group)
        group.add_argument(
            "--language",
            metavar="CODE",
            help="The text's language, such as zh or de. It picks sacrebleu's tokeniser.",
        )

    def conversations(self) -> Iterable[Conversation]:
        raise NotImplementedError

    def both_sides(self) -> bool:
        """Whether the speaker's turns are to be answered too."""
        return False

    def load(self) -> _Split:
        lists = CandidateLists(self.task, self.opt)
        language = checked_language(self.opt.get("language"))
        conversations = self.conversations()
        turns = 0
        for conversation, turn in self._targets(conversations):
            turns += 1
            lists.count(conversation.example(turn))
        if not turns:
            raise EmpathyError(f"-t {self.task}: no turn to answer in {self.describe_split()}")
        draw = CandidateDraw(self._gold_replies(conversations), lists.seed)
        if not self.training:
            lists.warn(self.describe_split())
        return _Split(conversations, lists, draw, ReplyScorer(draw.replies, language), turns)

    def describe_split(self) -> str:
        return self.split

    def _targets(self, conversations: Iterable[Conversation]) -> Iterator[tuple[Conversation, int]]:
        both_sides = self.both_sides()
        for conversation in conversations:
            speaker_turns = conversation.speaker_turns if both_sides else ()
            for turn in conversation.listener_turns + speaker_turns:
                yield conversation, turn

    def _gold_replies(self, conversations: Iterable[Conversation]) -> Iterator[str]:
        return (c.utterances[turn - 1].strip() for c, turn in self._targets(conversations))

    def _is_english(self) -> bool:
        if language := self.data.scorer.language:
            return bool(language == "en")
        replies = self._gold_replies(self.data.conversations)
        return could_be_english(itertools.islice(replies, _REPLIES_TO_TELL_THE_LANGUAGE))

    def read_episodes(self) -> Iterator[Sequence[_Entry]]:
        both_sides = self.both_sides()
        for conversation in self.data.conversations:
            sides = [(conversation.listener_turns, 0)]
            if both_sides:
                sides.append((conversation.speaker_turns, int(self.speaker_skips_opening)))
            for turns, start in sides:
                if turns:
                    heard = (start, *turns)
                    yield [(conversation, *pair) for pair in zip(turns, heard, strict=False)]

    def message(self, entry: _Entry) -> Message:
        conversation, turn, start = entry
        example = conversation.example(turn)
        return Message(
            text="\n".join(example.context[start:]),
            labels=[example.reply],
            emotion=example.emotion,
            situation=example.situation,
            label_candidates=list(self.data.lists.of(example) or self.data.draw(example)),
            conv_id=example.conv_id,
            turn=example.turn,
        )

    def custom_evaluation(
        self, teacher_action: Message, labels: Sequence[str] | None, model_response: Message
    ) -> None:
        if labels and not self.training:
            candidates = teacher_action.get("label_candidates") or ()
            for key, metric in self.data.scorer.score(candidates, labels, model_response).items():
                self.metrics.add(key, metric)
            if "emotion" in model_response and (gold := teacher_action.get("emotion")):
                self.metrics.add(
                    "emotion_accuracy", AverageMetric(model_response["emotion"] == gold)
                )

    def process_action(self, action: Message) -> Message:
        self._sent = super().process_action(action)
        return self._sent

    def observe(self, observation: Message) -> Message:
        if self.lastY is not None and PREPENDED in self.last_act:
            # In place, so that the world's log is as free of the mutator's labels as the scores.
            for message in (observation, self.last_act, self._sent):
                strip_labels(message)
            self.lastY = self.last_act["labels"]
        return super().observe(observation)

    def reset_metrics(self) -> None:
        super().reset_metrics()
        self.data.scorer.clear()

    def report(self) -> dict[str, Any]:
        report = {**super().report(), **self.data.scorer.corpus_metrics()}
        drop_partial_ranking(report)
        if UNRANKED in report:
            warn_once(f"P@k,100 is left out: {self.data.scorer.unranked_because}.")
        if _took_gold_candidates(report):
            warn_once(
                _GOLD_WARNING.format(
                    "Give ParlAI's rankers --eval-candidates fixed --fixed-candidates-path FILE "
                    "--ignore-bad-candidates true; "
                    "`parlai empathy_data --export-pool FILE` writes the training utterances."
                )
            )
        return report

    def data_signature(self) -> dict[str, Any]:
        return {
            "corpus_hash": corpus_hash(self.data.conversations),
            "split": self.describe_split(),
            "roles": "both" if self.both_sides() else "listener",
            "mutators": self.opt.get("mutators"),
            **{
                key: value
                for m in self.mutators
                for key, value in getattr(m, "signature", dict)().items()
            },
        }

    def conclude(self, report: dict[str, Any], agent: Any) -> dict[str, Any]:
        drop_partial_ranking(report)
        data: _Split = self.data
        pooled = agent.pool_texts() if hasattr(agent, "pool_texts") else ()
        # Stock phrases, and DailyDialog's repeated dialogues, recur across splits by chance.
        pool_has_gold = len(data.draw.replies.intersection(pooled)) > len(data.draw.replies) / 2
        if pool_has_gold:
            logging.warning(_GOLD_WARNING.format("Give --pool training utterances only."))
        if "f1" in report and not self._is_english():
            warn_once(_LANGUAGE_WARNING)
        language = data.scorer.language
        return {
            "task": self.task,
            **self.data_signature(),
            "examples": int(report.get("exs", 0)),
            "split_examples": data.turns,
            **data.lists.signature(),
            "protocol": "standard",
            **({"language": language} if language else {}),
            "metrics": standard_settings(language),
            "gold_on_offer": pool_has_gold or _took_gold_candidates(report),
        }


def _took_gold_candidates(report: Mapping[str, Any]) -> bool:
    # An honest reply equals some gold one by chance a few times in a hundred.
    return float(report.get(GOLD_ON_OFFER, 0)) > 0.5
