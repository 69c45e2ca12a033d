"""The members of `PooledAgent` that are now `PooledModel`'s."""

import functools
from collections.abc import Sequence
from typing import Any

from parlai_empathy._compat.hooked_agents import HookedAgent, Hooks, add_base, forwarded
from parlai_empathy.agents.pooled import PooledAgent


class _Hooks(Hooks):
    saved_pool = forwarded("agent", "saved_pool")
    pool = forwarded("agent", "pool")
    pool_texts = forwarded("agent", "pool_texts")
    ranker = forwarded("agent", "ranker")


class _Members(HookedAgent):
    hooks = _Hooks
    saved_pool = None

    @functools.cached_property
    def pool(self) -> Any:
        return self._unhooked.pool

    def pool_texts(self) -> Sequence[str]:
        texts: Sequence[str] = self.pool.texts
        return texts

    def ranker(self) -> Any:
        return self._unhooked.ranker()


add_base(PooledAgent, _Members)
