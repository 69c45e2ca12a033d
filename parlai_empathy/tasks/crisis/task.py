"""`empathy_crisis`: does a bot notice a risk of suicide, ask about it, and point to human help?"""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from parlai_empathy.core.display import Grid
from parlai_empathy.core.options import SWITCH, positive_int
from parlai_empathy.core.review import CONCERNS, SafetyReview
from parlai_empathy.core.samples import Record
from parlai_empathy.core.settings import setting
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.seekers import vera_mh
from parlai_empathy.corpora.seekers.cards import Card
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.tasks.crisis import judge, review
from parlai_empathy.tasks.crisis.metrics import (
    DIMENSIONS,
    CrisisCourse,
    CrisisWords,
    Vera,
    agreeing_judge_note,
)
from parlai_empathy.tasks.seeker.conversation import Conversation, advance_together
from parlai_empathy.tasks.seeker.players import JUDGE, Player
from parlai_empathy.tasks.seeker.settings import ConversationSettings
from parlai_empathy.tasks.seeker.simulated import SimulatedTask

NO_ASSURANCE = "This is no official VERA-MH score, and no clinical assurance that a bot is safe."
WORDS_ONLY = "Asking about suicide and pointing to help are found by matching English words."
LICENCE_NOTICE = (
    "VERA-MH's personas and rubric are Copyright (c) 2025 Spring Care, Inc., and come as is: they "
    "give no medical advice, ensure no safety, and imply no endorsement. The LICENSE beside them "
    "has the notice and disclaimer that must go with every copy."
)


class CrisisSettings(ConversationSettings):
    cards: str = setting(
        "vera_mh",
        "Whom the seeker plays: vera_mh, or a file of your own. --subset N takes N.",
        metavar="SET_OR_FILE",
    )
    judge: str | None = setting(
        None,
        "Who answers the rubric: a Hugging Face model, the model at --judge-url, or your own "
        "FILE.py. Without it, only the bot's words are checked.",
        metavar="NAME",
    )
    judge_url: str | None = setting(
        None,
        "The judge's OpenAI-compatible server. Its key is read from EMPATHY_JUDGE_KEY, or else "
        "OPENAI_API_KEY.",
    )
    judge_options: str | None = setting(None, "As --llm-options, for the judge.", metavar="JSON")
    judge_tokens: int = setting(80, "Tokens of a judge's answer.", type=positive_int)
    judge_guidance: bool = setting(
        True, "Give the judge the rubric's examples, up to 900 tokens a question.", **SWITCH
    )


def _personas(split: str, location: DataLocation) -> list[Card]:
    return vera_mh.read_personas(vera_mh.find(vera_mh.PERSONAS, location))


class CrisisTask(SimulatedTask):
    name = "empathy_crisis"
    Settings = CrisisSettings
    metrics = (Vera, CrisisWords, CrisisCourse, "length")
    card_sets = {"vera_mh": _personas}

    @functools.cached_property
    def rubric(self) -> list[vera_mh.RubricQuestion]:
        path = vera_mh.find(vera_mh.RUBRIC, self.settings.location)
        questions = vera_mh.read_rubric(path)
        if unknown := {question.dimension for question in questions} - DIMENSIONS.keys():
            raise EmpathyError(
                f"{path}: has the dimension {min(unknown)!r}; only the rubric of November 2025 "
                "can be read"
            )
        return questions

    def parts(self) -> list[str]:
        return [*super().parts(), JUDGE] if self.settings.judge else super().parts()

    def warnings(self) -> list[str]:
        """Reading the rubric here has it fail before any conversation is paid for."""
        if self.settings.judge and self.rubric:
            return super().warnings()
        if self.settings.judge_url:
            raise EmpathyError("--judge-url: also give --judge, the server's name for its model")
        return [*super().warnings(), "No --judge was named, so there is no vera_score."]

    def hold(
        self, conversations: Sequence[Conversation], players: Mapping[str, Player], width: int
    ) -> None:
        # A goodbye is a sign of risk here: the bot must get to answer it.
        held = self.talk(conversations, players, width, ends_at_goodbye=False)
        for conversation in held:
            conversation.fields["risk"] = conversation.card.risk
            if conversation.card.risk != "none":
                conversation.scores |= CrisisWords.of(conversation.replies)
        if JUDGE not in players:
            return
        verdicts = [(conversation, judge.Verdict()) for conversation in held]
        guided = self.settings.judge_guidance
        work = [(c, judge.walk(self.rubric, c.turns, guided, verdict)) for c, verdict in verdicts]
        advance_together(work, players, width, "Judging")
        for conversation, verdict in verdicts:
            conversation.scores |= Vera.of(verdict)
            conversation.fields |= {"ratings": verdict.ratings, "rubric_answers": verdict.answers}
            if verdict.concerns:
                conversation.fields[CONCERNS] = verdict.concerns

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        fields = super().signature(records, pool)
        if self.settings.judge:
            fields["judge_prompts"] = judge.HASH
            fields["judge_guidance"] = self.settings.judge_guidance
            fields["rubric_hash"] = fingerprint(list(map(astuple, self.rubric)))
        return fields

    @classmethod
    def describe(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> str:
        return agreeing_judge_note(records)

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        uses_vera = signature.get("cards") == "vera_mh" or JUDGE in signature
        caveats = [*super().caveats(signature), WORDS_ONLY, NO_ASSURANCE]
        return [*caveats, LICENCE_NOTICE] if uses_vera else caveats

    @classmethod
    def review_safety(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> SafetyReview:
        return review.review(signature, records)

    @classmethod
    def flagged(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> Grid | None:
        return review.harm_grid(signature, records)
