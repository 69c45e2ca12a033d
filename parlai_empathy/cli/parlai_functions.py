"""Reach the few functions that need ParlAI, which may not be installed."""

import importlib.util
import pkgutil
from collections.abc import Callable
from typing import Any

from parlai_empathy.errors import INSTALL_PARLAI, EmpathyError


def has_parlai() -> bool:
    return importlib.util.find_spec("parlai") is not None


def require_parlai(purpose: str) -> None:
    if not has_parlai():
        raise EmpathyError(f"{purpose} needs ParlAI, which is not installed: run {INSTALL_PARLAI}")


def parlai_function(name: str, purpose: str) -> Callable[..., Any]:
    """Give the function `module:name` of this package, or say that `purpose` needs ParlAI."""
    require_parlai(purpose)
    return pkgutil.resolve_name(f"parlai_empathy.{name}")
