"""The EmpatheticDialogues benchmark, as a ParlAI plugin and a plain library."""

from parlai_empathy import _compat

__version__ = "0.1.0"

_compat.install()
