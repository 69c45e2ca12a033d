"""Have a slower model reorder the few replies that a retriever ranks highest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from parlai_empathy.core.options import positive_int
from parlai_empathy.core.settings import setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval.pooled import PoolSettings
from parlai_empathy.models.retrieval.ranker import Context, Ranker, Ranking
from parlai_empathy.models.retrieval.scorers import Scorer, load_scorer, without_pool


class RerankSettings(PoolSettings):
    reranker: str | None = setting(
        None,
        "Reorder the best replies with a pretrained cross-encoder, or with a trained "
        "empathy/reranker or empathy/retriever. Not for training.",
        metavar="MODEL_OR_NAME",
    )
    rerank_top: int = setting(
        10, "How many of the candidates, and of the pool, --reranker reorders.", type=positive_int
    )
    retriever_weight: float = setting(
        0.0, "Add the retriever's score, times this, to that of --reranker. Choose it on valid."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.retriever_weight < math.inf:
            raise EmpathyError("--retriever-weight must be a number from 0 up")
        if self.reranker and self.empathy_training:
            raise EmpathyError(
                "--reranker is for eval_model and chats: train without it, and train a reranker "
                "with -m empathy/reranker"
            )


@dataclass(frozen=True)
class SecondStage:
    scorer: Scorer
    top: int
    retriever_weight: float

    @classmethod
    def of(cls, settings: RerankSettings) -> "SecondStage | None":
        """Load `--reranker`, if there is one."""
        if not settings.reranker:
            return None
        scorer = load_scorer(settings.reranker, "--reranker", settings)
        return cls(scorer, settings.rerank_top, settings.retriever_weight)

    def signature(self) -> dict[str, Any]:
        fields = {"top": self.top, "retriever_weight": self.retriever_weight}
        return {"reranker": fields | without_pool(self.scorer.signature())}


@dataclass(frozen=True)
class Reranked:
    """A `Ranker`. What the second stage does not see keeps its order, below all that it does."""

    first: Ranker
    stage: SecondStage
    pool: Sequence[str]

    def rank(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]], top: int
    ) -> list[Ranking]:
        rankings = self.first.rank(contexts, candidates, max(top, self.stage.top) if top else 0)
        scores = self._rescored(contexts, candidates, [ranking.scores for ranking in rankings])
        best = self._reordered(contexts, [ranking.best for ranking in rankings])
        return [
            replace(ranking, scores=new_scores, best=new_best[:top])
            for ranking, new_scores, new_best in zip(rankings, scores, best, strict=True)
        ]

    def _rescored(
        self,
        contexts: Sequence[Context],
        candidates: Sequence[Sequence[str]],
        first_scores: Sequence[Sequence[float]],
    ) -> list[list[float]]:
        shortlists = [_shortlist(scores, self.stage.top) for scores in first_scores]
        texts = [
            [offered[index] for index in shortlist]
            for offered, shortlist in zip(candidates, shortlists, strict=True)
        ]
        all_logits = self.stage.scorer.logits(contexts, texts)
        rescored = []
        for scores, shortlist, logits in zip(first_scores, shortlists, all_logits, strict=True):
            second = {
                index: logit + self.stage.retriever_weight * scores[index]
                for index, logit in zip(shortlist, logits, strict=True)
            }
            # The rest are moved down together, until the best of them is below the shortlist.
            drop = max(scores, default=0) - min(second.values(), default=0) + 1
            rescored.append([second.get(index, s - drop) for index, s in enumerate(scores)])
        return rescored

    def _reordered(
        self, contexts: Sequence[Context], from_pool: Sequence[Sequence[int]]
    ) -> list[list[int]]:
        """Reorder the start of each context's best replies from the pool."""
        texts = [[self.pool[index] for index in best[: self.stage.top]] for best in from_pool]
        first_scores = [[0.0] * len(shortlist) for shortlist in texts]
        if self.stage.retriever_weight and any(texts):
            first_scores = [ranking.scores for ranking in self.first.rank(contexts, texts, 0)]
        reordered = []
        for best, scores in zip(
            from_pool, self._rescored(contexts, texts, first_scores), strict=True
        ):
            order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
            reordered.append([*(best[place] for place in order), *best[len(order) :]])
        return reordered


def _shortlist(scores: Sequence[float], size: int) -> list[int]:
    """Index the highest scores, and any that tie with the last: no reply gains by its place."""
    lowest = min(sorted(scores, reverse=True)[:size], default=0)
    return [index for index, score in enumerate(scores) if score >= lowest]
