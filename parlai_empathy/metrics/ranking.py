"""P@k,100: where the gold reply stands among its candidates."""

from collections.abc import Sequence

CUTOFFS = (1, 3, 10)
RANKING_KEYS = tuple(f"p@{cutoff},100" for cutoff in CUTOFFS)


def gold_rank(ranked: Sequence[str], gold: str, scores: Sequence[float] | None = None) -> int:
    """The gold reply's place, from 1, in a list that is sorted best first.

    With scores, the gold reply goes behind every candidate that it does not beat, so
    neither a tie nor a NaN helps it. A second copy of the gold reply is no rival.
    """
    place = ranked.index(gold)
    if scores is None:
        return place + 1
    return 1 + sum(
        index < place or not scores[place] > score
        for index, (text, score) in enumerate(zip(ranked, scores, strict=True))
        if text != gold
    )


def precision_at_cutoffs(rank: int) -> dict[str, int]:
    return {key: int(rank <= cutoff) for key, cutoff in zip(RANKING_KEYS, CUTOFFS, strict=True)}
