"""A model: it answers prompts, and knows no task and nothing gold."""

import inspect
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.rankings import from_returned
from parlai_empathy.core.samples import Answer, Prompt, Tally
from parlai_empathy.core.settings import Configured, DataSettings
from parlai_empathy.errors import EmpathyError, printable

#: The field of a skipped answer that says why there is none.
FAILURE = "failure"

_log = logging.getLogger(__name__)


class AnswerFailed(EmpathyError):
    """A model cannot answer the prompt at `index` of a batch. Its caller knows the example."""

    def __init__(self, index: int, cause: str, advice: str = "") -> None:
        super().__init__(cause)
        self.index, self._advice = index, advice

    def naming(self, example_id: str) -> EmpathyError:
        advice = f". {self._advice}" if self._advice else ""
        return EmpathyError(f"example {example_id}: {self}{advice}")


def warn_of_skip(example_id: str, fields: Mapping[str, Any]) -> None:
    """Say which example a skipped answer with these fields left out, and why."""
    cause = fields.get(FAILURE, "the model gave no answer")
    _log.warning(printable(f"Skipped the example {example_id}: {cause}"))


class ModelSettings(DataSettings):
    """The fields without a flag are filled in by the command."""

    model_file: str | None = None
    batchsize: int = 1
    #: As given to `-t`. It only picks defaults, such as the pool that goes with the sample.
    task: str = ""


class Model(Configured):
    """A subclass gives `answer`, and loads whatever it needs in `load`."""

    Settings = ModelSettings

    def __init__(self, settings: Any = None, **keywords: Any) -> None:
        super().__init__(settings, **keywords)
        self.load()

    def load(self) -> None:
        """Get ready to answer. It is called once, when `settings` are known."""

    def answer(self, prompts: Sequence[Prompt]) -> Sequence[Answer | str]:
        """Give a reply, or an `Answer`, for each prompt."""
        raise EmpathyError(f"{type(self).__name__}: a Model needs the method answer(self, prompts)")

    def measure(
        self, prompts: Sequence[Prompt], texts: Sequence[str]
    ) -> Sequence[Mapping[str, Tally]]:
        """Say how likely each text is after its prompt, for perplexity. Most models cannot."""
        return [{} for _ in prompts]

    def pool_texts(self) -> Collection[str]:
        """The replies that it picks from, if it does. Gold ones among them void BLEU."""
        return ()

    def signature(self) -> dict[str, Any]:
        """Everything about the model that can change a figure."""
        return {"agent": self.name, **self.settings.beyond(ModelSettings)}

    def save(self, path: str | Path) -> None:
        """Write the model so that `model_file=path` loads it."""
        raise EmpathyError(f"{self.name} has nothing to save")


class FunctionModel(Model):
    """A function from chat messages to a reply.

    One with a `choices` parameter is given those, and may return their scores or their ranking.
    """

    name = "function"

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function
        self._title = getattr(function, "__name__", type(function).__name__)
        try:
            self._takes_choices = "choices" in inspect.signature(function).parameters
        except ValueError:  # Some built-in functions have no signature.
            self._takes_choices = False

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer | str]:
        answers = []
        for index, prompt in enumerate(prompts):
            choices = list(prompt.choices)
            reply = self._reply(prompt, choices)
            may_rank = self._takes_choices and prompt.choices
            were_changed = choices != list(prompt.choices)
            try:
                ranked = from_returned(prompt.choices, reply, were_changed) if may_rank else None
            except EmpathyError as error:
                raise AnswerFailed(index, f"{self._title}: {error}") from error
            answers.append(ranked or reply)
        return answers

    def _reply(self, prompt: Prompt, choices: list[str]) -> Any:
        keywords = {"choices": choices} if self._takes_choices else {}
        reply = self._function(prompt.messages, **keywords)
        if inspect.iscoroutine(reply):
            reply.close()
            raise EmpathyError(
                f"{self._title} is async; give a function that waits for it, such as "
                f"lambda messages: asyncio.run({self._title}(messages))"
            )
        return reply

    def signature(self) -> dict[str, Any]:
        return {"agent": self.name, "function": self._title}


def ask(model: Model, prompts: Sequence[Prompt], golds: Sequence[str | None] = ()) -> list[Answer]:
    """Have the model answer, and only then measure the gold replies that there are."""
    given = model.answer(prompts)
    if isinstance(given, str) or given is None or len(given := list(given)) != len(prompts):
        raise EmpathyError(f"{model.name}: answer() must give one answer for each prompt")
    answers = [_as_answer(answer, model) for answer in given]
    measured = {row: gold for row, gold in enumerate(golds) if gold is not None}
    if measured:
        tallies = model.measure([prompts[row] for row in measured], list(measured.values()))
        for row, more in zip(measured, tallies, strict=True):
            answers[row] = replace(answers[row], tallies={**answers[row].tallies, **more})
    return answers


def _as_answer(given: Any, model: Model) -> Answer:
    if isinstance(given, Mapping) and isinstance(given.get("content"), str):
        given = given["content"]
    if isinstance(given, str):
        return Answer(str(given))
    if isinstance(given, Answer) and isinstance(given.text, str | None):
        return given
    raise EmpathyError(f"{model.name}: answered with {given!r:.60}; a reply must be text")
