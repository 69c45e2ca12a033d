"""The EmpatheticDialogues benchmark, as a ParlAI plugin and a plain library."""

__version__ = "0.1.0"
