"""How a task words its prompts for a model that follows instructions.

A task's `pose` puts questions into `Prompt.questions`. They are asked in order, and each fills one
field of the answer. A prompt with none is answered by a plain `ReplyQuestion`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from parlai_empathy.core.samples import ASSISTANT, Prompt, Turn
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm import base
from parlai_empathy.models.llm.parser import parse_label, parse_reply
from parlai_empathy.models.llm.templates import Shot, Templates

#: The `field` of a question whose answer is the reply itself.
TEXT = "text"
#: The template for labels that have none of their own.
ANY_LABEL = "any_label"
#: What a transcript calls the model's side, then the other.
LISTENER_AND_SPEAKER = ("Listener", "Speaker")


@dataclass(frozen=True)
class WorkedExamples:
    """Where `--shots` finds its examples. They are read only if it asks for some."""

    #: Questions with the same name share their examples. It goes into `shots_hash`.
    name: str
    #: Takes the count, the seed and the lines of history to keep. It must read only train.
    draw: Callable[[int, int, int], Sequence[Shot]]


@dataclass(frozen=True)
class Wording:
    """What the model brings to a question."""

    templates: Templates
    history_size: int
    shots: Sequence[Shot]
    with_definitions: bool
    #: By field, the answers to the prompt's earlier questions. None is one that was unclear.
    earlier: Mapping[str, str | None]
    #: How many turns a chat with real roles keeps. None is all.
    chat_turns: int | None = None


@dataclass(frozen=True, kw_only=True)
class Question:
    """A subclass gives `word` and `read`."""

    #: The name of a file in `prompts/`, without `.txt`.
    template: str
    #: Jinja text to use in place of a file. It may extend one. `template` then only names it.
    template_text: str | None = None
    #: What the answer becomes: TEXT, or a key of `Answer.fields`.
    field: str = TEXT
    #: What the transcript calls the model's side, then the other. None leaves lines bare.
    speakers: tuple[str, str] | None = None
    examples: WorkedExamples | None = None

    def word(self, prompt: Prompt, wording: Wording) -> base.Prompt:
        """Give the text to send, in ever shorter versions."""
        raise NotImplementedError

    def read(self, written: str) -> str | None:
        """Give the answer in what the model wrote; None if it is unclear."""
        raise NotImplementedError

    def notes(self, prompt: Prompt) -> dict[str, Any]:
        """Give fields that the answer has whatever the model writes, in a dry run too."""
        return {}

    def transcript(self, turns: Sequence[Turn]) -> list[str]:
        """Give the lines that are not blank, each with its speaker."""
        own_name, other_name = self.speakers or ("", "")
        lines = []
        for turn in turns:
            name = turn.name or (own_name if turn.role == ASSISTANT else other_name)
            if turn.role == ASSISTANT and name == own_name:
                texts = [turn.text]  # One of its own replies is one line, whatever it holds.
            else:
                texts = [line for line in turn.text.split("\n") if line.strip()]
            lines += [f"{name}: {text}" if name else text for text in texts]
        return lines

    def template_in(self, templates: Templates) -> str:
        """Give the name under which `templates` fills this question's template."""
        if self.template_text is None:
            return self.template
        return templates.add(self.template, self.template_text)


@dataclass(frozen=True, kw_only=True)
class VerbatimQuestion(Question):
    """Ask a fixed test's question in the very words that any other model sees."""

    template_text: str | None = "{{ question }}"

    def word(self, prompt: Prompt, wording: Wording) -> base.Prompt:
        # As a field, and not as lines, it is never shortened: half a question cannot be scored.
        template = self.template_in(wording.templates)
        return wording.templates.prompt(template, (), question=prompt.turns[-1].text)

    def read(self, written: str) -> str:
        """Leave the reading to the metric, which treats every model's answers alike."""
        return written


@dataclass(frozen=True, kw_only=True)
class LabelQuestion(Question):
    """Choose one label. The template is given `lines`, `shots`, `labels` and `definitions`."""

    template: str = ANY_LABEL
    labels: Sequence[str]
    #: So many of the last lines make no sense apart, and are never dropped.
    kept_lines: int = 1

    def word(self, prompt: Prompt, wording: Wording) -> base.Prompt:
        if wording.history_size < self.kept_lines:
            raise EmpathyError(
                f"--history-size {wording.history_size}: an example of {self.template} "
                f"is at least {self.kept_lines} lines"
            )
        if wording.with_definitions and self.template == ANY_LABEL and not self.template_text:
            raise EmpathyError("--llm-definitions: the task does not define its labels")
        return wording.templates.prompt(
            self.template_in(wording.templates),
            self.transcript(prompt.turns)[-wording.history_size :],
            wording.shots,
            self.kept_lines,
            labels=self.labels,
            definitions=wording.with_definitions,
        )

    def read(self, written: str) -> str | None:
        return parse_label(written, self.labels)


@dataclass(frozen=True, kw_only=True)
class ReplyQuestion(Question):
    """Write the next turn. The template is given `lines`, `shots` and the earlier answers."""

    template: str = "reply"
    speakers: tuple[str, str] = LISTENER_AND_SPEAKER

    def word(self, prompt: Prompt, wording: Wording) -> base.Prompt:
        # A user's reply.txt may test `strategy`, whether or not the task asks for one.
        earlier: dict[str, Any] = {"strategy": None, **wording.earlier}
        lines = self.transcript(prompt.turns)[-wording.history_size :]
        template = self.template_in(wording.templates)
        return wording.templates.prompt(template, lines, wording.shots, **earlier)

    def read(self, written: str) -> str:
        return parse_reply(written, *self.speakers)
