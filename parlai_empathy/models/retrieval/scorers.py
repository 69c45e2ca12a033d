"""Load a model that helps another: as its reranker, its teacher or its source of negatives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from parlai_empathy.core.registry import MODELS
from parlai_empathy.core.run_files import saved_options
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval.ranker import Context

_RETRIEVER, _RERANKER = "empathy/retriever", "empathy/reranker"


class Scorer(Protocol):
    def logits(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]]
    ) -> list[list[float]]:
        """Score each context's candidates, so that a softmax gives their probabilities."""

    def signature(self) -> dict[str, Any]: ...


def load_scorer(name: str, flag: str, settings: Any) -> Scorer:
    """Load a trained retriever or reranker from its file, or else a pretrained cross-encoder."""
    saved_as = saved_options({"model_file": Path(name).expanduser()}).get("model")
    if saved_as == _RETRIEVER:
        retriever: Scorer = load_retriever(name, flag, settings)
        return retriever
    reranker: Scorer = _load(_RERANKER, name, flag, no_cuda=settings.no_cuda)
    return reranker


def load_retriever(name: str, flag: str, settings: Any) -> Any:
    """Load a trained retriever from its file, or else a pretrained sentence encoder."""
    # Its pool is never searched, so it gets the one that needs no corpus.
    return _load(_RETRIEVER, name, flag, no_cuda=settings.no_cuda, pool="sample", pool_limit=1)


def _load(kind: str, name: str, flag: str, **keywords: Any) -> Any:
    path = Path(name).expanduser()
    source = {"model_file": path} if path.is_file() else {"encoder": name}
    try:
        return MODELS.find(kind)(**source, **keywords)
    except EmpathyError as error:
        raise EmpathyError(f"{flag} {str(error).removeprefix('--encoder ')}") from error


def without_pool(signature: dict[str, Any]) -> dict[str, Any]:
    """Drop the fields on a helping model's own pool, which is never searched."""
    return {key: value for key, value in signature.items() if not key.startswith("pool")}
