"""A constant that is now with the model."""

from parlai_empathy.models.generation.model import DEFAULT_BASE_MODEL

__all__ = ["DEFAULT_BASE_MODEL"]
