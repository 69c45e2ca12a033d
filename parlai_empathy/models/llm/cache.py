"""A server's answers on disk, one file each, written whole as each arrives."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.files import cache_folder, write_json

CACHE_FORMAT = 1


@dataclass(frozen=True)
class Answer:
    text: str
    cut_off: bool
    refused: bool
    #: The model that the server says it used.
    served_as: str
    prompt_tokens: int
    answer_tokens: int


class AnswerCache:
    """Keyed on the address and the whole request. The API key is in neither."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.folder = cache_folder("llm")

    def check_writable(self) -> None:
        """To be called before paying for an answer that could not be kept."""
        write_json(self.folder / "format.json", {"format": CACHE_FORMAT})

    def get(self, request: dict[str, Any]) -> Answer | None:
        try:
            answer = Answer(**json.loads(self._path(request).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None  # A damaged entry is asked for again.
        return answer if isinstance(answer.text, str) else None

    def put(self, request: dict[str, Any], answer: Answer) -> None:
        write_json(self._path(request), asdict(answer))

    def _path(self, request: dict[str, Any]) -> Path:
        content = json.dumps([CACHE_FORMAT, self._url, request], sort_keys=True)
        key = hashlib.sha256(content.encode()).hexdigest()
        return self.folder / key[:2] / f"{key}.json"
