"""Tables, plots and one self-contained page from saved runs. Imports neither ParlAI nor torch."""

from parlai_empathy.report.page import write_report

__all__ = ["write_report"]
