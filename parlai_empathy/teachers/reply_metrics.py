"""The metric hooks of reply tasks. They read an agent's message, so they fit any agent."""

import functools
from collections.abc import Mapping, Sequence, Set
from typing import Any

from parlai.core.metrics import AverageMetric, Metric, SumMetric

from parlai_empathy.corpora.candidates import CANDIDATE_COUNT
from parlai_empathy.metrics.ranking import (
    RANKING_KEYS,
    UNRANKED,
    gold_rank,
    precision_at_cutoffs,
    with_repeats,
)
from parlai_empathy.metrics.replies import REPLY_KEYS, ReplyStats, reply_stats, summarise

#: The share of replies that were picked from among the split's own gold replies.
GOLD_ON_OFFER = "gold_on_offer"


class _Reply:
    def __init__(self, text: str, references: Sequence[str], language: str | None) -> None:
        self._text, self._references, self._language = text, references, language

    @functools.cached_property
    def stats(self) -> ReplyStats:
        return reply_stats(self._text, self._references, self._language)


class _Replies:
    """Scored only when read: ParlAI asks for a report after every validation batch."""

    def __init__(self, replies: list[_Reply]) -> None:
        self._growing, self._count = replies, len(replies)

    def __iter__(self) -> Any:
        return iter(self._growing[: self._count])

    @functools.cached_property
    def figures(self) -> dict[str, float]:
        return summarise([reply.stats for reply in self])


class CorpusMetric(Metric):
    """A figure over all replies at once. Adding two joins their replies, so it stays exact."""

    macro_average = True

    def __init__(self, key: str, replies: _Replies) -> None:
        self._key, self._replies = key, replies

    def __add__(self, other: "CorpusMetric | None") -> "CorpusMetric":
        if other is None:
            return self
        return CorpusMetric(self._key, _Replies([*self._replies, *other._replies]))

    def value(self) -> float:
        return self._replies.figures[self._key]


class ReplyScorer:
    """Shared by a teacher and its clones."""

    def __init__(self, split_replies: Set[str], language: str | None = None) -> None:
        self._split_replies = split_replies
        self.language = language
        self.unranked_because = ""
        self.clear()

    def clear(self) -> None:
        self._replies: list[_Reply] = []
        self._has_answers = False

    def score(
        self, candidates: Sequence[str], references: Sequence[str], response: Mapping[str, Any]
    ) -> dict[str, Metric]:
        """Keep the reply, and give this example's own metrics."""
        reply = response.get("text")
        listed = response.get("text_candidates")
        ranked = [] if listed is None else list(listed)
        # A missing reply counts as an empty one, unless the agent never replies at all.
        self._replies.append(_Reply(reply or "", references, self.language))
        metrics: dict[str, Metric] = {}
        if reply is not None:
            self._has_answers = True
            offered = reply in candidates or (reply in ranked and reply in self._split_replies)
            metrics[GOLD_ON_OFFER] = AverageMetric(offered)
        ranked, scores = with_repeats(ranked, _scores(response, len(ranked)), candidates)
        if problem := _ranking_problem(candidates, references[0], ranked):
            self.unranked_because = problem
            return {**metrics, UNRANKED: SumMetric(1)}
        rank = gold_rank(ranked, references[0], scores)
        return metrics | {k: AverageMetric(hit) for k, hit in precision_at_cutoffs(rank).items()}

    def corpus_metrics(self) -> dict[str, Metric]:
        if not self._has_answers:
            return {}
        replies = _Replies(self._replies)
        return {key: CorpusMetric(key, replies) for key in REPLY_KEYS}


def drop_partial_ranking(report: dict[str, Any]) -> None:
    if UNRANKED in report:
        for key in RANKING_KEYS:
            report.pop(key, None)


def _ranking_problem(candidates: Sequence[str], gold: str, ranked: list[str]) -> str:
    if len(candidates) != CANDIDATE_COUNT:
        return f"the data gives {len(candidates)} candidates for a turn, not {CANDIDATE_COUNT}"
    if gold not in candidates:
        return "the gold reply is not among the candidates"
    if not ranked:
        return "the agent ranked no candidates (ParlAI's generators need --rank-candidates true)"
    if sorted(ranked) != sorted(candidates):
        return (
            f"the agent did not rank exactly the teacher's {CANDIDATE_COUNT} candidates "
            "(ParlAI's rankers do with --eval-candidates inline)"
        )
    return ""


def _scores(response: Mapping[str, Any], count: int) -> list[float] | None:
    """Scores reveal ties. ParlAI's rankers give them with --return-cand-scores true."""
    scores = response.get("sorted_scores")
    if scores is None or len(scores) < count:
        return None
    return [float(score) for score in (scores.tolist() if hasattr(scores, "tolist") else scores)][
        :count
    ]
