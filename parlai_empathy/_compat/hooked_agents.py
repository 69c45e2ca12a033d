"""Let a subclass of a released agent go on overriding the methods that are now its model's.

Each released base class is given a further base, with those methods. They call the model's own.
The model in turn is given hooks, through which it calls them on the agent. So an override is
heard, and its `super()` call ends in the model.
"""

import functools
from dataclasses import replace
from typing import Any, ClassVar

from parlai_empathy.agents.adapter import ModelAgent
from parlai_empathy.core.settings import Settings


class Hooks:
    """Stands between all other hooks and the model. The agent's `opt` stays in force."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.name = agent.name
        self._settings = agent.model_settings()
        self._options_seen = {name: agent.opt.get(name) for name in self._settings.names()}

    @property
    def settings(self) -> Any:
        opt, seen = self.agent.opt, self._options_seen
        if changed := {name: opt.get(name) for name in seen if opt.get(name) is not seen[name]}:
            current = self._settings.of(opt)
            values = {name: getattr(current, name) for name in changed}
            self._settings = replace(self._settings, **values)
            seen.update(changed)
        return self._settings


class _AnyChoice(Settings):
    """A subclass may declare a flag again with more choices, which its parser has checked."""

    @classmethod
    def _flags(cls) -> dict[str, Any]:
        return {
            name: (flags, {**arguments, "choices": None})
            for name, (flags, arguments) in super()._flags().items()
        }


class HookedAgent(ModelAgent):
    hooks: ClassVar[type] = Hooks

    @classmethod
    def settings_type(cls) -> Any:
        return joined_model(cls).Settings

    def model_settings(self) -> Any:
        if type(self).__module__.startswith("parlai_empathy."):
            return super().model_settings()
        settings_type: Any = type("Settings", (_AnyChoice, self.settings_type()), {})
        return settings_type.of(self.opt, self.opt.get("override") or ())

    @functools.cached_property
    def responder(self) -> Any:
        """Made before it is loaded: a subclass's `build` may use it, and need not call ours."""
        agent_type = type(self)
        bases = (*_declared(agent_type, "hooks"), joined_model(agent_type))
        return type(f"{agent_type.__name__}Model", bases, {})(self)

    def build(self) -> None:
        self.responder.load()

    @property
    def _unhooked(self) -> Any:
        """The model's own methods."""
        return super(Hooks, self.main.responder)


def joined_model(agent_type: type) -> Any:
    """Join the models of an agent's bases, as for one that is both pooled and trainable."""
    models = _declared(agent_type, "model_type")
    if all(issubclass(models[0], other) for other in models):
        return models[0]
    settings = type("Settings", tuple(dict.fromkeys(model.Settings for model in models)), {})
    return type("JoinedModel", models, {"Settings": settings})


def _declared(agent_type: type, name: str) -> tuple[Any, ...]:
    declared = (vars(base)[name] for base in agent_type.__mro__ if name in vars(base))
    return tuple(dict.fromkeys(declared))


def forwarded(owner: str, name: str) -> Any:
    """Make a property that reads and writes an attribute of the attribute `owner`."""
    return property(
        lambda self: getattr(getattr(self, owner), name),
        lambda self, value: setattr(getattr(self, owner), name, value),
    )


def add_base(agent_type: type, base: type) -> None:
    """Put `base`, a subclass of the agent's present base, between the two."""
    agent_type.__bases__ = (base,)
