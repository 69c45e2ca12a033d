"""Keep a fitted model in the cache. A model is a dataclass of arrays, or of such dataclasses."""

import dataclasses
import typing
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from parlai_empathy import progress
from parlai_empathy.cache import cached_value
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path, cache_folder, fingerprint

_FORMAT = 1

_Model = TypeVar("_Model")


def fitted(
    kind: type[_Model], name: str, key: Any, fit: Callable[[], tuple[_Model, str]]
) -> tuple[_Model, str]:
    """Load a model and the hash of its data, or fit it. `key` covers all that decides them."""

    def make() -> tuple[_Model, str]:
        with progress.step(f"Fitting the profile's {name}, on first use only"):
            return fit()

    def read(path: Path) -> tuple[_Model, str]:
        try:
            # The zip format's checksums show any damage.
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
                return _rebuilt(kind, arrays, "model."), str(arrays["data"])
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError, TypeError) as error:
            raise EmpathyError(f"{path}: damaged") from error

    path = cache_folder("profile", f"{name}-{fingerprint([_FORMAT, key])}.npz")
    return cached_value(path, read, make, _write, f"the profile's {name}")


def _write(path: Path, content: tuple[Any, str]) -> None:
    model, data = content
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, data=data, **dict(_arrays(model, "model.")))


def _arrays(model: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for field in dataclasses.fields(model):
        value = getattr(model, field.name)
        if dataclasses.is_dataclass(value):
            yield from _arrays(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


def _rebuilt(kind: Any, arrays: Mapping[str, Any], prefix: str) -> Any:
    values = {
        name: _rebuilt(part, arrays, f"{prefix}{name}.")
        if dataclasses.is_dataclass(part)
        else arrays[prefix + name]
        for name, part in typing.get_type_hints(kind).items()
    }
    return kind(**values)
