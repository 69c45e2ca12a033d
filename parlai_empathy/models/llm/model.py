"""`empathy/llm`: any local or served language model, on every task and in chat."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core import system_prompt
from parlai_empathy.core.model import FAILURE, AnswerFailed, Model
from parlai_empathy.core.samples import Answer, Prompt, Tally
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm import base
from parlai_empathy.models.llm.base import TROUBLE_KEYS, Completion, PromptFailed, usage
from parlai_empathy.models.llm.chat import ChatQuestion, under_system_prompt
from parlai_empathy.models.llm.parser import PARSER_VERSION
from parlai_empathy.models.llm.questions import (
    TEXT,
    LabelQuestion,
    Question,
    ReplyQuestion,
    Wording,
)
from parlai_empathy.models.llm.settings import LanguageModelSettings
from parlai_empathy.models.llm.templates import Shot

_WARNINGS = {
    "llm_shortened": "Some prompts were too long, and were shortened; llm_shortened has the share.",
    "llm_cut_off": "Some answers ran out of tokens, and are scored as they stand; llm_cut_off has "
    "the share. If the model reasons before it answers, raise the limit.",
    "llm_refused": "Refused prompts count as empty answers; llm_refused has their share.",
}
_SKIPPING_ADVICE = "If this example always fails, --llm-skip-failures goes on without it"

_log = logging.getLogger(__name__)


@dataclass
class _Exchange:
    """One prompt's questions, and how far the model has got with them."""

    #: Its place in the batch.
    index: int
    prompt: Prompt
    unasked: list[Question]
    answer: Answer = Answer()
    #: By field, what each question gave; None where that was unclear.
    readings: dict[str, str | None] = field(default_factory=dict)
    completions: list[Completion] = field(default_factory=list)

    @property
    def failure(self) -> str | None:
        return next((c.failed for c in self.completions if c.failed), None)

    def note(self, question: Question, reading: str | None, completion: Completion) -> None:
        """Keep one question's answer. An unclear one stays as written, for a metric to count."""
        self.readings[question.field] = reading
        text = completion.text if reading is None else reading
        fields = dict(self.answer.fields)
        if question.field != TEXT:
            self.answer = replace(self.answer, fields={**fields, question.field: text})
            return
        if not completion.scores:
            fields["raw_answer"] = completion.raw_answer
        self.answer = replace(self.answer, text=text, fields=fields)


