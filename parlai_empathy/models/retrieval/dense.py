"""Rank by products of vectors: one bi-encoder's, or two side by side."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from parlai_empathy import progress
from parlai_empathy.files import fingerprint
from parlai_empathy.models import ranks
from parlai_empathy.models.checkpoint import tensors_hash
from parlai_empathy.models.classification.prepend import Prepender
from parlai_empathy.models.encoders.encoder import Tokens
from parlai_empathy.models.retrieval.biencoder import BiEncoder
from parlai_empathy.models.retrieval.early_pool import EarlyPool
from parlai_empathy.models.retrieval.hubs import Hubs
from parlai_empathy.models.retrieval.index import INDEX_FORMAT, PoolIndex
from parlai_empathy.models.retrieval.ranker import Context, Ranking
from parlai_empathy.models.retrieval.vectors import Vectors

SHARD_TEXTS = 4096
POOL_PRECISIONS = ("float32", "int8")
_MAX_REMEMBERED_REPLIES = 250_000
_RESCORED_EXTRA = 16
#: Few enough that a large encoder on a laptop has its first piece within seconds.
_PIECE_TEXTS = 512

#: A reply as each model reads it.
_Reading = tuple[Tokens, ...]


@dataclass(frozen=True)
class Partner:
    """A second model, whose scores are added to the first's."""

    vectors: Vectors
    weight: float
    history_size: int


