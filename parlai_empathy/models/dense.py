"""Rank with a bi-encoder: exact search, over vectors that are computed once."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from parlai_empathy.files import cache_folder, fingerprint
from parlai_empathy.models.biencoder import BiEncoder
from parlai_empathy.models.checkpoint import tensors_hash
from parlai_empathy.models.encoder import Tokens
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
    ) -> None:
        """Weights that are not lasting, as in training, leave no batches in the cache."""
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
        queries = self._vectors(list(map(self._model.context_tokens, contexts, prefixes)))
        if len(self._reply_tokens) > _MAX_REMEMBERED_REPLIES:
            self._reply_tokens.clear()
            self._reply_vectors.clear()
        distinct = dict.fromkeys(text for texts in candidates for text in texts)
        unseen = [text for text in distinct if text not in self._reply_tokens]
        self._reply_tokens.update(zip(unseen, self._tokenise(unseen), strict=True))
        listed = [[self._reply_tokens[text] for text in texts] for texts in candidates]
        wanted = dict.fromkeys(tokens for own in listed for tokens in own)
        if new := [tokens for tokens in wanted if tokens not in self._reply_vectors]:
            self._reply_vectors.update(zip(new, self._vectors(new), strict=True))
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
        vectors = self.pool_vectors
        shortlists = (queries @ vectors.T).topk(min(top + _RESCORED_EXTRA, len(vectors))).indices
        best = []
        for query, shortlist in zip(queries, shortlists.sort().values, strict=True):
            order = _row_scores(vectors[shortlist], query).argsort(descending=True, stable=True)
            best.append(shortlist[order[:top]].tolist())
        return best

    def _vectors(self, texts: Sequence[Tokens]) -> Tensor:
        if self._is_lasting and len(texts) >= _FEWEST_WORTH_A_FILE:
            return self._cache.stored(
                fingerprint(texts), lambda: {"vectors": _encode(self._model, texts)}
            )
        return _encode(self._model, texts)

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
    def pool_vectors(self) -> Tensor:
        texts, cache, model = self._pool(), self._cache, self._model
        if self._pool_precision == "int8":
            cache, model = VectorCache(Path(f"{cache.folder}-int8")), model.in_int8()
        shards = []
        with tqdm(total=len(texts), desc="Encoding the pool", unit=" replies", delay=2) as progress:
            for start in range(0, len(texts), SHARD_TEXTS):
                shard = texts[start : start + SHARD_TEXTS]
                shards.append(cache.shard(shard, lambda new: _encode(model, self._tokenise(new))))
                progress.update(len(shard))
        return torch.cat(shards)


def _encode(model: BiEncoder, texts: Sequence[Tokens]) -> Tensor:
    rows = {tokens: row for row, tokens in enumerate(dict.fromkeys(texts))}
    model.eval()
    with torch.inference_mode():
        vectors: Tensor = model(list(rows)).cpu()
    return vectors[[rows[tokens] for tokens in texts]]


def _row_scores(vectors: Tensor, query: Tensor) -> Tensor:
    """A matrix product rounds a row by its place in the batch, which would break ties."""
    return (vectors.double() * query.double()).sum(dim=1)
