"""Keep the names of earlier releases importable. Nothing else in the package uses them.

- A module in `moved.MOVED` is the very module that stands at its new path.
- `replaced/` mirrors the released layout. A file there holds what was taken out of the module
  of that name, as wrappers around whatever replaced it. If the module is gone, the file is it.
- `hooked_agents` gives the agents back the members that went to their models.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from parlai_empathy._compat.moved import MOVED

_PREFIX = "parlai_empathy."
_REPLACED_FOLDER = Path(__file__).with_name("replaced")
#: By released name, the module that has its wrappers.
_WRAPPERS = {
    name: f"_compat.replaced.{name}"
    for path in _REPLACED_FOLDER.rglob("[!_]*.py")
    for name in [".".join(path.relative_to(_REPLACED_FOLDER).with_suffix("").parts)]
}
#: Their wrappers add to classes that stay, and so cannot wait to be asked for.
_EXTENDED = ("agents.pooled", "agents.trainable", "agents.listener", "agents.classifier")
_TARGETS = _WRAPPERS | MOVED
_PACKAGES = {name[:end] for name in _TARGETS for end, mark in enumerate(name) if mark == "."}


def _lend_wrappers(module: ModuleType, released_name: str) -> None:
    """Let the module give the names that it has lost. Their wrappers load on first use."""

    def wrapper_named(name: str) -> Any:
        if not name.startswith("_"):
            wrappers = importlib.import_module(_PREFIX + _WRAPPERS[released_name])
            if hasattr(wrappers, name):
                return getattr(wrappers, name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = wrapper_named


class _LendingLoader(SourceFileLoader):
    """Loads a module that is still at its released path, but has lost some names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        name = self.name.removeprefix(_PREFIX)
        _lend_wrappers(module, name)
        if name in _EXTENDED:
            importlib.import_module(_PREFIX + _WRAPPERS[name])


class _ReleasedNames:
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        name = fullname.removeprefix(_PREFIX)
        if name == fullname or (name not in _TARGETS and name not in _PACKAGES):
            return None
        spec = PathFinder.find_spec(fullname, path)
        # A folder with no source left in it, only compiled files, has a spec but no origin.
        if spec is None or spec.origin is None:
            loader: Any = self
            return ModuleSpec(fullname, loader, is_package=name in _PACKAGES)
        if name in _WRAPPERS:
            spec.loader = _LendingLoader(fullname, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix(_PREFIX)
        if name in _TARGETS:
            # `import` hands out whatever stands here afterwards.
            current = sys.modules[module.__name__] = importlib.import_module(
                _PREFIX + _TARGETS[name]
            )
            if name in MOVED and name in _WRAPPERS:
                _lend_wrappers(current, name)


def install() -> None:
    sys.meta_path.insert(0, _ReleasedNames())
