"""The members of `TrainableAgent` that are now `TrainableModel`'s."""

from collections.abc import Callable, Sequence
from typing import Any

from parlai_empathy._compat.hooked_agents import (
    HookedAgent,
    Hooks,
    add_base,
    forwarded,
    joined_model,
)
from parlai_empathy.agents.base import Request
from parlai_empathy.agents.trainable import TrainableAgent, sample_of
from parlai_empathy.core.samples import Sample
from parlai_empathy.core.settings import flag_of

__all__ = ["flag_of"]


class _Hooks(Hooks):
    context_of: Any

    model_options = forwarded("agent", "model_options")
    fixed_options = forwarded("agent", "fixed_options")
    former_options = forwarded("agent", "former_options")
    rate_factors = forwarded("agent", "rate_factors")
    is_training_run = forwarded("agent", "is_training_run")
    build_network = forwarded("agent", "build_model")
    header = forwarded("agent", "header")
    attachments = forwarded("agent", "attachments")
    weights_changed = forwarded("agent", "weights_changed")
    trainer = forwarded("agent", "trainer")
    rows = forwarded("agent", "rows")

    def options(self) -> dict[str, Any]:
        """A subclass's own options are in `opt` alone."""
        options = self.agent.opt | self.settings.flag_values()
        return {key: options[key] for key in self.model_options}

    def change_settings(self, **values: Any) -> None:
        self.agent.opt.update(values)

    def losses(self, samples: Sequence[Sample]) -> Any:
        return self.agent.losses(*self._requests_and_messages(samples))

    def remember(self, samples: Sequence[Sample]) -> None:
        self.agent.remember(*self._requests_and_messages(samples))

    def learn(self, samples: Sequence[Sample]) -> Any:
        return self.agent.learn(*self._requests_and_messages(samples))

    def _requests_and_messages(self, samples: Sequence[Sample]) -> tuple[list[Request], list[Any]]:
        prompts = [sample.prompt for sample in samples]
        requests = [Request(self.context_of(prompt), tuple(prompt.choices)) for prompt in prompts]
        return requests, [sample.gold for sample in samples]


class _OfModel:
    """A constant of the agent's class, read from its model's."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __get__(self, agent: Any, agent_type: type) -> Any:
        return self._read(joined_model(agent_type))


class _Members(HookedAgent):
    hooks = _Hooks

    model_options = _OfModel(lambda model: model.model_options)
    fixed_options = _OfModel(lambda model: model.fixed_options)
    former_options = _OfModel(lambda model: model.former_options)
    rate_factors = _OfModel(lambda model: model.rate_factors)
    default_learning_rate = _OfModel(lambda model: model.Settings.learningrate)

    device = forwarded("responder", "device")
    stages = forwarded("responder", "stages")
    loop_state = forwarded("responder", "loop_state")
    progress = forwarded("responder", "share_done")
    is_replaying = forwarded("responder", "is_replaying")

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        super().add_cmdline_args(parser, partial_opt)
        parser.set_defaults(learningrate=cls.default_learning_rate)
        return parser

    @property
    def is_training_run(self) -> bool:
        return bool(self.opt.get("empathy_training"))

    def build_model(self, checkpoint: Any) -> Any:
        return self._unhooked.build_network(checkpoint)

    def header(self) -> Any:
        return self._unhooked.header()

    def attachments(self) -> Any:
        return self._unhooked.attachments()

    def weights_changed(self) -> None:
        self._unhooked.weights_changed()

    def trainer(self) -> Any:
        return self._unhooked.trainer()

    def rows(self, function: Any, items: Sequence[Any]) -> Any:
        return self._unhooked.rows(function, items)

    def losses(self, requests: Sequence[Request], messages: Sequence[Any]) -> Any:
        return self._unhooked.losses(list(map(sample_of, requests, messages)))

    def remember(self, requests: Sequence[Request], messages: Sequence[Any]) -> None:
        self._unhooked.remember(list(map(sample_of, requests, messages)))

    def learn(self, requests: Sequence[Request], messages: Sequence[Any]) -> Any:
        return self._unhooked.learn(list(map(sample_of, requests, messages)))


add_base(TrainableAgent, _Members)
