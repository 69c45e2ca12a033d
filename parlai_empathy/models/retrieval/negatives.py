"""Hard negatives: the recent gold replies of other conversations that best fit a context."""

from collections import deque
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from parlai_empathy.core.samples import Sample

_VECTORS = "negatives/vectors"


class RecentReplies:
    """The last training samples, with their replies' vectors. Give a batch to both `add_`s.

    A resumed run is shown its batches again, so only the vectors need saving.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._samples: deque[Sample] = deque(maxlen=size)
        self._vectors: Tensor | None = None

    def add_samples(self, samples: Sequence[Sample]) -> None:
        self._samples.extend(samples)

    def add_vectors(self, vectors: Tensor) -> None:
        kept = [] if self._vectors is None else [self._vectors]
        self._vectors = torch.cat([*kept, vectors.detach().float().cpu()])[-self._size :]

    def hardest(
        self, queries: Tensor, samples: Sequence[Sample], count: int, skipped_newest: int = 0
    ) -> list[list[Sample]]:
        """Give for each sample up to `count` others, whose replies score highest with its query."""
        assert self._vectors is not None and len(self._vectors) == len(self._samples)
        others = list(self._samples)[: max(0, len(self._samples) - skipped_newest)]
        scores = queries.detach().float().cpu() @ self._vectors[: len(others)].T
        orders = scores.argsort(dim=1, descending=True, stable=True).tolist()
        return [
            _wrong_replies(sample, [others[index] for index in order], count)
            for sample, order in zip(samples, orders, strict=True)
        ]

    def state(self) -> dict[str, Tensor]:
        return {} if self._vectors is None else {_VECTORS: self._vectors}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self._vectors = tensors.get(_VECTORS)


def _wrong_replies(sample: Sample, others: Sequence[Sample], count: int) -> list[Sample]:
    """Take the first distinct replies that are neither the gold one nor of its conversation."""
    by_reply: dict[str, Sample] = {}
    for other in others:
        is_own_conversation = bool(sample.cluster) and other.cluster == sample.cluster
        if not is_own_conversation and other.references[0] != sample.references[0]:
            by_reply.setdefault(other.references[0], other)
        if len(by_reply) == count:
            break
    return list(by_reply.values())
