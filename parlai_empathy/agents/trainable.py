"""A `TrainableModel` as an agent that ParlAI's loop can train."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.opt import __AUTOCLEAN_KEYS__ as PARLAI_UNSAVED_OPTIONS

from parlai_empathy import progress
from parlai_empathy.agents.adapter import ModelAgent, prompt_of
from parlai_empathy.agents.base import Request
from parlai_empathy.core.model import Model
from parlai_empathy.core.samples import Sample
from parlai_empathy.models import ranks
from parlai_empathy.models.trainable.model import TrainableModel


class TrainableAgent(ModelAgent):
    model_type: ClassVar[type[Model]] = TrainableModel
    #: Defaults for `train_model`'s own flags.
    training_defaults: ClassVar[Mapping[str, Any]] = {}
    #: The training loop's count of the examples that a validation has done.
    validation_step: progress.Step | None = None

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        super().add_cmdline_args(parser, partial_opt)
        # An existing dictionary file spares ParlAI building one that we would not use.
        parser.set_defaults(dict_file=os.devnull)
        if "validation_metric" in (partial_opt or {}):
            parser.set_defaults(save_every_n_secs=120, seed=0, **cls.training_defaults)
        return parser

    def model_settings(self) -> Any:
        will_train = str(self.opt.get("datatype")).startswith("train")
        return replace(super().model_settings(), may_be_new=will_train, has_saved_flags=True)

    def build(self) -> None:
        super().build()
        self.opt.update(self.responder.options())  # A saved model brings its own.

    @property
    def model(self) -> Any:
        """The torch module, under the name that ParlAI's own agents give it."""
        return self.main.responder.network

    @model.setter
    def model(self, network: Any) -> None:
        self.main.responder.network = network

    def task_defaults(self) -> dict[str, Any]:
        """Give the training task's options that this model wants, unless the user sets them."""
        return {}

    @staticmethod
    def teachers_of(world: Any) -> list[Any]:
        world = getattr(world, "world", world)  # Out of a batch, then into each task.
        return [task_world.get_task_agent() for task_world in getattr(world, "worlds", [world])]

    def note_training_data(self, world: Any) -> None:
        """Record the hash and roles of each training set, for the model's signature."""
        signatures = {}
        for teacher in self.teachers_of(world):
            if hasattr(teacher, "check_learner"):
                teacher.check_learner(self)
            if hasattr(teacher, "data_signature"):
                signatures[teacher.getID()] = teacher.data_signature()
        self.responder.note_training_data(signatures)

    def handle(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        """Learn from messages that have `labels`, and answer any others."""
        if not all(message.get("labels") for message in messages):
            if self.validation_step:
                self.validation_step.advance(len(requests))
            return self.evaluate(requests, messages)
        figures = self.responder.train_step(list(map(sample_of, requests, messages)))
        # The figures are of rank 0's batch, which all ranks have learnt from.
        listed = {key: values.tolist() for key, values in figures.items() if ranks.rank() == 0}
        return [
            {"metrics": {key: AverageMetric(values[row]) for key, values in listed.items()}}
            for row in range(len(requests))
        ]

    def evaluate(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        return super().handle(requests, messages)

    def save(self, path: str | None = None) -> None:
        if path := path or self.opt.get("model_file"):
            options = {k: v for k, v in self.opt.items() if k not in PARLAI_UNSAVED_OPTIONS}
            self.main.responder.save(path, options)


def sample_of(request: Request, message: Message) -> Sample:
    """Make a training sample of a teacher's message. All of the message counts as gold."""
    cluster, turn = str(message.get("conv_id", "")), message.get("turn", 1)
    return Sample(prompt_of(request), message.get("labels", ()), cluster, turn, gold=message)
