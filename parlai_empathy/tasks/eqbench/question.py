"""How `empathy/llm` is asked: in the very words that any other model sees."""

from dataclasses import dataclass

from parlai_empathy.core.samples import Prompt
from parlai_empathy.models.llm import base
from parlai_empathy.models.llm.questions import Question, Wording


@dataclass(frozen=True, kw_only=True)
class RatingQuestion(Question):
    template: str = "eqbench"
    template_text: str | None = "{{ question }}"

    def word(self, prompt: Prompt, wording: Wording) -> base.Prompt:
        # As a field, and not as lines, it is never shortened: half a question cannot be scored.
        template = self.template_in(wording.templates)
        return wording.templates.prompt(template, (), question=prompt.turns[-1].text)

    def read(self, written: str) -> str:
        """Leave the reading to the metric, which treats every model's answers alike."""
        return written
