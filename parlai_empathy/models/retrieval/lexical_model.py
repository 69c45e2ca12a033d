"""`empathy/lexical`: the baseline that needs no download and no training."""

from typing import Any

from parlai_empathy import progress
from parlai_empathy.core.settings import setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval.pooled import PooledModel, PoolSettings
from parlai_empathy.models.retrieval.ranker import Ranker


class LexicalSettings(PoolSettings):
    weighting: str = setting(
        "tfidf", "How shared words are scored: TF-IDF cosine, or BM25.", choices=("tfidf", "bm25")
    )
    no_cuda: bool = setting(False, "No effect: it uses no GPU.", action="store_true")


class LexicalRetriever(PooledModel):
    name = "empathy/lexical"
    Settings = LexicalSettings
    settings: LexicalSettings

    def load(self) -> None:
        settings = self.settings
        if settings.model_file:
            raise EmpathyError(f"{settings.model_file}: {self.name} takes no model file")
        texts = self.pool.texts
        with progress.step(f"Counting the words of {len(texts):,} replies"):
            # Imported here, since scikit-learn is slow to import.
            from parlai_empathy.models.retrieval.lexical import LexicalRanker

            self._ranker = LexicalRanker(
                texts, settings.weighting, settings.text_truncate, settings.label_truncate
            )

    def ranker(self) -> Ranker:
        return self._ranker

    def signature(self) -> dict[str, Any]:
        return {**super().signature(), "weighting": self.settings.weighting}
