"""The settings of a task, model or metric: declared once, for Python and both command lines."""

import argparse
import dataclasses
import difflib
import functools
import inspect
import os
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

from parlai_empathy.errors import EmpathyError

if TYPE_CHECKING:
    from parlai_empathy.corpora.files.location import DataLocation

_FLAG = "flag"
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "t", "y", "1"), True),
    **dict.fromkeys(("false", "no", "f", "n", "0"), False),
}
_KIND_NAMES = {int: "a whole number", float: "a number"}


def setting(default: Any, help: str, *flags: str, **arguments: Any) -> Any:
    """Declare a field of `Settings` that is also a flag: `beam_size` gives `--beam-size`.

    `flags` replace that name, and `arguments` go to argparse. The type is the default's,
    unless `type` gives one.
    """
    if "action" not in arguments and "type" not in arguments:
        kind = str if default is None else type(default)
        arguments["type"] = "bool" if kind is bool else kind
    arguments["help"] = help
    return dataclasses.field(default=default, metadata={_FLAG: (flags, arguments)})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)


class Settings(_Frozen):
    """Every subclass is a frozen dataclass. A field made by `setting` is checked, and is a flag."""

    #: The names that the user set, as opposed to those left at their defaults.
    given: frozenset[str] = dataclasses.field(default=frozenset(), compare=False, repr=False)

    def __post_init__(self) -> None:
        # Keywords, and a task's `name:key=value`, have been through no parser.
        for name, (_, arguments) in self._flags().items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _checked(name, value, arguments))

    @classmethod
    def _flags(cls) -> dict[str, Any]:
        fields = dataclasses.fields(cls)
        return {field.name: field.metadata[_FLAG] for field in fields if _FLAG in field.metadata}

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.name != "given"]

    @classmethod
    def of(cls, options: Mapping[str, Any], given: Collection[str] | None = None) -> Self:
        """Take these settings from among other options. Unless told, all count as `given`."""
        values = {name: options[name] for name in cls.names() if options.get(name) is not None}
        return cls(**values, given=frozenset(values if given is None else given))

    @classmethod
    def add_flags(cls, group: Any, only: Collection[str] | None = None) -> None:
        """Declare the flags, or `only` some, on a parser or group that knows the type "bool"."""
        for name, (flags, arguments) in cls._flags().items():
            if only is not None and name not in only:
                continue
            flags = flags or [flag_of(name)]
            group.add_argument(*flags, dest=name, default=getattr(cls, name), **arguments)

    def flag_values(self) -> dict[str, Any]:
        """The settings that a user can choose, by name."""
        return {name: getattr(self, name) for name in self._flags()}

    def beyond(self, base: type["Settings"]) -> dict[str, Any]:
        """The settings that `base` lacks, flags or not, as a signature can hold them."""
        values = {name: getattr(self, name) for name in self.names() if name not in base.names()}
        return {
            name: value if isinstance(value, str | int | float | None) else repr(value)
            for name, value in values.items()
        }


class DataSettings(Settings):
    """Of whatever reads a corpus."""

    empathy_data: str | None = setting(
        None,
        "A folder with one subfolder for each corpus, only ever read. Defaults to EMPATHY_DATA; "
        "without either, corpora are downloaded to --datapath.",
        metavar="DIR",
    )
    datapath: str | None = None

    @property
    def location(self) -> "DataLocation":
        from parlai_empathy.corpora.files.location import DataLocation

        return DataLocation.of(self.empathy_data, self.datapath)


class Configured:
    """What a task, a model and a metric have in common: a name and settings."""

    #: Unless the class or a parent gives one, it is the class's own in lower case.
    name: ClassVar[str]
    _is_named: ClassVar[bool] = False
    Settings: ClassVar[Any] = Settings

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls._is_named = True
        elif not cls._is_named:
            cls.name = cls.__name__.lower()

    def __init__(self, settings: Any = None, **keywords: Any) -> None:
        """Take a `Settings`, or its fields as keywords."""
        refuse_unknown(keywords, self.Settings.names(), self.name)
        if settings is not None or keywords:
            self.settings = self.Settings.of(keywords) if settings is None else settings

    @functools.cached_property
    def settings(self) -> Any:
        """The defaults, unless others were given."""
        return self.Settings()

    @classmethod
    def with_settings(cls, settings: Any) -> Self:
        """Make an instance as a command does. A subclass's `__init__` may take no arguments."""
        if {"settings", "args"} & inspect.signature(cls).parameters.keys():
            return cls(settings)
        try:
            inspect.signature(cls).bind()
        except TypeError as error:
            raise EmpathyError(
                f"{cls.__name__}: its __init__ takes arguments; declare them in its Settings, "
                "or in Python give an object of it"
            ) from error
        made = cls.__new__(cls)
        made.settings = settings
        cls.__init__(made)
        return made


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def refuse_unknown(names: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in names:
        if name not in known:
            raise EmpathyError(f"{owner} has no option {name}{suggestion(name, known)}")


def suggestion(typed: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    """The end of a message about a misspelt name; empty if no known one is near it."""
    nearest = difflib.get_close_matches(typed, list(known), 1, cutoff)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _checked(name: str, value: Any, arguments: Mapping[str, Any]) -> Any:
    kind = arguments.get("type", "bool")
    if kind == "bool":
        if str(value).lower() not in _TRUTHS:
            raise EmpathyError(f"{name}={value} is neither true nor false")
        return _TRUTHS[str(value).lower()]
    if kind is str and not isinstance(value, str | int | float | os.PathLike):
        raise EmpathyError(f"{name}: expected text or a path, not a {type(value).__name__}")
    try:
        value = kind(str(value))
    except argparse.ArgumentTypeError as error:
        cause = str(error).removeprefix(repr(str(value))).strip()
        raise EmpathyError(f"{name}={value} {cause}") from error
    except ValueError as error:
        raise EmpathyError(f"{name}={value} is not {_KIND_NAMES.get(kind, 'valid')}") from error
    if (choices := arguments.get("choices")) and value not in choices:
        raise EmpathyError(f"{name}={value}; choose from {', '.join(map(str, choices))}")
    return value
