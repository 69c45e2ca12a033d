"""A task that holds whole conversations with the model, where others have prompts ready for it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from parlai_empathy.core.model import Model
from parlai_empathy.core.samples import Record, Sample
from parlai_empathy.core.task import Task
from parlai_empathy.errors import EmpathyError


class Simulation(Task):
    """Each sample only starts conversations. A subclass gives `converse`."""

    def converse(self, samples: Sequence[Sample], model: Model, batchsize: int) -> list[Record]:
        """Hold the conversations, `batchsize` at a time. Give a record for each reply."""
        raise NotImplementedError

    def outside_samples(self) -> Iterable[Sample]:
        raise EmpathyError(
            f"-t {self.name}: its conversations depend on the bot's replies, so no file can "
            "answer it; give the bot to empathy eval"
        )

    def training_warnings(self, options: Mapping[str, Any]) -> list[str]:
        # display_data reads the train split too, and has none of train_model's options.
        if "num_epochs" in options:
            raise EmpathyError(f"-t {self.name}: has no gold replies to train on")
        return []
