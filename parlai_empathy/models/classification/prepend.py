"""Prepend-label models: a classifier's top labels go before a text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

from torch import Tensor

from parlai_empathy.files import fingerprint
from parlai_empathy.models.retrieval.ranker import Context


@dataclass(frozen=True)
class Labeller:
    """Any classifier, with the files that it loads from, so that it can travel in a checkpoint."""

    #: `empathy`, `parlai` or `huggingface`.
    origin: str
    files: Mapping[str, bytes]
    labels: Sequence[str]
    #: (texts, labels)
    scores: Callable[[Sequence[str]], Tensor]

    @cached_property
    def hash(self) -> str:
        return fingerprint({name: sha256(data).hexdigest() for name, data in self.files.items()})

    def top(self, texts: Sequence[Context], k: int) -> list[list[str]]:
        if not texts:
            return []
        scores = self.scores([" ".join(line.strip() for line in text) for text in texts])
        best = scores.argsort(dim=1, descending=True, stable=True)[:, :k]
        return [[self.labels[index] for index in row] for row in best.tolist()]


@dataclass(frozen=True)
class Prepender:
    #: `emotion` or `topic`.
    kind: str
    k: int
    labeller: Labeller

    def signature(self) -> dict[str, Any]:
        return {"prepend": self.kind, "prepend_k": self.k, "labeller": self.labeller.hash}


def as_words(labels: Sequence[str]) -> str:
    """`rec.sport.hockey` means more to a pretrained encoder as three words."""
    return " ".join(re.findall(r"[^\W_]+", " ".join(labels).lower()))


def prefixes_of(prepender: Prepender | None, texts: Sequence[Context]) -> list[str]:
    if prepender is None:
        return [""] * len(texts)
    return [as_words(labels) for labels in prepender.labeller.top(texts, prepender.k)]
