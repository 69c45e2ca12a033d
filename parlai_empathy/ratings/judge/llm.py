"""An LLM is asked the raters' own questions, one to a prompt, and never sees a system's name."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from scipy.special import softmax

from parlai_empathy.core.runs import Table
from parlai_empathy.core.samples import ASSISTANT, USER
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.models.llm.base import (
    LLM,
    TROUBLE_KEYS,
    Completion,
    Prompt,
    PromptFailed,
    usage,
)
from parlai_empathy.models.llm.parser import PARSER_VERSION, parse_score, parse_verdict
from parlai_empathy.models.llm.templates import Templates
from parlai_empathy.ratings.items import indented, unnamed
from parlai_empathy.ratings.judge.base import NamedText, Verdicts
from parlai_empathy.ratings.judge.reasons import split_answer
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, RatedText
from parlai_empathy.ratings.rubric import Question, Rubric
from parlai_empathy.ratings.scheme import scheme_showing

_OUTCOMES = {"first": 1, "second": -1, "tie": 0}
#: Batches between two counts of progress. A server is kept busy within them.
_BATCHES_AT_ONCE = 8

_log = logging.getLogger(__name__)


def forfeits(text: RatedText) -> bool:
    """Whether the reply gets the lowest score, and loses, without the judge being asked."""
    is_empty = not (text.reply or "").strip()
    return is_empty and scheme_showing(text.context).empty_reply_loses


def _is_logged_whole(text: RatedText) -> bool:
    """Whole conversations from sets of ratings name no speakers, and keep their cached prompts."""
    return text.reply is None and any(text.speakers)


def _worded(said: str, text: RatedText) -> str:
    """Turns and whole conversations of logs keep their lines. Others keep their cached prompts."""
    if _is_logged_whole(text) or (isinstance(text, NamedText) and text.is_part):
        return indented("\n".join(map(one_line, said.strip().split("\n"))))
    return one_line(said)


def _prompt_name(question: Question, *texts: RatedText) -> str:
    """Name a prompt as `ITEM/SYSTEM/ASPECT`, with a comparison's texts in the order shown."""
    names = [
        text.name if isinstance(text, NamedText) else repr((text.reply or "")[:40])
        for text in texts
    ]
    return f"{'+'.join(names)}/{question.name}"