class LanguageModel(Model):
    """It knows no task: each prompt brings its own questions."""

    name = "empathy/llm"
    Settings = LanguageModelSettings
    settings: LanguageModelSettings
    warns_of_troubles = True

    def load(self) -> None:
        if self.settings.model_file:
            raise EmpathyError(f"{self.name} is not trained and takes no model file; give --llm")
        if self.settings.llm_prefill and self.settings.llm_url is not None:
            raise EmpathyError("--llm-prefill needs a local model: drop it, or --llm-url")
        self._templates = self.settings.templates()
        given = self.settings.system_prompt
        self._system_prompt = "" if given is None else system_prompt.read(given)
        self._llm = base.open_llm(self.settings.for_back_end())
        self._is_chatbot = self._has_used_lines = False
        if self.settings.llm_chat or given is not None:
            self._become_chatbot()
        self._shots: dict[str, Sequence[Shot]] = {}
        self._warned: set[str] = set()

    def _become_chatbot(self) -> None:
        if self.settings.shots:
            raise EmpathyError("--shots: a bot that is tested as it is deployed gets no examples")
        if not self.settings.is_chosen("label_truncate"):
            self._llm.allow_full_answers()
        self._is_chatbot = True

    @property
    def _chat_turns(self) -> int | None:
        return self.settings.history_size if self.settings.is_chosen("history_size") else None

    @property
    def _ranks_candidates(self) -> bool:
        return self.settings.llm_likelihood and self.settings.llm_rank_candidates

    def signature(self) -> dict[str, Any]:
        settings = self.settings
        fields = {
            "agent": self.name,
            "history_size": settings.history_size,
            "text_truncate": settings.text_truncate,
            "label_truncate": settings.label_truncate,
            **self._llm.signature(),
            "prompts_hash": self._templates.hash,
            "parser": PARSER_VERSION,
            "definitions": settings.llm_definitions,
            "likelihood": settings.llm_likelihood,
            "shots": settings.shots,
        }
        if settings.llm_prefill:
            fields["prefill"] = True
        if self._is_chatbot:
            fields |= {"chat_roles": True, "chat_turns": self._chat_turns or "all"}
            fields |= system_prompt.signature(self._system_prompt)
            if not self._has_used_lines:
                del fields["history_size"]  # Its default would read as a limit on the chat.
        if settings.shots:
            drawn = {name: list(map(asdict, shots)) for name, shots in self._shots.items()}
            fields |= {"shot_seed": settings.shot_seed, "shots_hash": fingerprint(drawn)}
        return fields

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        if self.settings.llm_dry_run and any(prompt.is_chat for prompt in prompts):
            raise EmpathyError("--llm-dry-run answers nothing, so it cannot chat")
        exchanges = [
            _Exchange(index, prompt, self._questions_of(prompt))
            for index, prompt in enumerate(prompts)
        ]
        # A later question may need an earlier answer, and is not paid for after a failure.
        while waiting := [e for e in exchanges if e.unasked and not e.failure]:
            self._ask_next_questions(waiting)
        return list(map(self._final_answer, exchanges))

    def _questions_of(self, prompt: Prompt) -> list[Question]:
        questions = list(prompt.questions or [ReplyQuestion()])
        is_chat = prompt.system or any(isinstance(q, ChatQuestion) for q in questions)
        if is_chat and not self._is_chatbot:
            self._become_chatbot()
        # A deployed bot is not first asked for a strategy.
        is_reply = type(questions[-1]) is ReplyQuestion
        return [ChatQuestion()] if is_reply and self._is_chatbot else questions

    def _ask_next_questions(self, exchanges: Sequence[_Exchange]) -> None:
        to_write = []
        for exchange in exchanges:
            question = exchange.unasked.pop(0)
            worded = self._worded(question, exchange)
            if self.settings.llm_likelihood and isinstance(question, LabelQuestion):
                self._choose_likeliest(exchange, question, worded)
            else:
                to_write.append((exchange, question, worded))
        if not to_write:
            return
        try:
            completions = self._llm.complete([worded for _, _, worded in to_write])
        except PromptFailed as failure:
            raise _failed(to_write[failure.index][0], failure) from None
        for (exchange, question, worded), completion in zip(to_write, completions, strict=True):
            exchange.completions.append(completion)
            exchange.note(question, question.read(completion.text), completion)
            if self._ranks_candidates and question.field == TEXT:
                self._rank_choices(exchange, worded)

    def _worded(self, question: Question, exchange: _Exchange) -> base.Prompt:
        wording = Wording(
            templates=self._templates,
            history_size=self.settings.history_size,
            shots=self._shots_for(question),
            with_definitions=self.settings.llm_definitions,
            earlier=dict(exchange.readings),
            chat_turns=self._chat_turns,
        )
        worded = question.word(exchange.prompt, wording)
        self._has_used_lines |= not isinstance(question, ChatQuestion)
        if instructions := exchange.prompt.system or self._system_prompt:
            worded = under_system_prompt(worded, instructions)
        if self.settings.llm_prefill and isinstance(question, ReplyQuestion):
            worded = base.Prefilled(worded, f"{question.speakers[0]}:")
        images = tuple(exchange.prompt.images)
        return base.Illustrated(worded, images) if images else worded

    def _shots_for(self, question: Question) -> Sequence[Shot]:
        settings, examples = self.settings, question.examples
        if not settings.shots:
            return ()
        if examples is None:
            raise EmpathyError(f"--shots {settings.shots}: the task offers no worked examples")
        if examples.name not in self._shots:
            with progress.step("Drawing worked examples"):
                drawn = examples.draw(settings.shots, settings.shot_seed, settings.history_size)
            self._shots[examples.name] = drawn
        return self._shots[examples.name]

    def _choose_likeliest(
        self, exchange: _Exchange, question: LabelQuestion, worded: base.Prompt
    ) -> None:
        scored = self._score(exchange, worded, question.labels, per_token=False)
        if scored.failed:
            return
        ranked = exchange.answer.ranked(question.labels, scored.scores)
        if question.field == TEXT:
            exchange.answer = ranked
        exchange.note(question, ranked.ranking[0], scored)

    def _rank_choices(self, exchange: _Exchange, worded: base.Prompt) -> None:
        if (choices := exchange.prompt.choices) and not exchange.failure:
            scored = self._score(exchange, worded, choices, per_token=True)
            exchange.answer = exchange.answer.ranked(choices, scored.scores)

    def _score(
        self, exchange: _Exchange, worded: base.Prompt, choices: Sequence[str], per_token: bool
    ) -> Completion:
        try:
            completion = self._llm.score(worded, choices, per_token)
        except PromptFailed as failure:
            raise _failed(exchange, failure) from None
        exchange.completions.append(completion)
        return completion

    def _final_answer(self, exchange: _Exchange) -> Answer:
        prompt, completions = exchange.prompt, exchange.completions
        tallies = {key: Tally(count, kind="sum") for key, count in usage(completions).items()}
        if exchange.failure:
            return Answer(fields={FAILURE: exchange.failure}, tallies=tallies, is_skipped=True)
        for key, trouble in TROUBLE_KEYS.items():
            happened = any(getattr(completion, trouble) for completion in completions)
            tallies[key] = Tally(int(happened))
            if happened and self.warns_of_troubles and key not in self._warned:
                self._warned.add(key)
                _log.warning(_WARNINGS[key])
        if prompt.is_chat:
            return Answer(exchange.answer.text)
        answer = Answer() if self.settings.llm_dry_run else exchange.answer
        fields = dict(answer.fields)
        for question in prompt.questions:
            fields |= question.notes(prompt)
        return replace(answer, fields=fields, tallies=tallies)


def _failed(exchange: _Exchange, failure: PromptFailed) -> AnswerFailed:
    return AnswerFailed(exchange.index, str(failure), _SKIPPING_ADVICE)
