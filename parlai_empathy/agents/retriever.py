"""`empathy/retriever` in ParlAI."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from parlai_empathy.agents.base import Request
from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.agents.pooled import PooledAgent
from parlai_empathy.core.options import SWITCH
from parlai_empathy.models.retrieval.dense import DenseRanker
from parlai_empathy.models.retrieval.early_pool import EarlyPool
from parlai_empathy.models.retrieval.model import Retriever


class RetrieverAgent(PooledAgent, ListenerAgent):
    model_type = Retriever
    training_defaults = {"batchsize": 64, "validation_metric": "p@1,100"}
    _early_pool: EarlyPool | None = None
    _was_provisional = False

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--wait-for-pool",
            **SWITCH,
            default=False,
            help="In parlai interactive, encode the whole pool before the first reply. Otherwise "
            "early replies come from the part that is ready, and say so.",
        )

    @contextmanager
    def replying_early(self) -> Iterator[None]:
        """Within the block, encode the pool in the background, and do not wait for all of it."""
        ranker = self.responder.ranker()
        ranker = getattr(ranker, "first", ranker)  # With --reranker, the first stage has the pool.
        is_chat = self.opt.get("interactive_mode")
        is_early = is_chat and isinstance(ranker, DenseRanker) and not self.opt["wait_for_pool"]
        with ranker.searching_early() if is_early else nullcontext() as self._early_pool:
            try:
                yield
            finally:
                self._early_pool = None

    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        answers = super().answer(requests)
        if (pool := self._early_pool) is None:
            return answers
        # Printed, since a log line can be switched off.
        is_provisional = pool.searched < pool.size
        if is_provisional:
            print(
                f"Provisional: this reply is the best of the first {pool.searched:,} of "
                f"{pool.size:,} in the pool. The rest are being encoded, once.",
                flush=True,
            )
            answers = [fields | {"pool_searched": pool.searched} for fields in answers]
        elif self._was_provisional:
            print(f"The pool is ready: replies now come from all {pool.size:,}.", flush=True)
        self._was_provisional = is_provisional
        return answers
