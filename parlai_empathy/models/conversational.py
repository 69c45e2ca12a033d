"""A model that reads the last lines of a conversation."""

from typing import Any

from parlai_empathy.core.model import Model
from parlai_empathy.core.samples import Prompt
from parlai_empathy.models.context import ContextSettings


class ContextModel(Model):
    Settings = ContextSettings
    settings: ContextSettings

    def context_of(self, prompt: Prompt) -> tuple[str, ...]:
        """Give the lines of the prompt that the model reads."""
        return tuple(line.text for line in prompt.lines(self.settings.history_size))

    def signature(self) -> dict[str, Any]:
        return {
            "agent": self.name,
            "history_size": self.settings.history_size,
            "text_truncate": self.settings.text_truncate,
            "label_truncate": self.settings.label_truncate,
        }
