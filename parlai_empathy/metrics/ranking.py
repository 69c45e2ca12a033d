"""P@k,100: where the gold reply stands among its candidates."""

from collections import Counter
from collections.abc import Sequence

CUTOFFS = (1, 3, 10)
RANKING_KEYS = tuple(f"p@{cutoff},100" for cutoff in CUTOFFS)
#: The examples that have no P@k. A single one takes P@k out of the report.
UNRANKED = "unranked_exs"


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


def with_repeats(
    ranked: list[str], scores: list[float] | None, candidates: Sequence[str]
) -> tuple[list[str], list[float] | None]:
    """Give a candidate that is listed twice both its places, where an agent ranked it once.

    ED's official lists were drawn with replacement. Without this, an agent that drops
    repeats would have fewer rivals than one that keeps them.
    """
    copies = Counter(candidates)
    if len(ranked) != len(copies) or set(ranked) != copies.keys():
        return ranked, scores
    places = [place for place, text in enumerate(ranked) for _ in range(copies[text])]
    repeated_scores = None if scores is None else [scores[place] for place in places]
    return [ranked[place] for place in places], repeated_scores


def precision_at_cutoffs(rank: int) -> dict[str, int]:
    return {key: int(rank <= cutoff) for key, cutoff in zip(RANKING_KEYS, CUTOFFS, strict=True)}
