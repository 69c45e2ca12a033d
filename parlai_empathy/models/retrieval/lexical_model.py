"""`empathy/lexical`: the baseline that needs no download and no training."""

from typing import Any

from parlai_empathy import progress
from parlai_empathy.core.settings import setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.reranking.second_stage import Reranked, RerankSettings, SecondStage
from parlai_empathy.models.retrieval.pooled import PooledModel
from parlai_empathy.models.retrieval.ranker import Ranker


class LexicalSettings(RerankSettings):
    weighting: str = setting(
        "tfidf", "How shared words are scored: TF-IDF cosine, or BM25.", choices=("tfidf", "bm25")
    )
    no_cuda: bool = setting(False, "Keep --reranker on the CPU.", action="store_true")


class LexicalRetriever(PooledModel):
    name = "empathy/lexical"
    Settings = LexicalSettings
    settings: LexicalSettings

    def load(self) -> None:
        settings = self.settings
        if settings.model_file:
            raise EmpathyError(f"{settings.model_file}: {self.name} takes no model file")
        texts = self.pool.texts
        self._second_stage = SecondStage.of(settings)
        with progress.step(f"Counting the words of {len(texts):,} replies"):
            # Imported here, since scikit-learn is slow to import.
            from parlai_empathy.models.retrieval.lexical import LexicalRanker

            self._ranker = LexicalRanker(
                texts, settings.weighting, settings.text_truncate, settings.label_truncate
            )

    def ranker(self) -> Ranker:
        if self._second_stage:
            return Reranked(self._ranker, self._second_stage, self.pool.texts)
        return self._ranker

    def signature(self) -> dict[str, Any]:
        signature = {**super().signature(), "weighting": self.settings.weighting}
        return signature | (self._second_stage.signature() if self._second_stage else {})
