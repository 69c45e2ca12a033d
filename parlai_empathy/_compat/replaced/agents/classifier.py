"""The member of `ClassifierAgent` that is now `TextClassifier`'s."""

from typing import Any

from parlai_empathy._compat.hooked_agents import Hooks, add_base, forwarded
from parlai_empathy.agents.classifier import ClassifierAgent
from parlai_empathy.agents.trainable import TrainableAgent


class _Hooks(Hooks):
    balanced = forwarded("agent", "balanced")


class _Members(TrainableAgent):
    _unhooked: Any
    hooks = _Hooks

    def balanced(self, scores: Any, balance: float) -> Any:
        return self._unhooked.balanced(scores, balance)


add_base(ClassifierAgent, _Members)
