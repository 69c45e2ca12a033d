"""How `empathy/llm` is asked: in the very words that any other model sees."""

from dataclasses import dataclass

from parlai_empathy.models.llm.questions import LabelQuestion, VerbatimQuestion


@dataclass(frozen=True, kw_only=True)
class ChoiceQuestion(VerbatimQuestion, LabelQuestion):
    """Its labels are the letters, which `--llm-likelihood` ranks."""

    template: str = "emobench"
