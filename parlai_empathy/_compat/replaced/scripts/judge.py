"""Released names of `scripts.judge`."""

from parlai_empathy.cli.judge import DEFAULT_ENCODER, DEFAULT_ITEMS

__all__ = ["DEFAULT_ENCODER", "DEFAULT_ITEMS"]
