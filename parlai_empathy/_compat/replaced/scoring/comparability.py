"""The figures that an offered gold reply voids, which their columns now say."""

from parlai_empathy._compat.replaced.scoring.answers import BERTSCORE_KEYS
from parlai_empathy.metrics.replies import REPLY_KEYS
from parlai_empathy.scoring.comparing.named_runs import run_names

__all__ = ["GOLD_SENSITIVE", "run_names"]

GOLD_SENSITIVE = (*REPLY_KEYS, *BERTSCORE_KEYS)
