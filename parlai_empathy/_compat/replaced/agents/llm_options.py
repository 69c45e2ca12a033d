"""The LLM flags as functions over `opt`. They are now `LLMOptions`."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.models.llm.base import LLMSettings
from parlai_empathy.models.llm.settings import LLMOptions, whole_number
from parlai_empathy.models.llm.templates import Templates

__all__ = ["add_llm_flags", "llm_settings", "llm_templates", "whole_number"]


def add_llm_flags(group: Any) -> None:
    LLMOptions.add_flags(group)


def llm_settings(opt: Mapping[str, Any]) -> LLMSettings:
    return LLMOptions.of(opt).for_back_end()


def llm_templates(opt: Mapping[str, Any]) -> Templates:
    return LLMOptions.of(opt).templates()
