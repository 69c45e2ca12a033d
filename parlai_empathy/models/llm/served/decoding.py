"""The fields of a request that say how a server is to write its answer."""

from collections.abc import Collection, Mapping
from typing import Any

from parlai_empathy.models.llm.base import LLMSettings, Sampling

#: Two names for the limit on an answer's tokens. A server that gets both obeys the first.
LIMIT_FIELDS = ("max_completion_tokens", "max_tokens")
#: The fields of ours that OpenAI's reasoning models refuse, and what happens then.
WITHOUT_FIELD = {
    "max_tokens": "the limit is sent as max_completion_tokens",
    "temperature": "none is sent, and answers may be sampled",
}


def decoding_fields(settings: LLMSettings, unsupported: Collection[str]) -> dict[str, Any]:
    """Our fields, less those that the server has refused, under those of --llm-options."""
    fields: dict[str, Any] = {}
    if "temperature" not in unsupported:
        fields["temperature"] = 0
    if "max_completion_tokens" not in settings.request_fields:
        fields["max_tokens"] = settings.answer_tokens
    fields |= settings.request_fields
    if "max_tokens" in unsupported and "max_tokens" in fields:
        fields.setdefault("max_completion_tokens", fields.pop("max_tokens"))
    return {name: value for name, value in fields.items() if value is not None}


def sampled(
    fields: dict[str, Any], settings: LLMSettings, sampling: Sampling | None
) -> dict[str, Any]:
    """The fields for one prompt. Its seed also keeps its answer apart from others in the cache."""
    if sampling is None:
        return fields
    is_ours = "temperature" in fields and "temperature" not in settings.request_fields
    temperature = {"temperature": sampling.temperature} if is_ours else {}
    return {**fields, **temperature, "seed": sampling.seed}


def answer_limit(request: Mapping[str, Any]) -> int | None:
    """None where the request leaves the limit to the server."""
    limits = (request.get(name) for name in LIMIT_FIELDS)
    return next((int(x) for x in limits if isinstance(x, int | float) and 1 <= x < 2**63), None)


def without_limit(request: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in request.items() if name not in LIMIT_FIELDS}


def limit_setting(settings: LLMSettings) -> str:
    """What the user must change to change the limit."""
    for name in LIMIT_FIELDS:
        if name in settings.request_fields:
            return f"{name} in --llm-options"
    return "--label-truncate"
