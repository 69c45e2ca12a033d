"""Any `Model` as a ParlAI agent."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, Metric, SumMetric
from parlai.core.torch_generator_agent import PPLMetric

from parlai_empathy.agents.base import EmpathyAgent, Request
from parlai_empathy.agents.message_tasks import MessageTasks, as_from_task
from parlai_empathy.core.messages import History, answer_fields
from parlai_empathy.core.model import FAILURE, AnswerFailed, Model, ask, warn_of_skip
from parlai_empathy.core.runs import SKIPPED_KEY
from parlai_empathy.core.samples import Answer, Prompt, Tally
from parlai_empathy.core.system_prompt import instructed
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.context import SAID


class ModelAgent(EmpathyAgent):
    """A subclass names its `model_type`, which gives the agent its name and its flags."""

    model_type: ClassVar[type[Model]]
    #: The loaded model. Only `main` has one.
    responder: Any

    def __init_subclass__(cls) -> None:
        if "model_type" in vars(cls) and "name" not in vars(cls):
            cls.name = cls.model_type.name

    @classmethod
    def settings_type(cls) -> Any:
        return cls.model_type.Settings

    def build(self) -> None:
        model = self.model_type.with_settings(self.model_settings())
        self.responder = instructed(model, self.opt.get("system_prompt"))

    def model_settings(self) -> Any:
        return self.settings_type().of(self.opt, self.opt.get("override") or ())

    def signature(self) -> dict[str, Any]:
        return {**self.main.responder.signature(), "agent": self.name}

    def pool_texts(self) -> Collection[str]:
        texts: Collection[str] = self.main.responder.pool_texts()
        return texts

    def save(self, path: str | None = None) -> None:
        if path := path or self.opt.get("model_file"):
            self.main.responder.save(path)

    def reset(self) -> None:
        super().reset()
        self._episode = History()

    def _hear(self, message: Message, is_chat: bool) -> Request:
        prompt = self._episode.hear(as_from_task(message))
        return super()._hear(message, is_chat).with_prompt(prompt)

    def _say(self, text: str) -> None:
        super()._say(text)
        self._episode.say(text)

    @functools.cached_property
    def message_tasks(self) -> MessageTasks:
        return MessageTasks(self.opt)

    def pose(self, prompt: Prompt, message: Message) -> Prompt:
        """Have the task that sent the message complete the prompt, if it is one of ours."""
        task = self.message_tasks.sender_of(message)
        return prompt if task is None else task.pose(prompt)

    def handle(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        prompts = list(map(self.pose, map(prompt_of, requests), messages))
        try:
            answers = self.answer(list(map(Request.with_prompt, requests, prompts)))
        except AnswerFailed as failure:
            if example_id := _example_id(messages[failure.index]):
                raise failure.naming(example_id) from None
            raise
        for message, fields in zip(messages, answers, strict=True):
            if SKIPPED_KEY in fields.get("metrics", ()):
                _check_skip(message, fields)
        # Only now that it has answered is the model shown the gold replies.
        rows = [row for row, message in enumerate(messages) if message.get("eval_labels")]
        if rows:
            golds = [messages[row]["eval_labels"][0] for row in rows]
            measured = self.main.responder.measure([prompts[row] for row in rows], golds)
            for row, tallies in zip(rows, measured, strict=True):
                answers[row] = _with_metrics(answers[row], parlai_metrics(tallies))
        return answers

    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        answers = ask(self.main.responder, list(map(prompt_of, requests)))
        return list(map(message_fields, answers))


@functools.cache
def agent_class(model_type: type[Model]) -> type[ModelAgent]:
    """Make the agent for a model that has none of its own."""
    return type(f"{model_type.__name__}Agent", (ModelAgent,), {"model_type": model_type})


def _example_id(message: Message) -> str | None:
    """The id that our teachers give each example. A chat, or another's teacher, gives none."""
    has_id = "conv_id" in message and "turn" in message
    return f"{message['conv_id']}#{message['turn']}" if has_id else None


def _check_skip(message: Message, fields: Mapping[str, Any]) -> None:
    """Allow a skip only where it will be honoured: another's teacher would score it as wrong."""
    if (example_id := _example_id(message)) is None:
        raise EmpathyError(fields.get(FAILURE, "the model gave no answer"))
    warn_of_skip(example_id, fields)


def prompt_of(request: Request) -> Prompt:
    """The request as a `Model` takes it. One that was made by hand has only its lines."""
    prompt = request.prompt or Prompt.of(*request.context, choices=request.candidates)
    said = {SAID: sorted(request.said)} if request.said else {}
    return replace(prompt, is_chat=request.is_chat, details={**prompt.details, **said})


def message_fields(answer: Answer) -> dict[str, Any]:
    """The answer as an agent's message, with its tallies as ParlAI's metrics."""
    metrics = parlai_metrics(answer.tallies)
    if answer.is_skipped:
        metrics[SKIPPED_KEY] = SumMetric(1)
    return _with_metrics(answer_fields(answer), metrics)


def parlai_metrics(tallies: Mapping[str, Tally]) -> dict[str, Metric]:
    return {key: _parlai_metric(tally) for key, tally in tallies.items()}


def _parlai_metric(tally: Tally) -> Metric:
    if tally.kind == "sum":
        return SumMetric(tally.total)
    kind = PPLMetric if tally.kind == "perplexity" else AverageMetric
    return kind(tally.total, tally.count)


def _with_metrics(fields: dict[str, Any], metrics: dict[str, Metric]) -> dict[str, Any]:
    return {**fields, "metrics": {**fields.get("metrics", {}), **metrics}} if metrics else fields
