"""What the exports of all kinds of model have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from parlai_empathy.core.model import Model
from parlai_empathy.core.samples import Answer, Prompt
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError

#: By option, why no other library can run a model that has it.
_UNCARRIED = {
    "habits": "its features of typing are computed by our own code",
    "prepend": "a second model labels each text before it is read",
    "ensemble": "it joins two encoders",
    "reranker": "it is a second model",
}


class Exporter(Model):
    """Writes a trained model's folder. As a `Model` it answers as the folder does, for figures."""

    #: The library that loads the folder, and the hub's name for what the model does.
    library: str = "transformers"
    pipeline: ClassVar[str]
    #: What it can write, the default first.
    formats: ClassVar[tuple[str, ...]]
    #: The figure in which what the folder lacks is measured.
    cost_key: ClassVar[str | None] = None

    def __init__(self, model: Any, format: str | None) -> None:
        super().__init__(model.settings)
        self.model, self.format = model, format or self.formats[0]
        #: What a user of the folder has to know, for the terminal and the card.
        self.notes: list[str] = []
        #: Whether the folder's answers may differ from the model's, and so have a cost.
        self.is_approximate = False
        if self.format not in self.formats:
            raise EmpathyError(f"--format {format}: {model.name} takes {', '.join(self.formats)}")
        for option, cause in _UNCARRIED.items():
            if getattr(model.settings, option, None):
                raise self.refusal(flag_of(option), f"{cause}; train without it")
        if labels := getattr(model.settings, "multitask", None):
            self.notes.append(
                f"The head of --multitask is left out, so the folder predicts no {labels}. "
                "That changes no reply."
            )

    def refusal(self, what: str, cause: str) -> EmpathyError:
        return EmpathyError(f"{self.model.settings.model_file}: {what} cannot be exported: {cause}")

    def write(self, folder: Path) -> None:
        """Write all but the card. Afterwards only `answer` may be used: weights are merged."""
        raise NotImplementedError

    def usage(self, name: str) -> str:
        """Give Python that loads the folder of this name, and uses it as it was trained."""
        raise NotImplementedError

    def original_answers(self, prompts: Sequence[Prompt]) -> Sequence[Answer]:
        """Answer as the trained model does, before `write`."""
        answers: Sequence[Answer] = self.model.answer(prompts)
        return answers

    def signature(self) -> dict[str, Any]:
        return {"agent": self.model.name}
