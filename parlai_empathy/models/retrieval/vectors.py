"""One bi-encoder's vectors for contexts, candidates and a pool, each computed once."""

import functools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import cache_folder, fingerprint
from parlai_empathy.models import ranks
from parlai_empathy.models.checkpoint import tensors_hash
from parlai_empathy.models.classification.prepend import Prepender, prefixes_of
from parlai_empathy.models.cpu.compiled import compiled
from parlai_empathy.models.encoders.encoder import Tokens
from parlai_empathy.models.retrieval.biencoder import BiEncoder
from parlai_empathy.models.retrieval.ranker import Context
from parlai_empathy.models.retrieval.vector_cache import VectorCache

_VECTOR_FORMAT = 1  # Raise it when the same weights would give other vectors.
_INT8_FORMAT = 2  # The same, for int8 alone.
_FEWEST_WORTH_A_FILE = 128
_FEWEST_WORTH_COMPILING = 128

_log = logging.getLogger(__name__)


class Vectors:
    """Good for one state of the weights: make a new one after they change."""

    def __init__(
        self,
        model: BiEncoder,
        is_lasting: bool = True,
        prepender: Prepender | None = None,
        pool_precision: str = "float32",
    ) -> None:
        """Weights that are not lasting, as in training, leave no batches in the cache."""
        self._model = model
        self._is_lasting = is_lasting
        self._prepender = prepender
        self._asked_precision = pool_precision

    def tokenise(self, replies: Sequence[str]) -> list[Tokens]:
        prefixes = prefixes_of(self._prepender, [[reply] for reply in replies])
        return list(map(self._model.reply_tokens, replies, prefixes))

    def of_contexts(self, contexts: Sequence[Context]) -> Tensor:
        prefixes = prefixes_of(self._prepender, contexts)
        return self.of_tokens(list(map(self._model.context_tokens, contexts, prefixes)))

    def of_tokens(self, texts: Sequence[Tokens]) -> Tensor:
        """Encode tokenised texts, through the cache if they are many.

        Looked up one by one: another seed or batch size puts the same texts in other batches.
        """
        if not self._is_lasting or len(texts) < _FEWEST_WORTH_A_FILE:
            return self._encode_exactly(texts)
        names = list(map(repr, texts))
        named = dict(zip(names, texts, strict=True))
        return self._token_cache.shard(
            names, lambda new: self._encode_exactly([named[name] for name in new])
        )

    def _encode_exactly(self, texts: Sequence[Tokens]) -> Tensor:
        is_many = len(texts) >= _FEWEST_WORTH_COMPILING
        return _encode(self._compiled_model if is_many else self._model, texts)

    def of_pool(self, texts: Sequence[str]) -> Tensor:
        return self.pool_cache.shard(texts, self._encode_for_pool)

    def of_pool_in_pieces(self, texts: Sequence[str], size: int) -> Iterator[Tensor]:
        return self.pool_cache.shard_in_pieces(texts, self._encode_for_pool, size)

    def _encode_for_pool(self, texts: Sequence[str]) -> Tensor:
        is_exact = self.pool_precision == "float32"
        return _encode(self._compiled_model if is_exact else self._pool_model, self.tokenise(texts))

    @property
    def pool_precision(self) -> str:
        """The one in use, which is float32 where int8 was asked for in vain."""
        return "float32" if self._pool_model is self._model else "int8"

    def agree_on_precision(self) -> None:
        """Ranks that share a pool's vectors must encode alike. Every rank must call it."""
        if len(set(ranks.gather(self.pool_precision))) > 1:
            _log.warning("--pool-precision int8: not every rank can use it, so all use float32.")
            self._pool_model = self._model

    @functools.cached_property
    def pool_cache(self) -> VectorCache:
        if self.pool_precision == "float32":
            return self._cache
        return VectorCache(Path(f"{self._cache.folder}-int8-{_INT8_FORMAT}"))

    @functools.cached_property
    def _compiled_model(self) -> BiEncoder:
        return compiled(self._model)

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
    def _token_cache(self) -> VectorCache:
        return VectorCache(Path(f"{self._cache.folder}-tokens"))

    @functools.cached_property
    def _pool_model(self) -> BiEncoder:
        if self._asked_precision == "float32":
            return self._model
        try:
            return self._model.in_int8()
        except EmpathyError as error:
            _log.warning("%s, so the pool is encoded in float32.", error)
            return self._model


def _encode(model: BiEncoder, texts: Sequence[Tokens]) -> Tensor:
    rows = {tokens: row for row, tokens in enumerate(dict.fromkeys(texts))}
    model.eval()
    with torch.inference_mode():
        vectors: Tensor = model(list(rows)).cpu()
    return vectors[[rows[tokens] for tokens in texts]]
