"""Approximate search of a large pool: a FAISS index on disk, memory-mapped."""

import importlib.util
import logging
import math
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from parlai_empathy.cache import cached_value
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.files import atomic_path, file_sha256, write_text

SEARCHES = ("auto", "exact", "faiss")
#: Up to here, exact search reads under half a gigabyte for each reply.
MOST_SEARCHED_EXACTLY = 300_000
DEFAULT_SHARE = 0.15
#: Raise it when the same vectors would give another index.
INDEX_FORMAT = 1

_POINTS_FOR_A_CLUSTER = 48

_log = logging.getLogger(__name__)


def choose_search(asked: str, pool_size: int) -> str:
    """`exact` or `faiss`. Where FAISS cannot be used, the search is exact, with a warning."""
    if asked == "exact" or (asked == "auto" and pool_size <= MOST_SEARCHED_EXACTLY):
        return "exact"
    if obstacle := _obstacle_to_faiss():
        _log.warning("The pool is searched exactly, which is slower than FAISS: %s.", obstacle)
        return "exact"
    return "faiss"


def _obstacle_to_faiss() -> str | None:
    if sys.platform == "darwin":
        # Merely importing it can end the process: https://github.com/pytorch/pytorch/issues/149201
        return "on macOS, its copy of libomp can crash beside torch's"
    if not importlib.util.find_spec("faiss"):
        return "it is not installed (pip install faiss-cpu)"
    try:
        importlib.import_module("faiss")
    except Exception as error:  # A wheel for another numpy fails in several ways.
        return f"it does not import ({first_line(error)})"
    return None


class PoolIndex:
    """Vectors in clusters, at a byte for each dimension. A query reads the nearest clusters."""

    def __init__(self, path: Path, count: int, shards: Callable[[], Iterable[Tensor]]) -> None:
        """`shards` gives all `count` vectors in order. It is called only if there is no index."""
        self._index = cached_value(
            path, read=_load, make=lambda: _build(count, shards), write=_save, noun="the index"
        )

    def search(self, queries: Tensor, top: int, share: float = DEFAULT_SHARE) -> list[list[int]]:
        """Best first, from the nearest `share` of the clusters."""
        self._index.nprobe = math.ceil(share * self._index.nlist)
        scores, rows = self._index.search(queries.numpy(), top)
        if share < 1 and (rows[:, 0] < 0).any():  # A pool of near repeats leaves clusters empty.
            return self.search(queries, top, 1.0)
        return [
            [int(row) for _, row in sorted(zip(-own_scores, own_rows, strict=True)) if row >= 0]
            for own_scores, own_rows in zip(scores, rows, strict=True)
        ]


def _load(path: Path) -> Any:
    import faiss

    if path.with_suffix(".sha256").read_bytes() != file_sha256(path).encode():
        raise EmpathyError(f"{path}: damaged")
    return faiss.read_index(str(path), faiss.IO_FLAG_MMAP | faiss.IO_FLAG_READ_ONLY)


def _save(path: Path, index: Any) -> None:
    import faiss

    with atomic_path(path) as scratch:
        try:
            faiss.write_index(index, str(scratch))
        except RuntimeError as error:
            raise EmpathyError(f"{path}: cannot write: {first_line(error)}") from error
        write_text(path.with_suffix(".sha256"), file_sha256(scratch))


def _build(count: int, shards: Callable[[], Iterable[Tensor]]) -> Any:
    import faiss

    clusters = max(1, min(2 * math.isqrt(count), count // _POINTS_FOR_A_CLUSTER))
    stride = max(1, count // (clusters * _POINTS_FOR_A_CLUSTER))
    sample = torch.cat([shard[::stride].clone() for shard in shards()])
    layout = f"IVF{clusters},SQ8"
    index: Any = faiss.index_factory(sample.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1  # Or it prints a warning about a tiny pool.
    index.train(sample.numpy())
    for shard in shards():
        index.add(shard.numpy())
    return index
