"""The answers of a model that is not served, kept until its run ends so that a kill loses none."""

import json
import logging
import shutil
from typing import Any

from parlai_empathy.core.samples import Answer, Prompt, Tally
from parlai_empathy.files import cache_folder, fingerprint, write_json

JOURNAL_FORMAT = 1

_log = logging.getLogger(__name__)


class Journal:
    def __init__(self, owner: Any, may_read: bool) -> None:
        """`owner` is all that names the run and the model. It cannot show that code has changed."""
        self._folder = cache_folder("conversations", fingerprint([JOURNAL_FORMAT, owner]))
        self._may_read = may_read
        if not may_read and any(self._folder.glob("*.json")):
            _log.warning(
                "A stopped run left answers, which are asked for again: the code behind them may "
                "have changed. Next time, --resume uses them."
            )
            self.discard()

    @staticmethod
    def _name(conversation: str, prompt: Prompt) -> str:
        return f"{fingerprint([conversation, prompt.messages])}.json"

    def get(self, conversation: str, prompt: Prompt) -> Answer | None:
        if not self._may_read:
            return None
        try:
            kept = json.loads((self._folder / self._name(conversation, prompt)).read_bytes())
            means = {key: Tally(*parts) for key, parts in kept["means"].items()}
            return Answer(kept["text"], tallies=means) if isinstance(kept["text"], str) else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None  # A damaged entry is asked for again.

    def put(self, conversation: str, prompt: Prompt, answer: Answer) -> None:
        """Its shares, such as `llm_cut_off`, are kept. Its cost is that of the run that paid."""
        if answer.text is None or answer.is_skipped:
            return
        means = {k: [t.total, t.count] for k, t in answer.tallies.items() if t.kind == "mean"}
        path = self._folder / self._name(conversation, prompt)
        write_json(path, {"text": answer.text, "means": means})

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
