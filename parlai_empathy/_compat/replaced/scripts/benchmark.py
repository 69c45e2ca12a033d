"""Released names of `scripts.benchmark`."""

from parlai_empathy.cli.benchmark import DEFAULT_RECIPE

__all__ = ["DEFAULT_RECIPE"]
