"""Show the research notice and the helpline in `parlai interactive` and `interactive_web`."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from parlai_empathy.safety import GUARDS_NOTICE, HELPLINE_NOTICE, RESEARCH_NOTICE

_NOTICE = f"{RESEARCH_NOTICE} {GUARDS_NOTICE} {HELPLINE_NOTICE}"
# Outside the list of messages, which scrolls and which "Restart Conversation" empties. It is
# styled here because the page's style sheet comes from another site, and may not load.
_BANNER = (
    '<p role="note" style="position: sticky; top: 0; z-index: 1; margin: 0; padding: 0.6em 1em; '
    f'background: #fff6e5; color: #222">{html.escape(_NOTICE)}</p>'
)


@contextmanager
def notice_in_terminal(script: Any) -> Iterator[None]:
    """Print it just before the first prompt: a log line scrolls away, or is switched off."""
    stock = script.create_task

    def create_task(*arguments: Any, **keywords: Any) -> Any:
        world = stock(*arguments, **keywords)
        print(_NOTICE, flush=True)
        return world

    script.create_task = create_task
    try:
        yield
    finally:
        script.create_task = stock


@contextmanager
def notice_on_page(script: Any) -> Iterator[None]:
    """Put it at the top of ParlAI's chat page."""
    stock = script.WEB_HTML
    banner = _BANNER.replace("{", "{{").replace("}", "}}")  # The page is a format string.
    script.WEB_HTML = stock.replace("<body>", f"<body>{banner}", 1)
    try:
        yield
    finally:
        script.WEB_HTML = stock
