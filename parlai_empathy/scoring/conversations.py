"""The behaviours of whole conversations that a caller has in memory."""

import itertools
import logging
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from parlai_empathy.core.samples import ASSISTANT, USER, Turn
from parlai_empathy.core.settings import refuse_unknown
from parlai_empathy.corpora.user_data.chats import logged_turns
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.metrics.profile import ProfileSettings
from parlai_empathy.metrics.profiled import BEHAVIOURS, Reply, over_conversation

_EXPECTED = 'a list of conversations, each a list of {"role", "content"} messages'
_log = logging.getLogger(__name__)


def profile_conversations(
    conversations: Any, settings: Mapping[str, Any], reword: Callable[[str], str]
) -> list[dict[str, float]]:
    """Score the assistant's behaviours in each conversation.

    `reword` puts a warning into the caller's terms.
    """
    refuse_unknown(settings, ProfileSettings.names(), "profile")
    if not _is_listed(conversations):
        raise EmpathyError(f"profile takes {_EXPECTED}, not a {type(conversations).__name__}")
    replies = [_replies(messages, number) for number, messages in enumerate(conversations)]
    if not replies:
        return []
    profiler = ProfileSettings.of(settings).profiler
    scored = profiler.scores("behaviours", list(itertools.chain.from_iterable(replies)))
    for note in profiler.part("behaviours").notes:
        _log.warning(reword(note))
    if foreign := scored.count({}):
        _log.warning(
            f"Left out, as not in English: {foreign:,} of "
            f"{counted(len(scored), 'reply', 'replies')}."
        )
    rest = iter(scored)
    return [
        _added_up([*filter(None, itertools.islice(rest, len(of_conversation)))])
        for of_conversation in replies
    ]


def _added_up(scored: list[dict[str, float]]) -> dict[str, float]:
    return {
        key: over_conversation([scores[key] for scores in scored]) if scored else math.nan
        for key in BEHAVIOURS
    }


def _is_listed(given: Any) -> bool:
    is_table = hasattr(given, "columns")
    return isinstance(given, Iterable) and not isinstance(given, str | Mapping) and not is_table


def _replies(messages: Any, number: int) -> list[Reply]:
    """Messages in a row from the assistant are one reply, however they were sent."""
    place = f"conversations[{number}]"
    if isinstance(messages, Mapping):
        messages = messages.get("messages")
    if not _is_listed(messages):
        raise EmpathyError(f"{place} is no list of messages; profile takes {_EXPECTED}")
    try:
        turns = [Turn(ASSISTANT if is_own else USER, t) for is_own, t, _ in logged_turns(messages)]
    except ValueError as error:
        raise EmpathyError(f"{place}: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise EmpathyError(f'{place}: each message needs a "role" and a "content"') from error
    if odd := [turn.text for turn in turns if not isinstance(turn.text, str)]:
        raise EmpathyError(f"{place}: a message's content is not text: {odd[0]!r:.40}")
    replies: list[Reply] = []
    before: list[Turn] = []
    for role, grouped in itertools.groupby(turns, lambda turn: turn.role):
        run = list(grouped)
        if role == ASSISTANT:
            replies.append(Reply.of(before, "\n".join(turn.text for turn in run)))
        before += run
    if not replies:
        raise EmpathyError(f"{place} has no message of the assistant's")
    return replies
