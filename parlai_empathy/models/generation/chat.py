"""A conversation in an instruct model's own chat template."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jinja2
from tokenizers import Tokenizer

from parlai_empathy.core.samples import ASSISTANT, USER, Turn
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.encoders.tokens import MAX_CHARACTERS_PER_TOKEN, token_ids
from parlai_empathy.models.llm.in_process.chat_template import with_fixed_date
from parlai_empathy.models.pretrained import load_tokenizer

_PROBE = "a reply that no template holds"
_NAMED_TOKENS = ("bos_token", "eos_token", "pad_token", "unk_token")


def chat_description(name: str, flag: str) -> dict[str, Any] | None:
    """Give what `ChatFormat` needs of a pretrained model; None if it has no chat template."""
    tokenizer = load_tokenizer(name, flag)
    template = getattr(tokenizer, "chat_template", None)
    if not (source := template.get("default") if isinstance(template, dict) else template):
        return None
    named = tokenizer.special_tokens_map
    tokens = {key: str(named[key]) for key in _NAMED_TOKENS if key in named}
    return {"template": with_fixed_date(source), "tokens": tokens}


class ChatFormat:
    def __init__(self, description: Mapping[str, Any], tokenizer: Tokenizer, name: str) -> None:
        from transformers import PreTrainedTokenizerFast

        self.description, self._name = description, name
        self._tokenizer, self._ids = tokenizer, token_ids(tokenizer)
        self._renderer = PreTrainedTokenizerFast(
            tokenizer_object=tokenizer,
            chat_template=description["template"],
            **description["tokens"],
        )

    @functools.cached_property
    def frame_tokens(self) -> int:
        """The length of a prompt with one empty message, a default system prompt included."""
        return len(self._ids(self._render([Turn(USER, "")])))

    def end_id(self, default: int) -> int:
        """Give the token that ends the assistant's turn, which need not be the end of text."""
        text = self._render([Turn(USER, "Hello"), Turn(ASSISTANT, _PROBE)], is_prompt=False)
        closing = self._ids(text.rpartition(_PROBE)[2].strip())[:1]
        is_special = bool(closing) and not self._tokenizer.decode(closing)
        return closing[0] if is_special else default

    def prompt_ids(self, turns: Sequence[Turn], prefix: str, limit: int) -> list[int]:
        """Give the prompt for the next reply, with at most `limit` tokens besides its frame.

        Whole turns go first, the oldest first. The user's always opens, as many templates demand.
        """
        room = limit + self.frame_tokens
        kept = [replace(t, text=t.text[-limit * MAX_CHARACTERS_PER_TOKEN :]) for t in turns]
        starts = [place for place, turn in enumerate(kept) if turn.role == USER]
        if not starts:
            kept, starts = [Turn(USER, ""), *kept], [0]
        for start in starts:
            if len(ids := self._prompt_ids(kept[start:], prefix)) <= room:
                return ids
        kept = kept[starts[-1] :]
        while len(ids) > room and any(turn.text for turn in kept):
            kept = self._without_first_tokens(kept, len(ids) - room)
            ids = self._prompt_ids(kept, prefix)
        return ids

    def _without_first_tokens(self, turns: Sequence[Turn], count: int) -> list[Turn]:
        place, turn = next((place, turn) for place, turn in enumerate(turns) if turn.text)
        text = turn.text.encode("utf-8", "ignore").decode()
        spans = self._tokenizer.encode(text, add_special_tokens=False).offsets
        rest = text[max(1, spans[count][0]) :].lstrip() if count < len(spans) else ""
        return [*turns[:place], replace(turn, text=rest), *turns[place + 1 :]]

    def _prompt_ids(self, turns: Sequence[Turn], prefix: str) -> list[int]:
        first = replace(turns[0], text=f"{prefix}\n{turns[0].text}") if prefix else turns[0]
        return self._ids(self._render([first, *turns[1:]]))

    def _render(self, turns: Sequence[Turn], is_prompt: bool = True) -> str:
        messages = [{"role": turn.role, "content": turn.text} for turn in turns]
        try:
            text = self._renderer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=is_prompt
            )
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise EmpathyError(
                f"{self._name}: its chat template fails ({first_line(error)}); "
                "--chat-template false trains without it"
            ) from error
        return str(text)
