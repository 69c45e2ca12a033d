"""`empathy/lexical`: the baseline that needs no download and no training."""

from typing import Any

from parlai_empathy.agents.pooled import PooledAgent
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval.ranker import Ranker


class LexicalAgent(PooledAgent):
    name = "empathy/lexical"

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--weighting",
            choices=("tfidf", "bm25"),
            default="tfidf",
            help="How shared words are scored: TF-IDF cosine, or BM25.",
        )
        group.add_argument("--no-cuda", action="store_true", help="No effect: it uses no GPU.")

    def build(self) -> None:
        from parlai_empathy.models.retrieval.lexical import (
            LexicalRanker,  # scikit-learn is slow to import.
        )

        if self.opt.get("model_file"):
            raise EmpathyError(f"{self.opt['model_file']}: {self.name} takes no model file")
        self._ranker = LexicalRanker(
            self.pool.texts,
            self.opt["weighting"],
            self.opt["text_truncate"],
            self.opt["label_truncate"],
        )

    def ranker(self) -> Ranker:
        return self._ranker

    def signature(self) -> dict[str, Any]:
        return {**super().signature(), "weighting": self.opt["weighting"]}
