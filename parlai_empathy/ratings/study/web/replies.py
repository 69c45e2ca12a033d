"""Ask live chat's agents, so that each rater waits for their own reply only."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import nullcontext

from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.ratings.study import chat
from parlai_empathy.ratings.study.store import Refused
from parlai_empathy.safety import crisis_reply

_NO_REPLY = "The chatbot did not reply. Please send your message again, or put it in other words."

_log = logging.getLogger(__name__)


class Agents:
    def __init__(self, responders: Mapping[str, chat.Responder], timeout_seconds: float) -> None:
        self._responders, self._timeout = responders, timeout_seconds
        self._queues: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def reply_in_time(self, system: str, history: Sequence[str]) -> tuple[str, bool]:
        """As `reply`, but one that is empty or comes too late is a failure."""
        try:
            text, is_crisis = await asyncio.wait_for(self.reply(system, history), self._timeout)
        except TimeoutError:
            _log.error(
                "The agent %s gave no reply in %g s (--reply-timeout)", system, self._timeout
            )
            raise Refused(503, _NO_REPLY) from None
        if not text:
            _log.error("The agent %s gave an empty reply", system)
            raise Refused(503, _NO_REPLY)
        return text, is_crisis

    async def reply(self, system: str, history: Sequence[str]) -> tuple[str, bool]:
        """Give the reply, and whether it is the crisis notice, which waits for no agent."""
        if notice := crisis_reply(history[-1]):
            return notice, True
        try:
            respond = self._responders[system]
            # Queued here and not in a thread, a message that times out is never worked on.
            is_queued = isinstance(respond, chat.OneAtATime)
            async with self._queues[system] if is_queued else nullcontext():
                return await _answer_in_thread(respond, list(history))
        except EmpathyError as error:
            _log.error("The agent %s failed to reply: %s", system, printable(str(error)))
            raise Refused(503, _NO_REPLY) from error
        except Exception as error:
            _log.exception("The agent %s failed to reply", system)
            raise Refused(503, _NO_REPLY) from error


async def _answer_in_thread(respond: chat.Responder, history: list[str]) -> tuple[str, bool]:
    """Not in a pool: calls that hang would fill it, and keep the server from stopping."""
    future: Future[tuple[str, bool]] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(chat.answer(respond, history))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)