class DenseRanker:
    """Good for one state of the weights: make a new one after they change."""

    def __init__(
        self,
        model: BiEncoder,
        pool: Callable[[], Sequence[str]],
        is_lasting: bool = True,
        prepender: Prepender | None = None,
        pool_precision: str = "float32",
        searched_share: float | None = None,
        partner: Partner | None = None,
        hubs: Hubs | None = None,
    ) -> None:
        """With a `searched_share`, a query reads about that share of the pool, through an index."""
        self.vectors = Vectors(model, is_lasting, prepender, pool_precision)
        self._members = [self.vectors, *([partner.vectors] if partner else [])]
        self._searched_share = searched_share
        self._model = model
        self._pool = pool
        self._partner = partner
        self._hubs = hubs
        self._early_pool: EarlyPool | None = None
        # By tokens, so that texts which the encoders cannot tell apart tie exactly.
        self._reply_vectors: dict[_Reading, Tensor] = {}
        self._readings: dict[str, _Reading] = {}

    def rank(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]], top: int
    ) -> list[Ranking]:
        queries = self._queries(contexts)
        self._encode_unseen(list(dict.fromkeys(text for texts in candidates for text in texts)))
        best = self._search(queries, top) if top else [[] for _ in contexts]
        return [
            Ranking(self._scores(query, offered), from_pool, label)
            for query, offered, from_pool, label in zip(
                queries, candidates, best, self._model.predict(queries), strict=True
            )
        ]

    def _queries(self, contexts: Sequence[Context]) -> Tensor:
        """Encode contexts, with the columns of `_joined`, so that one product is the score."""
        parts = [self.vectors.of_contexts(contexts)]
        if partner := self._partner:
            recent = [context[-partner.history_size :] for context in contexts]
            parts.append(partner.weight * partner.vectors.of_contexts(recent))
        if self._hubs:
            parts.append(torch.full((len(contexts), 1), -float(self._hubs.discount)))
        return torch.cat(parts, dim=1)

    def _joined(self, replies: Sequence[Tensor]) -> Tensor:
        """Put each member's vectors side by side, and then the replies' appeal as hubs."""
        return torch.cat([*replies, *([self._hubs.appeal(replies[0])] if self._hubs else [])], 1)

    def _encode_unseen(self, texts: Sequence[str]) -> None:
        if len(self._readings) > _MAX_REMEMBERED_REPLIES:
            self._readings.clear()
            self._reply_vectors.clear()
        unseen = [text for text in texts if text not in self._readings]
        readings = list(zip(*(member.tokenise(unseen) for member in self._members), strict=True))
        if new := [
            reading for reading in dict.fromkeys(readings) if reading not in self._reply_vectors
        ]:
            by_member = zip(self._members, zip(*new, strict=True), strict=True)
            vectors = self._joined([member.of_tokens(tokens) for member, tokens in by_member])
            self._reply_vectors.update(zip(new, vectors, strict=True))
        self._readings.update(zip(unseen, readings, strict=True))

    def _scores(self, query: Tensor, candidates: Sequence[str]) -> list[float]:
        if not candidates:
            return []
        vectors = [self._reply_vectors[self._readings[text]] for text in candidates]
        return _row_scores(torch.stack(vectors), query).tolist()

    def _search(self, queries: Tensor, top: int) -> list[list[int]]:
        if self._searched_share is not None:
            return self._index.search(queries, top, self._searched_share)
        vectors = self._early_pool.vectors() if self._early_pool else self.pool_vectors
        shortlists = (queries @ vectors.T).topk(min(top + _RESCORED_EXTRA, len(vectors))).indices
        best = []
        for query, shortlist in zip(queries, shortlists.sort().values, strict=True):
            order = _row_scores(vectors[shortlist], query).argsort(descending=True, stable=True)
            best.append(shortlist[order[:top]].tolist())
        return best

    def pool_shards(self) -> Iterator[Tensor]:
        texts = self._pool()
        with progress.step("Encoding the pool", len(texts), "replies") as step:
            for shard in _shards_of(texts):
                yield self._joined([member.of_pool(shard) for member in self._members])
                step.advance(len(shard))

    @contextmanager
    def searching_early(self) -> Iterator[EarlyPool | None]:
        """Within the block, search only what has been encoded so far. For a chat, never a score.

        Gives None, and changes nothing, for a pool of one piece or with an index.
        """
        size = len(self._pool())
        if size <= _PIECE_TEXTS or self._searched_share is not None:
            yield None
            return
        self._early_pool = early_pool = EarlyPool(self._pool_pieces(), size)
        try:
            yield early_pool
        finally:
            self._early_pool = None
            early_pool.stop()

    def _pool_pieces(self) -> Iterator[Tensor]:
        for shard in _shards_of(self._pool()):
            by_member = (member.of_pool_in_pieces(shard, _PIECE_TEXTS) for member in self._members)
            yield from map(self._joined, zip(*by_member, strict=True))

    @functools.cached_property
    def pool_vectors(self) -> Tensor:
        return torch.cat(list(self.pool_shards()))

    @functools.cached_property
    def _index(self) -> PoolIndex:
        keys = [f"index{INDEX_FORMAT}", fingerprint(self._pool())]
        if self._partner:
            keys.append(self._partner.vectors.pool_cache.folder.name)
        if self._hubs:
            keys.append(tensors_hash({str(self._hubs.temperature): self._hubs.contexts}))
        path = self.vectors.pool_cache.folder / f"{'-'.join(keys)}.faiss"
        with progress.step("Indexing the pool"):
            return PoolIndex(path, len(self._pool()), self.pool_shards)

    def encode_pool_on_all_ranks(self) -> None:
        """Each rank encodes its share, and caches the others'. Every rank must call it."""
        shards = _shards_of(self._pool())
        for member in self._members:
            member.agree_on_precision()
            starts = range(0, len(shards), ranks.size())
            for start in progress.track(starts, "Encoding the pool", unit="rounds"):
                turn = shards[start : start + ranks.size()]
                this_ranks = (
                    member.of_pool(turn[ranks.rank()]) if ranks.rank() < len(turn) else None
                )
                for texts, vectors in zip(turn, ranks.gather(this_ranks), strict=False):
                    if vectors is not None:
                        member.pool_cache.keep_shard(texts, vectors)


def _shards_of(texts: Sequence[str]) -> list[Sequence[str]]:
    return [texts[start : start + SHARD_TEXTS] for start in range(0, len(texts), SHARD_TEXTS)]


def _row_scores(vectors: Tensor, query: Tensor) -> Tensor:
    """Give each row's dot product with the query.

    A matrix product rounds a row by its place in the batch, which would break ties.
    """
    return (vectors.double() * query.double()).sum(dim=1)
