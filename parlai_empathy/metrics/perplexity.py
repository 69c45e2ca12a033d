"""Perplexity's columns. Only a model can measure it, so the figures are its tallies."""

from collections.abc import Sequence
from typing import Any

from parlai_empathy.core.intervals import Figure, Resampler
from parlai_empathy.core.metric import Metric, minor_column
from parlai_empathy.core.samples import Record

_TOKENS_NOTE = "Perplexity depends on the tokenizer; compare it per word."


class Perplexity(Metric):
    name = "perplexity"
    columns = (
        minor_column("ppl", "Perplexity", is_shown=True, note=_TOKENS_NOTE, direction=-1),
        minor_column("ppl_word", "Perplexity per word", is_shown=True, direction=-1),
    )

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        """None: a log has each reply's perplexity, and the corpus's is not their mean."""
        return {}

    def signature(self) -> dict[str, Any]:
        return {}
