"""The default task, which the registry now names."""

from parlai_empathy.core.registry import DEFAULT_TASK

__all__ = ["DEFAULT_TASK"]
