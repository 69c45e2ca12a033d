"""Released names of `scripts.score`."""

from parlai_empathy.cli.flags import add_resampling_flags

__all__ = ["add_resampling_flags"]
