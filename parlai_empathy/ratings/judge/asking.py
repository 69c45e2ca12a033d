"""Put questions to a judge, keep every answer, and show how far it has got."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from parlai_empathy import progress
from parlai_empathy.models.llm.base import TROUBLE_KEYS, Completion
from parlai_empathy.ratings.judge.base import Judge, NamedText, Verdicts, named
from parlai_empathy.ratings.judge.judgements import (
    BY_RULE,
    FAILED,
    NOT_ENGLISH,
    READ,
    UNPARSED,
    Judgement,
    Judgements,
    is_ready_rater,
)
from parlai_empathy.ratings.judge.llm import LLMJudge, forfeits
from parlai_empathy.ratings.judge.reasons import split_answer
from parlai_empathy.ratings.rating_set import Unit
from parlai_empathy.ratings.rubric import Question, Rubric


class Asker:
    """Asks about the texts of `judgements`, and adds the answers to it."""

    def __init__(self, judge: Judge, judgements: Judgements, step: progress.Step) -> None:
        self._judge, self._judgements, self._step = judge, judgements, step
        if isinstance(judge, LLMJudge):
            judge.on_answers = step.advance

    def rate(
        self, units: Sequence[Unit], aspect: str, question: Question, rubric: Rubric
    ) -> list[float | None]:
        """Have each unit scored. The answers are kept under `aspect`."""
        scores = self._judge.rate(list(map(self._text, units)), question, rubric)
        self._judgements.scales[aspect] = rubric.scale
        for unit, score in zip(units, scores, strict=True):
            self._keep([unit], aspect, question, score)
        return scores

    def compare(
        self, pairs: Sequence[tuple[Unit, Unit]], aspect: str, question: Question, rubric: Rubric
    ) -> list[Verdicts]:
        """Have each pair compared in both orders. The answers are kept under `aspect`."""
        texts = [(self._text(a), self._text(b)) for a, b in pairs]
        verdicts = self._judge.compare(texts, question, rubric)
        for (a, b), (a_first, b_first) in zip(pairs, verdicts, strict=True):
            self._keep([a, b], aspect, question, a_first)
            self._keep([b, a], aspect, question, None if b_first is None else -b_first)
        return verdicts

    def _text(self, unit: Unit) -> NamedText:
        return named(self._judgements.texts[unit], *unit)

    def _keep(
        self, shown: Sequence[Unit], aspect: str, question: Question, value: float | None
    ) -> None:
        status = UNPARSED if value is None else READ
        details = {}
        if isinstance(self._judge, LLMJudge):
            texts = list(map(self._text, shown))
            if any(map(forfeits, texts)):
                status = BY_RULE
            elif completion := self._judge.answer_to(question, *texts):
                status = FAILED if completion.failed else status
                details = _details(completion)
                if self._judge.gives_reasons and not completion.failed:
                    details["reasons"] = split_answer(completion.text)[0]
        elif value is None and is_ready_rater(self._judge.signature()):
            status = NOT_ENGLISH
        item, systems = shown[0][0], tuple(system for _, system in shown)
        value = None if value is None else float(value)
        self._judgements.answers.append(Judgement(item, systems, aspect, value, status, details))
        self._judgements.questions[aspect] = question.text
        self._step.done = max(self._step.done, len(self._judgements.answers))


@contextmanager
def asking(judge: Judge, judgements: Judgements, total: int) -> Iterator[Asker]:
    """Give an asker for `total` answers, and sign the answers once they are all in."""
    with progress.step(f"Judging {judgements.name}", total, "answers") as step:
        yield Asker(judge, judgements, step)
    # An LLM's signature names the prompt files and the served model that were really used.
    judgements.judge = judge.signature()


def _details(completion: Completion) -> dict[str, Any]:
    if completion.failed:
        return {"failure": completion.failed}
    details: dict[str, Any] = {"raw_answer": completion.raw_answer}
    if completion.scores:
        details = {"log_likelihoods": list(completion.scores)}
    return details | {name: True for name in TROUBLE_KEYS.values() if getattr(completion, name)}
