"""Rank with a bi-encoder: exact search, over vectors that are computed once."""

import functools
import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import cache_folder, fingerprint
from parlai_empathy.models.biencoder import BiEncoder
from parlai_empathy.models.checkpoint import load_tensors, save_tensors, tensors_hash
from parlai_empathy.models.encoder import Tokens
from parlai_empathy.models.ranker import Context, Ranking

SHARD_TEXTS = 4096
_VECTOR_FORMAT = 1  # Raise it when the same weights would give other vectors.
_MAX_REMEMBERED_REPLIES = 250_000
_RESCORED_EXTRA = 16

_log = logging.getLogger(__name__)


class DenseRanker:
    """Good for one state of the weights: make a new one after they change."""

    def __init__(self, model: BiEncoder, pool: Callable[[], Sequence[str]]) -> None:
        self._model = model
        self._pool = pool
        # By tokens, so that texts which the encoder cannot tell apart tie exactly.
        self._reply_vectors: dict[Tokens, Tensor] = {}
        self._reply_tokens = functools.lru_cache(_MAX_REMEMBERED_REPLIES)(model.reply_tokens)

    def rank(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]], top: int
    ) -> list[Ranking]:
        queries = self._encode([self._model.context_tokens(context) for context in contexts])
        listed = [[self._reply_tokens(text) for text in texts] for texts in candidates]
        if len(self._reply_vectors) > _MAX_REMEMBERED_REPLIES:
            self._reply_vectors.clear()
        wanted = dict.fromkeys(tokens for own in listed for tokens in own)
        if new := [tokens for tokens in wanted if tokens not in self._reply_vectors]:
            self._reply_vectors.update(zip(new, self._encode(new), strict=True))
        best = self._search(queries, top) if top else [[] for _ in contexts]
        return [
            Ranking(self._scores(query, own), found)
            for query, own, found in zip(queries, listed, best, strict=True)
        ]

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

    def _encode(self, texts: Sequence[Tokens]) -> Tensor:
        rows = {tokens: row for row, tokens in enumerate(dict.fromkeys(texts))}
        self._model.eval()
        with torch.inference_mode():
            vectors: Tensor = self._model(list(rows)).cpu()
        return vectors[[rows[tokens] for tokens in texts]]

    @functools.cached_property
    def weights_hash(self) -> str:
        return tensors_hash(self._model.state_dict())

    @functools.cached_property
    def pool_vectors(self) -> Tensor:
        """Cached in shards, so that a killed run loses one shard at most."""
        texts = self._pool()
        description = self._model.encoder.description()
        key = fingerprint(
            [
                _VECTOR_FORMAT,
                self.weights_hash,
                description["config"],
                description["tokenizer"],
                self._model.truncation.reply_tokens,
                self._model.encoder.turn_marks.device.type,
            ]
        )
        shards = []
        with tqdm(total=len(texts), desc="Encoding the pool", unit=" replies", delay=2) as progress:
            for start in range(0, len(texts), SHARD_TEXTS):
                shards.append(self._shard(key, texts[start : start + SHARD_TEXTS]))
                progress.update(len(shards[-1]))
        return torch.cat(shards)

    def _shard(self, key: str, texts: Sequence[str]) -> Tensor:
        path = cache_folder("vectors", key) / f"{fingerprint(texts)}.safetensors"
        try:
            return load_tensors(path)[0]["vectors"]
        except EmpathyError:  # Absent or damaged.
            vectors = self._encode([self._model.reply_tokens(text) for text in texts])
        try:
            save_tensors(path, {"vectors": vectors})
        except EmpathyError as error:
            _log.warning("%s; going on without the cache", error)
        return vectors


def _row_scores(vectors: Tensor, query: Tensor) -> Tensor:
    """A matrix product rounds a row by its place in the batch, which would break ties."""
    return (vectors.double() * query.double()).sum(dim=1)
