"""The members of `ListenerAgent` that are now `Listener`'s."""

from collections.abc import Sequence
from typing import Any

from parlai_empathy._compat.hooked_agents import Hooks, add_base, forwarded
from parlai_empathy.agents.base import Request
from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.agents.trainable import TrainableAgent, sample_of
from parlai_empathy.core.samples import Sample


class _Hooks(Hooks):
    parts = forwarded("agent", "parts")

    def training_prefixes(self, texts: Sequence[Any], samples: Sequence[Sample]) -> Any:
        return self.agent.training_prefixes(texts, [sample.gold for sample in samples])

    def head_gold(self, samples: Sequence[Sample]) -> Any:
        return self.agent.head_gold([sample.gold for sample in samples])


class _Members(TrainableAgent):
    _unhooked: Any
    hooks = _Hooks
    prepender = forwarded("responder", "prepender")

    def parts(self, checkpoint: Any) -> Any:
        return self._unhooked.parts(checkpoint)

    def training_prefixes(self, texts: Sequence[Any], messages: Sequence[Any]) -> Any:
        return self._unhooked.training_prefixes(texts, _golds(messages))

    def head_gold(self, messages: Sequence[Any]) -> Any:
        return self._unhooked.head_gold(_golds(messages))


def _golds(messages: Sequence[Any]) -> list[Sample]:
    return [sample_of(Request(()), message) for message in messages]


add_base(ListenerAgent, _Members)
