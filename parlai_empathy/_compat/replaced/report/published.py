"""Published figures, which each task now holds."""

from parlai_empathy.report.tables import published_for as published_figures

__all__ = ["published_figures"]