class LLMJudge:
    def __init__(
        self,
        llm: LLM,
        templates: Templates,
        likelihood: bool = False,
        alternating: bool = True,
        reasons: bool = False,
    ) -> None:
        """Unless `alternating`, a context without `speakers` is shown with no names."""
        self._llm, self._templates = llm, templates
        self._likelihood, self._alternating = likelihood, alternating
        self.gives_reasons = reasons
        self._completions: list[Completion] = []
        #: The answers that could not be read, as they were written.
        self.unparsed: list[str] = []
        self._cut_off_unparsed = 0
        self._skipped: list[str] = []
        self._latest_answers: dict[str, Completion] = {}
        #: Told how many more prompts have been answered, to show progress.
        self.on_answers: Callable[[int], object] = lambda count: None

    def knows(self, aspect: str) -> bool:
        return True

    def has_seen(self, conversation: str) -> bool:
        return False

    def signature(self) -> dict[str, Any]:
        return {
            "judge": "llm",
            **self._llm.signature(),
            "prompts_hash": self._templates.hash,
            "likelihood": self._likelihood,
            "parser": PARSER_VERSION,
            **({"reasons": True} if self.gives_reasons else {}),
        }

    def answer_to(self, question: Question, *shown: RatedText) -> Completion | None:
        """Give the latest answer about these texts, in this order; None if it was not asked."""
        return self._latest_answers.get(_prompt_name(question, *shown))

    def coverage(self) -> dict[str, Any]:
        """The signature's fields for prompts that were skipped, if there were any."""
        if not self._skipped:
            return {}
        asked = len(self._completions)
        if len(self._skipped) == asked:
            raise EmpathyError("every prompt failed, so there is no figure")
        answered = asked - len(self._skipped)
        return {"skipped": sorted(self._skipped), "coverage": f"{answered}/{asked}"}

    def report(self) -> dict[str, float]:
        done = [completion for completion in self._completions if not completion.failed]
        rates = {
            key: sum(getattr(completion, name) for completion in done) / max(1, len(done))
            for key, name in TROUBLE_KEYS.items()
        }
        rates["llm_unparsed"] = len(self.unparsed) / max(1, len(done))
        skipped = {"skipped_prompts": len(self._skipped)} if self._skipped else {}
        return {**usage(self._completions), **rates, **skipped}

    def cut_off_note(self) -> str:
        """A warning of answers that ran out of tokens before their verdict, if there were any."""
        if not self._cut_off_unparsed:
            return ""
        return (
            f"{self._cut_off_unparsed:,} of the judge's {len(self._completions):,} answers were "
            "cut off before a verdict, and are in no figure; raise --label-truncate."
        )

    def unparsed_table(self) -> Table:
        rows = [(one_line(text)[:200], n) for text, n in Counter(self.unparsed).most_common(10)]
        return Table(f"The commonest unparsed answers ({MODEL_JUDGED})", ("Answer", "Times"), rows)

    def rate(
        self, texts: Sequence[RatedText], question: Question, rubric: Rubric
    ) -> list[float | None]:
        def read(answer: Completion) -> float | None:
            if answer.scores:  # The expected score tells more apart than the likeliest one.
                return float(softmax(answer.scores) @ list(rubric.scores))
            return parse_score(self._conclusion(answer), rubric.scale, cut_off=answer.cut_off)

        low, high = rubric.scale
        spoken = [text for text in texts if not forfeits(text)]
        prompts = [
            self._templates.prompt(
                self._likert_template(text),
                self._lines(text),
                replies=None if text.reply is None else {"reply": _worded(text.reply, text)},
                reply=None,
                instructions=rubric.instructions,
                question=question,
                low=low,
                high=high,
                reasons=self.gives_reasons,
            )
            for text in spoken
        ]
        names = [_prompt_name(question, text) for text in spoken]
        scores = iter(self._ask(prompts, names, [*map(str, rubric.scores)], read))
        return [float(low) if forfeits(text) else next(scores) for text in texts]

    def compare(
        self, pairs: Sequence[tuple[RatedText, RatedText]], question: Question, rubric: Rubric
    ) -> list[Verdicts]:
        words = list(_OUTCOMES)

        def read(answer: Completion) -> int | None:
            if answer.scores:
                return _OUTCOMES[words[answer.scores.index(max(answer.scores))]]
            verdict = parse_verdict(self._conclusion(answer), question.text, cut_off=answer.cut_off)
            return _OUTCOMES.get(verdict or "")

        in_both_orders = [
            shown
            for a, b in pairs
            if not forfeits(a) and not forfeits(b)
            for shown in ((a, b), (b, a))
        ]
        prompts = [self._pairwise_prompt(*shown, question, rubric) for shown in in_both_orders]
        names = [_prompt_name(question, *shown) for shown in in_both_orders]
        outcomes = self._ask(prompts, names, words, read)
        asked = (
            (a_first, None if b_first is None else -b_first)
            for a_first, b_first in zip(outcomes[::2], outcomes[1::2], strict=True)
        )
        verdicts: list[Verdicts] = []
        for a, b in pairs:
            if forfeits(a) or forfeits(b):
                outcome = int(forfeits(b)) - int(forfeits(a))
                verdicts.append((outcome, outcome))
            else:
                verdicts.append(next(asked))
        return verdicts

    def _likert_template(self, text: RatedText) -> str:
        if self.gives_reasons or _is_logged_whole(text):
            return "judge_audit_likert"
        return scheme_showing(text.context).likert_template

    def _pairwise_prompt(
        self, first: RatedText, second: RatedText, question: Question, rubric: Rubric
    ) -> Prompt:
        template = scheme_showing(first.context).pairwise_template
        lines = [] if first.reply is None else self._lines(first)
        sides = self._shown(first), self._shown(second)
        # Replies to different contexts can only be compared each at the end of its own.
        is_apart = _is_logged_whole(first) or (
            first.reply is not None and first.context != second.context
        )
        if is_apart or (self.gives_reasons and first.reply is None):
            template, lines = "judge_audit_conversations", []
            sides = self._transcript(first), self._transcript(second)
        elif self.gives_reasons:
            template = "judge_audit_pairwise"
        return self._templates.prompt(
            template,
            lines,
            replies={"first": sides[0], "second": sides[1]},
            instructions=rubric.instructions,
            question=question,
            is_whole=first.reply is None,
            reasons=self.gives_reasons,
        )

    def _transcript(self, text: RatedText) -> str:
        ending = (
            [] if text.reply is None else [f"The listener's reply: {_worded(text.reply, text)}"]
        )
        return "\n".join([*self._lines(text), *ending])

    def _conclusion(self, answer: Completion) -> str:
        """The part of an answer to read. Reasons may hold numbers, and name both sides."""
        return split_answer(answer.text)[1] if self.gives_reasons else answer.text

    def _ask(
        self,
        prompts: Sequence[Prompt],
        names: Sequence[str],
        choices: Sequence[str],
        read: Callable[[Completion], Any],
    ) -> list[Any]:
        answers: list[Completion] = []
        size = self._llm.settings.batch_size * _BATCHES_AT_ONCE
        for start in range(0, len(prompts), size):
            batch = prompts[start : start + size]
            try:
                if self._likelihood:
                    for prompt in batch:  # One at a time, so that a failure's place is known.
                        answers.append(self._llm.score(prompt, choices))
                else:
                    answers += self._llm.complete(batch)
            except PromptFailed as failure:
                raise EmpathyError(
                    f"prompt {names[len(answers) + failure.index]}: {failure}. If this prompt "
                    "always fails, --llm-skip-failures goes on without it"
                ) from None
            self.on_answers(len(batch))
        self._latest_answers.update(zip(names, answers, strict=True))
        self._completions += answers
        values = [None if answer.failed else read(answer) for answer in answers]
        for name, answer, value in zip(names, answers, values, strict=True):
            if answer.failed:
                _log.warning(printable(f"Skipped the prompt {name}: {answer.failed}"))
                self._skipped.append(name)
            elif value is None:
                self.unparsed.append(answer.text)
                self._cut_off_unparsed += answer.cut_off
        return values

    def _lines(self, text: RatedText) -> list[str]:
        lines = [_worded(line, text) for line in text.context]
        speakers = text.speakers or (() if self._alternating else unnamed(lines))
        if not speakers and text.reply is None:
            # A whole conversation begins with the speaker, where a context ends with them.
            speakers = tuple((USER, ASSISTANT)[index % 2] for index in range(len(lines)))
        return scheme_showing(text.context).transcript(lines, speakers)

    def _shown(self, text: RatedText) -> str:
        if text.reply is None:
            return "\n".join(["a whole conversation", *self._lines(text), ""])
        return _worded(text.reply, text)
