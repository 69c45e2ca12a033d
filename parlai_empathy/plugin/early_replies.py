"""Let `parlai interactive`, and nothing else, reply before a retriever's pool is encoded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def early_replies(script: Any) -> Iterator[None]:
    """Start when the script makes its world, which is before the person has typed anything."""
    stock = script.create_task
    with ExitStack() as started:

        def create_task(opt: Any, agents: Any, *arguments: Any, **keywords: Any) -> Any:
            for agent in agents:
                if hasattr(agent, "replying_early"):
                    started.enter_context(agent.replying_early())
            return stock(opt, agents, *arguments, **keywords)

        script.create_task = create_task
        try:
            yield
        finally:
            script.create_task = stock
