"""The recipe that travels with every figure. docs/runs.md lists its fields."""

import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any

from parlai_empathy import __version__

SIGNATURE_FORMAT = 1

_PACKAGES = (
    *("parlai", "torch", "transformers", "onnxruntime"),
    *("sacrebleu", "rouge-score", "scikit-learn"),
)


def make_signature(fields: Mapping[str, Any], model: Mapping[str, Any]) -> dict[str, Any]:
    """Make the signature that travels with a run's figures.

    `fields` say what was measured and how; `model` says who answered.
    """
    return {"format": SIGNATURE_FORMAT, **fields, "model": dict(model), "versions": _versions()}


def signature_line(signature: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in _flatten(signature, ""))


def is_as_published(signature: Mapping[str, Any]) -> bool:
    """Whether a run is on what papers report: the English test set, unaltered."""
    is_english = signature.get("language") in (None, "en")
    return signature.get("split") == "test" and not signature.get("mutators") and is_english


def _flatten(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def _versions() -> dict[str, str]:
    versions = {"parlai_empathy": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return versions
