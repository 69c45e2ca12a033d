"""What the measuring scripts share: intervals over conversations, and tables."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import spearmanr
from tabulate import tabulate

RESAMPLES = 500


def with_interval(statistic: Callable[[np.ndarray], float], clusters: Sequence, places=2) -> str:
    """`statistic` takes row numbers. The 95% interval resamples whole clusters."""
    numbers = np.unique(np.array(clusters), return_inverse=True)[1]
    rows, random = np.arange(len(numbers)), np.random.default_rng(0)
    size = numbers.max() + 1
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    replicates = [statistic(np.repeat(rows, counts[numbers])) for counts in draws]
    low, high = np.nanquantile(replicates, [0.025, 0.975])
    return f"{statistic(rows):z.{places}f} [{low:z.{places}f}, {high:z.{places}f}]"


def spearman(first: Sequence[float], second: Sequence[float]) -> float:
    """0 where either does not vary."""
    return float(spearmanr(first, second)[0]) if np.ptp(first) and np.ptp(second) else 0.0


def correlated(first: Sequence[float], second: Sequence[float], clusters: Sequence) -> str:
    first, second = np.array(first), np.array(second)
    return with_interval(lambda rows: spearman(first[rows], second[rows]), clusters)


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence], note: str = "") -> str:
    body = tabulate(rows, columns, "github", disable_numparse=True)
    return "\n\n".join(filter(None, [f"### {title}", note, body]))
