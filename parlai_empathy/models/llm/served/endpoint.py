"""One attempt at a chat completion, with each way that it can fail told apart."""

import json
import os
from typing import Any
from urllib.parse import parse_qs, urlsplit

from parlai_empathy.errors import EmpathyError, import_extra
from parlai_empathy.models.llm.served.cache import Answer
from parlai_empathy.models.llm.served.rejections import (
    KEY_VARIABLE,
    CallFailed,
    Rejection,
    TooLong,
    retry_after,
)

__all__ = ["KEY_VARIABLE", "CallFailed", "Endpoint", "TooLong", "checked_url", "retry_after"]

#: Starts of a `finish_reason`. Gemini adds why: "content_filter: PROHIBITED_CONTENT".
_FILTERED = ("content_filter", "refusal", "safety", "prohibited_content", "sensitive")
_CUT_OFF = ("length", "model_length", "max_tokens")


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    # No message repeats the address: it may hold a secret.
    if not is_address:
        raise EmpathyError("--llm-url: expected an address such as http://127.0.0.1:8080/v1")
    if "api-version" in parse_qs(parts.query):
        raise EmpathyError(
            "--llm-url: give Azure's address with no api-version, as "
            "https://RESOURCE.openai.azure.com/openai/v1, and the deployment's name as --llm"
        )
    if "@" in parts.netloc or parts.query:
        raise EmpathyError(
            f"--llm-url is saved with the run, so it may hold no password or query; "
            f"put the key in {KEY_VARIABLE}"
        )
    return url.strip().rstrip("/").removesuffix("/chat/completions")


class Endpoint:
    def __init__(self, url: str, timeout_seconds: float, key_variable: str | None = None) -> None:
        self._openai = import_extra("openai", "llm")
        key_variable = key_variable or KEY_VARIABLE
        self._key = os.environ.get(key_variable, "").strip()
        # The HTTP library's own complaint would quote the key.
        if not (self._key.isascii() and self._key.isprintable()):
            raise EmpathyError(f"{key_variable} holds a character that no key has")
        # The client's retries are off: ours also cover empty answers, and count towards the cap.
        self._client = self._openai.OpenAI(
            base_url=url, api_key=self._key or "none", timeout=timeout_seconds, max_retries=0
        )

    def call(self, request: dict[str, Any]) -> Answer:
        try:
            body = self._client.post("/chat/completions", body=request, cast_to=str)
        except self._openai.APIStatusError as error:
            response = error.response
            return self._rejected(Rejection(response.status_code, response.text, response.headers))
        except self._openai.APITimeoutError as error:
            raise CallFailed(
                "timed out; --llm-timeout allows longer", hits_all=_never_connected(error)
            ) from None
        except self._openai.APIError as error:
            raise CallFailed(
                "no connection, or it broke off", hits_all=_never_connected(error)
            ) from None
        try:
            return self._read(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise CallFailed("the answer is cut off, or is no chat completion") from None

    def _read(self, content: Any) -> Answer:
        # OpenRouter sends its status before the model begins, so later errors come in the body.
        choice = (content.get("choices") or [{}])[0]
        if error := content.get("error") or choice.get("error"):
            return self._rejected(Rejection.inside_answer(error))
        if not choice:
            raise CallFailed("the answer has no choices")
        return _answer(content, choice)

    def _rejected(self, rejection: Rejection) -> Answer:
        if rejection.is_moderation:
            return Answer("", False, True, "", 0, 0)
        raise rejection.failure(self._key) from None


def _never_connected(error: Exception) -> bool:
    # By name, as versions of the client are built on different HTTP libraries.
    return type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")


def _answer(content: dict[str, Any], choice: dict[str, Any]) -> Answer:
    message, tokens = choice.get("message") or {}, content.get("usage") or {}
    text, finish = message.get("content"), str(choice.get("finish_reason")).lower()
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    refused = finish.startswith(_FILTERED) or bool(message.get("refusal"))
    cut_off = finish in _CUT_OFF
    if finish == "error" or not (isinstance(text, str) or refused or cut_off):
        raise CallFailed("the answer has no content")
    return Answer(
        text=text if isinstance(text, str) else "",
        cut_off=cut_off,
        refused=refused,
        served_as=str(content.get("model") or ""),
        prompt_tokens=int(tokens.get("prompt_tokens") or 0),
        answer_tokens=int(tokens.get("completion_tokens") or 0),
    )
