"""A batch of replies, as the profile's models read it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from parlai_empathy.metrics.profiled import Reply
from parlai_empathy.metrics.sentences import plain, sentences
from parlai_empathy.models.profile.vectors import Encoder

_Value = TypeVar("_Value")


class Batch:
    """Rows are sentences or replies. What several models need is worked out once."""

    def __init__(self, replies: Sequence[Reply], encoder: Encoder | None) -> None:
        self.replies, self._encoder = replies, encoder
        self._memos: dict[str, Any] = {}
        split = [sentences(reply.text) for reply in replies]
        self.typed = [sentence for of_reply in split for sentence in of_reply]
        self.sentences = list(map(plain, self.typed))
        self.sizes = np.array(list(map(len, split)), dtype=int)
        #: For each sentence, the number of its reply.
        self.owners = np.repeat(np.arange(len(replies)), self.sizes)
        self.lengths = np.array([len(sentence.split()) for sentence in self.sentences], dtype=float)
        #: For each reply, the speaker's latest turns, the last one last.
        self.heard = [list(map(plain, reply.heard)) or [""] for reply in replies]

    @property
    def encoder(self) -> Encoder:
        assert self._encoder, "only the behaviours can do without an encoder"
        return self._encoder

    @property
    def has_encoder(self) -> bool:
        return self._encoder is not None

    @functools.cached_property
    def vectors(self) -> np.ndarray:
        """One for each sentence."""
        return self.encoder(self.sentences)

    @functools.cached_property
    def texts(self) -> list[str]:
        """Each reply's words."""
        return [" ".join(of_reply) for of_reply in self.by_reply(self.sentences)]

    @functools.cached_property
    def reply_vectors(self) -> np.ndarray:
        return self.mean(self.vectors)

    def memo(self, name: str, compute: Callable[[], _Value]) -> _Value:
        """Compute once what several models need of this batch."""
        if name not in self._memos:
            self._memos[name] = compute()
        value: _Value = self._memos[name]
        return value

    def by_reply(self, rows: Any) -> list[Any]:
        ends = np.cumsum(self.sizes)
        return [rows[end - size : end] for end, size in zip(ends, self.sizes, strict=True)]

    @functools.cached_property
    def _members(self) -> sparse.csr_matrix:
        count = len(self.owners)
        entries = np.ones(count, np.float32), (self.owners, np.arange(count))
        return sparse.csr_matrix(entries, shape=(len(self.replies), count))

    def total(self, rows: Any) -> Any:
        """Add up each reply's sentences."""
        return self._members @ rows

    def mean(self, rows: np.ndarray) -> np.ndarray:
        """Average each reply's sentences, by their numbers of words."""
        weights = self.lengths[:, None].astype(np.float32)
        return np.asarray(self.total(rows * weights) / np.maximum(self.total(weights), 1))

    def highest(self, rows: np.ndarray) -> np.ndarray:
        """Each reply's highest value, and at least 0."""
        highest = np.zeros((len(self.replies), rows.shape[1]))
        np.maximum.at(highest, self.owners, rows)
        return highest
