"""The Python interface: modules, functions, classes, arguments, defaults, fields and constants."""

import ast
import dataclasses
import importlib
import inspect
import json
import re
from collections.abc import Mapping, Set
from enum import Enum, EnumType
from pathlib import Path, PurePath

from public_names import parameters

import parlai_empathy

_PACKAGE = Path(parlai_empathy.__file__).parent
_SPECIAL_METHODS = {"__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__"}
#: Stands for a value that is no plain data: only its name is pinned.
_OPAQUE = "<object>"


def plain(value):
    """The value as JSON, as far as it is data."""
    if isinstance(value, Enum):
        return plain(value.value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, PurePath):
        return value.as_posix().replace(_PACKAGE.as_posix(), "<package>")
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, Mapping):
        return {str(key): plain(member) for key, member in value.items()}
    if isinstance(value, Set):
        return sorted(map(plain, value), key=str)
    if isinstance(value, list | tuple):
        return [plain(member) for member in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in dataclasses.fields(value))
        return {name: plain(getattr(value, name)) for name in names if _is_public(name)}
    return _OPAQUE


def default(value):
    """A default that gains a member changes what a call does, so a list is pinned as text."""
    return json.dumps(plain(value)) if isinstance(value, list | tuple | Set) else plain(value)


def _is_public(name):
    return not name.startswith("_") or name in _SPECIAL_METHODS


def _call(function):
    """The parameters under `()`, and each default under `name=`."""
    if (listed := parameters(function)) is None:
        return {}
    arguments = inspect.signature(function).parameters.values()
    defaults = {f"{a.name}=": default(a.default) for a in arguments if a.default is not a.empty}
    return {"()": listed, **defaults}


def _member(value):
    return _call(value) if inspect.isroutine(value) else plain(value)


def described_class(kind, members):
    # An enumeration's parameters are Python's own, and differ between its versions.
    described = {} if isinstance(kind, EnumType) else _call(kind)
    described["<bases>"] = sorted(b.__name__ for b in kind.__mro__[1:-1] if _is_public(b.__name__))
    described |= {name: _member(getattr(kind, name)) for name in members if hasattr(kind, name)}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if field.default_factory is not dataclasses.MISSING:
            described[f"{field.name}="] = default(field.default_factory())
        if _is_public(field.name):
            described[field.name] = _OPAQUE
    return described


def _defined_members(kind):
    """Those inherited from a public class are pinned with that class."""
    for base in kind.__mro__:
        is_pinned_here = base is kind or not _is_public(base.__name__)
        if is_pinned_here and base.__module__.startswith(_PACKAGE.name):
            yield from filter(_is_public, vars(base))


def _defined_names(path):
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                names = [part.id for part in ast.walk(target) if isinstance(part, ast.Name)]
                yield from ast.literal_eval(node.value) if names == ["__all__"] else names


def _module(module, names):
    """`names` gives, for each class, the members to look up."""
    described = {}
    for name, members in names.items():
        if hasattr(module, name):
            value = getattr(module, name)
            described[name] = (
                described_class(value, members) if inspect.isclass(value) else _member(value)
            )
    return described


def defined():
    """What each module defines today: the names for a new release to pin."""
    modules = {}
    for path in sorted(_PACKAGE.rglob("*.py")):
        parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
        if "parlai_fb" in parts:
            parts = parts[parts.index("parlai_fb") :]
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        values = {name: getattr(module, name) for name in _defined_names(path) if _is_public(name)}
        modules[module.__name__] = {
            name: list(_defined_members(value)) if inspect.isclass(value) else []
            for name, value in values.items()
        }
    return modules


def observe(pinned):
    """Look the names up as a user's code would, so that they may be imported or inherited."""
    return {name: _module(importlib.import_module(name), names) for name, names in pinned.items()}
