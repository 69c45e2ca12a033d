"""`empathy/llm` as a ParlAI agent."""

from dataclasses import replace

from parlai.core.message import Message

from parlai_empathy.agents.adapter import ModelAgent
from parlai_empathy.core.registry import DEFAULT_TASK
from parlai_empathy.core.samples import Prompt
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.model import LanguageModel


class LLMAgent(ModelAgent):
    model_type = LanguageModel

    def build(self) -> None:
        if self.opt.get("empathy_training"):
            raise EmpathyError(f"{self.name} is not trained and takes no model file; give --llm")
        if self.opt["llm_dry_run"] and self.opt.get("interactive_mode"):
            raise EmpathyError("--llm-dry-run answers nothing, so it cannot chat")
        super().build()

    def pose(self, prompt: Prompt, message: Message) -> Prompt:
        """In a chat, and for another package's teacher, --shots come from the default task."""
        if self.message_tasks.sender_of(message) is not None:
            return super().pose(prompt, message)
        if label_set := message.get("label_set"):
            raise EmpathyError(f"label_set={label_set}: {self.name} knows no such label set")
        if not self.opt["shots"]:
            return prompt
        [question] = self.message_tasks.with_id(DEFAULT_TASK).pose(prompt).questions
        examples = replace(question.examples, name=str(message.get("id", "")))
        return replace(prompt, questions=[replace(question, examples=examples)])
