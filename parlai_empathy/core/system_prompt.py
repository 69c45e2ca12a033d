"""`--system-prompt`: a bot's own instructions, for any kind of model."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.model import Model
from parlai_empathy.core.samples import Answer, Prompt, Tally
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint

#: One word with a slash or an extension, or one line that ends as a text file's name does.
_LIKE_A_PATH = re.compile(r"\S*[/\\]\S*|\S+\.\w{1,8}|.*\.(?:txt|md|prompt)", re.ASCII | re.I)


def read(given: Any) -> str:
    """Give the text, or that of the file which it names. A mistyped name is never sent as text."""
    if not isinstance(given, str | os.PathLike):
        raise EmpathyError(f"--system-prompt: expected text or a file, not {given!r:.60}")
    given = os.fspath(given)
    if os.path.isfile(name := os.path.expanduser(given)):
        if not (text := "\n".join(line for _, line in read_lines(Path(name))).strip()):
            raise EmpathyError(f"--system-prompt {given}: the file is empty")
        return text
    if _LIKE_A_PATH.fullmatch(given) and (given.isascii() or "." in given[-9:]):
        raise EmpathyError(f"--system-prompt {given}: no such file")
    return str(given).strip()


def signature(text: str) -> dict[str, str]:
    """A prompt may be long, or its owner's secret, so a signature has only its hash."""
    return {"system_prompt": fingerprint(text)} if text else {}


class Instructed(Model):
    """Another model, whose every prompt gets a system prompt."""

    def __init__(self, model: Model, system_prompt: Any) -> None:
        if model.name.startswith("empathy/") and not hasattr(model.settings, "system_prompt"):
            raise EmpathyError(f"--system-prompt: {model.name} follows no instructions")
        super().__init__(model.settings)
        vars(self)["name"] = model.name
        self._model, self._text = model, read(system_prompt)

    def _instructed(self, prompts: Sequence[Prompt]) -> list[Prompt]:
        return [replace(prompt, system=self._text) for prompt in prompts]

    def answer(self, prompts: Sequence[Prompt]) -> Sequence[Answer | str]:
        return self._model.answer(self._instructed(prompts))

    def measure(
        self, prompts: Sequence[Prompt], texts: Sequence[str]
    ) -> Sequence[Mapping[str, Tally]]:
        return self._model.measure(self._instructed(prompts), texts)

    def pool_texts(self) -> Collection[str]:
        return self._model.pool_texts()

    def signature(self) -> dict[str, Any]:
        return self._model.signature() | signature(self._text)


def instructed(model: Model, system_prompt: Any) -> Model:
    """Give the model the system prompt, unless there is none or its own settings have it."""
    if system_prompt is None or getattr(model.settings, "system_prompt", None) == system_prompt:
        return model
    return Instructed(model, system_prompt)
