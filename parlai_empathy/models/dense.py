"""Rank with a bi-encoder, over vectors that are computed once."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from parlai_empathy.files import cache_folder, fingerprint
from parlai_empathy.models import ranks
from parlai_empathy.models.biencoder import BiEncoder
from parlai_empathy.models.checkpoint import tensors_hash
from parlai_empathy.models.encoder import Tokens
from parlai_empathy.models.index import INDEX_FORMAT, PoolIndex
from parlai_empathy.models.prepend import Prepender, prefixes_of
from parlai_empathy.models.ranker import Context, Ranking
from parlai_empathy.models.vector_cache import VectorCache

SHARD_TEXTS = 4096
POOL_PRECISIONS = ("float32", "int8")
_VECTOR_FORMAT = 1  # Raise it when the same weights would give other vectors.
_MAX_REMEMBERED_REPLIES = 250_000
_FEWEST_WORTH_A_FILE = 128
_RESCORED_EXTRA = 16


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
    ) -> None:
        """Weights that are not lasting, as in training, leave no batches in the cache.

        With a `searched_share`, a query reads about that share of the pool, through an index.
        """
        self._searched_share = searched_share
        self._is_lasting = is_lasting
        self._pool_precision = pool_precision
        self._model = model
        self._pool = pool
        # By tokens, so that texts which the encoder cannot tell apart tie exactly.
        self._reply_vectors: dict[Tokens, Tensor] = {}
        self._reply_tokens: dict[str, Tokens] = {}
        self._prepender = prepender

    def rank(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]], top: int
    ) -> list[Ranking]:
        prefixes = prefixes_of(self._prepender, contexts)
        queries = self._context_vectors(list(map(self._model.context_tokens, contexts, prefixes)))
        if len(self._reply_tokens) > _MAX_REMEMBERED_REPLIES:
            self._reply_tokens.clear()
            self._reply_vectors.clear()
        distinct = dict.fromkeys(text for texts in candidates for text in texts)
        unseen = [text for text in distinct if text not in self._reply_tokens]
        self._reply_tokens.update(zip(unseen, self._tokenise(unseen), strict=True))
        listed = [[self._reply_tokens[text] for text in texts] for texts in candidates]
        wanted = dict.fromkeys(tokens for own in listed for tokens in own)
        if new := [tokens for tokens in wanted if tokens not in self._reply_vectors]:
            self._reply_vectors.update(zip(new, self._candidate_vectors(new), strict=True))
        best = self._search(queries, top) if top else [[] for _ in contexts]
        return [
            Ranking(self._scores(query, own), found, label)
            for query, own, found, label in zip(
                queries, listed, best, self._model.predict(queries), strict=True
            )
        ]

    def _tokenise(self, replies: Sequence[str]) -> list[Tokens]:
        prefixes = prefixes_of(self._prepender, [[reply] for reply in replies])
        return list(map(self._model.reply_tokens, replies, prefixes))

    def _scores(self, query: Tensor, candidates: list[Tokens]) -> list[float]:
        if not candidates:
            return []
        return _row_scores(
            torch.stack([self._reply_vectors[c] for c in candidates]), query
        ).tolist()

    def _search(self, queries: Tensor, top: int) -> list[list[int]]:
        if self._searched_share is not None:
            return self._index.search(queries, top, self._searched_share)
        vectors = self.pool_vectors
        shortlists = (queries @ vectors.T).topk(min(top + _RESCORED_EXTRA, len(vectors))).indices
        best = []
        for query, shortlist in zip(queries, shortlists.sort().values, strict=True):
            order = _row_scores(vectors[shortlist], query).argsort(descending=True, stable=True)
            best.append(shortlist[order[:top]].tolist())
        return best

    def _is_worth_a_file(self, texts: Sequence[Tokens]) -> bool:
        return self._is_lasting and len(texts) >= _FEWEST_WORTH_A_FILE

    def _context_vectors(self, texts: Sequence[Tokens]) -> Tensor:
        if not self._is_worth_a_file(texts):
            return _encode(self._model, texts)
        return self._cache.stored(
            fingerprint(texts), lambda: {"vectors": _encode(self._model, texts)}
        )

    def _candidate_vectors(self, texts: Sequence[Tokens]) -> Tensor:
        """Found one by one, since another candidate seed draws the same replies in other batches."""
        if not self._is_worth_a_file(texts):
            return _encode(self._model, texts)
        named = {repr(tokens): tokens for tokens in texts}
        return self._candidate_cache.shard(
            list(named), lambda new: _encode(self._model, [named[name] for name in new])
        )

    @functools.cached_property
    def _cache(self) -> VectorCache:
        key = [
            _VECTOR_FORMAT,
            tensors_hash(self._model.state_dict()),
            self._model.description(),
            self._prepender and self._prepender.signature(),
            self._model.truncation.reply_tokens,
            self._model.encoder.turn_marks.device.type,
        ]
        return VectorCache(cache_folder("vectors", fingerprint(key)))

    @functools.cached_property
    def _candidate_cache(self) -> VectorCache:
        return VectorCache(Path(f"{self._cache.folder}-candidates"))

    @functools.cached_property
    def _pool_cache(self) -> VectorCache:
        is_exact = self._pool_precision == "float32"
        return self._cache if is_exact else VectorCache(Path(f"{self._cache.folder}-int8"))

    @functools.cached_property
    def _pool_model(self) -> BiEncoder:
        return self._model if self._pool_precision == "float32" else self._model.in_int8()

    def _pool_shard(self, texts: Sequence[str]) -> Tensor:
        return self._pool_cache.shard(
            texts, lambda new: _encode(self._pool_model, self._tokenise(new))
        )

    def pool_shards(self) -> Iterator[Tensor]:
        texts = self._pool()
        with tqdm(total=len(texts), desc="Encoding the pool", unit=" replies", delay=2) as progress:
            for shard in _shards_of(texts):
                yield self._pool_shard(shard)
                progress.update(len(shard))

    @functools.cached_property
    def pool_vectors(self) -> Tensor:
        return torch.cat(list(self.pool_shards()))

    @functools.cached_property
    def _index(self) -> PoolIndex:
        name = f"index{INDEX_FORMAT}-{fingerprint(self._pool())}.faiss"
        return PoolIndex(self._pool_cache.folder / name, len(self._pool()), self.pool_shards)

    def encode_pool_on_all_ranks(self) -> None:
        """Each rank encodes its share, and caches the others'. Every rank must call it."""
        shards = _shards_of(self._pool())
        for start in range(0, len(shards), ranks.size()):
            turn = shards[start : start + ranks.size()]
            own = self._pool_shard(turn[ranks.rank()]) if ranks.rank() < len(turn) else None
            for texts, vectors in zip(turn, ranks.gather(own), strict=False):
                if vectors is not None:
                    self._pool_cache.keep_shard(texts, vectors)


def _shards_of(texts: Sequence[str]) -> list[Sequence[str]]:
    return [texts[start : start + SHARD_TEXTS] for start in range(0, len(texts), SHARD_TEXTS)]


def _encode(model: BiEncoder, texts: Sequence[Tokens]) -> Tensor:
    rows = {tokens: row for row, tokens in enumerate(dict.fromkeys(texts))}
    model.eval()
    with torch.inference_mode():
        vectors: Tensor = model(list(rows)).cpu()
    return vectors[[rows[tokens] for tokens in texts]]


def _row_scores(vectors: Tensor, query: Tensor) -> Tensor:
    """A matrix product rounds a row by its place in the batch, which would break ties."""
    return (vectors.double() * query.double()).sum(dim=1)
