"""Regroup ParlAI's training batches, which deal out a conversation one turn at a time."""

from collections import defaultdict
from collections.abc import Sequence

from parlai_empathy.core.samples import Sample


class WaitingTurns:
    """Holds each conversation's turns until its last has come."""

    def __init__(self) -> None:
        self._open: defaultdict[str, list[Sample]] = defaultdict(list)
        self._whole: list[Sample] = []

    def batch_after(self, samples: Sequence[Sample]) -> list[Sample]:
        """Add a batch. Give whole conversations once they have as many turns, and else none."""
        for sample in samples:
            self._open[sample.cluster].append(sample)
            if sample.gold.get("episode_done", True):
                self._whole += self._open.pop(sample.cluster)
        if len(self._whole) < len(samples):
            return []
        batch, self._whole = self._whole, []
        return batch
