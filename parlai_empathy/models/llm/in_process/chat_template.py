"""A local model's chat template: its arguments, its date, and the reasoning that it opens."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import jinja2

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.llm.base import Chat, messages_of
from parlai_empathy.models.llm.parser import without_reasoning

#: The field of --llm-options that holds a template's arguments, as in vLLM and llama.cpp.
ARGUMENTS_FIELD = "chat_template_kwargs"
#: What a template is told is today. Llama 3's templates use this date where they have no clock.
FIXED_DATE = datetime(2024, 7, 26)

_RESERVED = {"messages", "add_generation_prompt", "strftime_now"}
_TAG = re.compile(r"<\|channel\|>\w+<\|message\|>|<[^<>]+>|\[[^\[\]]+\]")
#: gpt-oss answers in its final channel, after reasoning in another.
_CHANNEL, _FINAL_CHANNEL = "<|channel|>", "<|channel|>final<|message|>"
_PROBE = "a message that no template holds"
_DATE_DIRECTIVE = re.compile(r"%-?[aAbBcdDeFHIjmMpSTuwxXyYzZ]")


def _with_clock(source: str, date: datetime) -> str:
    """The template, behind a macro that hides transformers' `strftime_now` and tells `date`.

    A function cannot be passed instead: transformers turns a template's arguments into plain data.
    """
    directives = sorted(set(_DATE_DIRECTIVE.findall(source)))
    filters = "".join(f" | replace({name!r}, {date.strftime(name)!r})" for name in directives)
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n" + source


def with_fixed_date(source: str) -> str:
    """Give a template that renders alike on any day."""
    return _with_clock(source, FIXED_DATE) if "strftime_now" in source else source


class ChatTemplate:
    """Wraps a prompt, and unwraps an answer. A model with no template gets the prompt as it is."""

    def __init__(self, tokenizer: Any, name: str, arguments: Any) -> None:
        self._tokenizer, self._name, self._arguments = tokenizer, name, arguments
        template = getattr(tokenizer, "chat_template", None) or ""
        self.exists = bool(template)
        self._source: str = template.get("default", "") if isinstance(template, dict) else template
        self._check_arguments()
        self._tells_date = self.wrap(_PROBE) != self.wrap(_PROBE, datetime(2001, 2, 3, 4, 5))
        self._answer_start = self.wrap(_PROBE).rpartition(_PROBE)[2]
        last_tag = ["", *_TAG.findall(self._answer_start)][-1]
        #: The tag with which every prompt opens a block of reasoning, if it does.
        self._opening = "" if without_reasoning(last_tag + _PROBE) else last_tag
        added = getattr(tokenizer, "added_tokens_decoder", {}).values()
        special = {*tokenizer.all_special_tokens, *(t.content for t in added if t.special)}
        self._special_tokens = sorted(special, key=len, reverse=True)

    def signature(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"chat_template": self.exists}
        if self._arguments:
            fields[ARGUMENTS_FIELD] = dict(sorted(self._arguments.items()))
        if self._tells_date:
            fields["template_date"] = FIXED_DATE.date().isoformat()
        return fields

    def wrap(self, prompt: str, date: datetime = FIXED_DATE) -> str:
        if not self.exists:
            return prompt
        dated = _with_clock(self._source, date) if "strftime_now" in self._source else None
        wrapped = self._render(prompt, **{**self._arguments, "chat_template": dated})
        system_prompt = dict(prompt.turns).get("system", "") if isinstance(prompt, Chat) else ""
        if not all(line.strip() in wrapped for line in system_prompt.splitlines()):
            raise EmpathyError(f"--llm {self._name}: its chat template leaves out a system prompt")
        return wrapped

    def skip_to_answer(self) -> str:
        """What must follow a wrapped prompt for the answer, and not reasoning, to come next."""
        if self._opening.startswith(_CHANNEL):
            return f"<|end|><|start|>assistant{_FINAL_CHANNEL}"
        if self._opening:
            return f"\n{self._opening[0]}/{self._opening[1:]}\n\n"
        has_to_choose = _FINAL_CHANNEL in self._source and _CHANNEL not in self._answer_start
        return _FINAL_CHANNEL if has_to_choose else ""

    def unwrap(self, tokens: list[int], is_past_reasoning: bool = False) -> tuple[str, str | None]:
        """The answer, and all that was written if that holds reasoning too."""
        # Reasoning goes first: its tags may be special tokens, and would go with those.
        opening = "" if is_past_reasoning else self._opening
        written = (opening + self._tokenizer.decode(tokens)).strip()
        answer = without_reasoning(written)
        if answer == written:
            return self._tokenizer.decode(tokens, skip_special_tokens=True).strip(), None
        for token in self._special_tokens:
            answer = answer.replace(token, "")
        return answer.strip(), written

    def _render(self, prompt: str, /, **options: Any) -> str:
        chat = messages_of(prompt)
        try:
            text = self._tokenizer.apply_chat_template(
                chat, tokenize=False, add_generation_prompt=True, **options
            )
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise EmpathyError(
                f"--llm {self._name}: its chat template fails: {first_line(error)}"
            ) from error
        return str(text)

    def _check_arguments(self) -> None:
        """A template ignores an argument that it does not know, so a slip would go unseen."""
        if not isinstance(self._arguments, Mapping):
            raise EmpathyError(f"--llm-options: {ARGUMENTS_FIELD} must be a JSON object")
        known = set(re.findall(r"\w+", self._source)) - _RESERVED
        if unknown := self._arguments.keys() - known:
            raise EmpathyError(
                f"--llm-options: {self._name} has no chat template that takes {min(unknown)}"
            )
        if self._arguments and self._render("", chat_template="{{ given }}", given="1") != "1":
            raise EmpathyError(
                "--llm-options: this version of transformers gives a chat template no arguments; "
                "upgrade it"
            )
