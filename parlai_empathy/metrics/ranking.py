"""P@k,100: where the gold reply stands among its candidates."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from parlai_empathy.core.intervals import Figure, Fixed, Resampler
from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Record
from parlai_empathy.corpora.candidates import CANDIDATE_COUNT
from parlai_empathy.errors import counted

CUTOFFS = (1, 3, 10)
RANKING_KEYS = tuple(f"p@{cutoff},100" for cutoff in CUTOFFS)
#: The examples that have no P@k. A single one takes P@k out of the report.
UNRANKED = "unranked_exs"

_SHARE: dict[str, Any] = {
    "direction": 1,
    "scale": 100,
    "whole": 1,
    "barred_by": ("candidates", "candidate_seed", "lists_without_gold"),
}


class Ranking(Metric):
    name = "ranking"
    needs_model = True
    columns = (
        Column("p@1,100", "P@1,100 (%)", ranks=True, **_SHARE),
        minor_column("p@3,100", "P@3,100 (%)", **_SHARE),
        minor_column("p@10,100", "P@10,100 (%)", is_shown=True, **_SHARE),
        minor_column(UNRANKED, "Unranked examples"),
    )

    def score(self, records: Sequence[Record]) -> list[dict[str, int]]:
        return [self._score(record) for record in records]

    def _score(self, record: Record) -> dict[str, int]:
        if ranking_problem(record):
            return {UNRANKED: 1}
        ranked, scores = _full_ranking(record)
        return precision_at_cutoffs(gold_rank(ranked, record.references[0], scores))

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        if unranked := sum(UNRANKED in record.scores for record in records):
            return {UNRANKED: Fixed(unranked)}
        return super().figures(records, resampler)

    def notes(self, records: Sequence[Record]) -> list[str]:
        unranked = [record for record in records if UNRANKED in record.scores]
        return [f"P@k,100 is left out: {ranking_problem(unranked[-1])}."] if unranked else []

    def signature(self) -> dict[str, Any]:
        return {}


def _full_ranking(record: Record) -> tuple[list[str], list[float] | None]:
    answer = record.answer
    scores = None if answer.ranking_scores is None else list(answer.ranking_scores)
    return with_repeats(list(answer.ranking), scores, record.sample.prompt.choices)


def ranking_problem(record: Record) -> str:
    candidates = record.sample.prompt.choices
    if len(candidates) != CANDIDATE_COUNT:
        return (
            f"the data gives {counted(len(candidates), 'candidate')} for a turn, not "
            f"{CANDIDATE_COUNT}"
        )
    if record.references[0] not in candidates:
        return "the gold reply is not among the candidates"
    if not record.answer.ranking:
        return (
            "the agent ranked no candidates "
            "(empathy/llm needs a local model and --llm-likelihood true; another generator, "
            "--rank-candidates true; a function, a parameter `choices`)"
        )
    if sorted(_full_ranking(record)[0]) != sorted(candidates):
        return (
            f"the agent did not rank exactly the teacher's {CANDIDATE_COUNT} candidates "
            "(ParlAI's rankers do with --eval-candidates inline)"
        )
    return ""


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
