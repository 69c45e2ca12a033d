"""Vectors on disk, in shards, so that a killed run loses one shard at most."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from parlai_empathy.cache import cached_value
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.models.checkpoint import load_tensors, save_tensors


class VectorCache:
    """`folder` is named for all that decides a text's vector. A damaged file is made again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._keys_of: dict[Path, np.ndarray] | None = None

    def stored(self, name: str, make: Callable[[], dict[str, Tensor]]) -> Tensor:
        tensors = cached_value(
            self._path(name),
            read=lambda path: load_tensors(path)[0],
            make=make,
            write=save_tensors,
            noun="the vectors",
        )
        return tensors["vectors"]

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def shard(self, texts: Sequence[str], encode: Callable[[Sequence[str]], Tensor]) -> Tensor:
        """A text that another pool shares with this one is not encoded again."""

        def make() -> dict[str, Tensor]:
            keys = _keys(texts)
            vectors = _completed(self._known(keys), texts, range(len(texts)), encode)
            return {"keys": torch.from_numpy(keys), "vectors": vectors}

        return self.stored(_shard_name(texts), make)

    def shard_in_pieces(
        self, texts: Sequence[str], encode: Callable[[Sequence[str]], Tensor], size: int
    ) -> Iterator[Tensor]:
        """Give what `shard` does, `size` rows at a time. It is stored before the last piece."""
        if os.path.exists(self._path(_shard_name(texts))):
            yield from self.shard(texts, encode).split(size)
            return
        known, pieces = self._known(_keys(texts)), []
        for start in range(0, len(texts), size):
            rows = range(start, min(start + size, len(texts)))
            pieces.append(_completed(known, texts, rows, encode))
            if rows.stop == len(texts):
                self.keep_shard(texts, torch.cat(pieces))
            yield pieces[-1]

    def keep_shard(self, texts: Sequence[str], vectors: Tensor) -> None:
        self.stored(
            _shard_name(texts), lambda: {"keys": torch.from_numpy(_keys(texts)), "vectors": vectors}
        )

    def _known(self, keys: np.ndarray) -> dict[int, Tensor]:
        if self._keys_of is None:
            self._keys_of = {}
            for path in sorted(self.folder.glob("pool-*.safetensors")):
                with suppress(SafetensorError, OSError), safe_open(path, "np") as stored:
                    self._keys_of[path] = stored.get_tensor("keys")
        known: dict[int, Tensor] = {}
        for path, stored_keys in self._keys_of.items():
            _, rows, places = np.intersect1d(keys, stored_keys, return_indices=True)
            if len(rows):
                with suppress(EmpathyError):
                    vectors = load_tensors(path)[0]["vectors"][places]
                    known.update(zip(rows.tolist(), vectors, strict=True))
        return known


def _completed(
    known: dict[int, Tensor],
    texts: Sequence[str],
    rows: range,
    encode: Callable[[Sequence[str]], Tensor],
) -> Tensor:
    """Give the vectors of these rows of `texts`, encoding those that are not known."""
    if missing := [row for row in rows if row not in known]:
        known.update(zip(missing, encode([texts[row] for row in missing]), strict=True))
    return torch.stack([known[row] for row in rows])


def _shard_name(texts: Sequence[str]) -> str:
    return f"pool-{fingerprint(texts)}"


def _keys(texts: Sequence[str]) -> np.ndarray:
    hashes = (hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8) for text in texts)
    return np.array(
        [int.from_bytes(hashed.digest(), signed=True) for hashed in hashes], dtype=np.int64
    )
