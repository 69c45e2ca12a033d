"""Score and compare any system's replies. Needs neither ParlAI nor, BERTScore aside, torch."""

from parlai_empathy.scoring.comparing.comparison import compare
from parlai_empathy.scoring.scorer import export_contexts, score

__all__ = ["compare", "export_contexts", "score"]
