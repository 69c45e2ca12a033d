"""Read the action file: what each name is in the house, and each action as VirtualHome lines."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from parlai_empathy.core.settings import suggestion
from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.tasks.robot.house import simulator

BUNDLED = Path(__file__).with_name("actions.toml")
FORMAT = 1
#: The state that each of these verbs brings about.
STATE_AFTER = {"SWITCHON": "ON", "SWITCHOFF": "OFF", "OPEN": "OPEN", "CLOSE": "CLOSED"}

_OBJECT = re.compile(r"\s*<(\w+)>(?:\s*\(([1-9]\d{0,5})\))?")
_LINE = re.compile(rf"(\?)?\s*(?:<char\d>\s*)?\[(\w+)\]((?:{_OBJECT.pattern})*)")
_OBJECT_KEYS = {
    "class": str,
    "room": str,
    "prefer_on": str,
    "spares": bool,
    "cleared": bool,
    "add_properties": list,
    "add_states": list,
}
_KIND_NAMES = {str: "text", bool: "true or false", list: "a list", dict: "a table", int: "a number"}


@dataclass(frozen=True)
class Line:
    #: As it was written.
    verb: str
    #: Each name, and which of the things of that name is meant, from 1.
    objects: tuple[tuple[str, int], ...]
    is_if_needed: bool = False


@dataclass(frozen=True)
class Action:
    lines: tuple[Line, ...]
    #: By name, conditions for which VirtualHome has no state, such as "cooked".
    makes: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Meaning:
    """Which things of the house a name stands for, and what we change about them."""

    class_name: str
    room: str | None = None
    prefer_on: str | None = None
    spares: bool = False
    cleared: bool = False
    add_properties: tuple[str, ...] = ()
    add_states: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rules:
    objects: Mapping[str, Meaning]
    #: The simulator's verb for each of Unity's, in capitals; "" where the line is passed over.
    unity_verbs: Mapping[str, str]
    actions: Mapping[str, Action]

    @property
    def hash(self) -> str:
        """Of the content, so comments and the order of entries do not count."""
        return fingerprint(
            {part: sorted(entries.items()) for part, entries in asdict(self).items()}
        )

    def meaning(self, name: str) -> Meaning:
        return self.objects.get(name, Meaning(name))

    def verb(self, line: Line) -> str:
        """Give the verb that the simulator runs for the line; "" if it runs none."""
        return self.unity_verbs.get(line.verb.upper(), line.verb.upper())

    def check(self, line: Line, place: str) -> None:
        """Refuse a line that the simulator could run in no house."""
        if not (verb := self.verb(line)):
            return
        if verb not in (known := simulator.verbs()):
            hint = suggestion(verb, known)
            raise EmpathyError(f"{place}: the simulator does not run the verb {verb}{hint}")
        if len(line.objects) != known[verb]:
            raise EmpathyError(f"{place}: the number of objects for {verb} is {known[verb]}")
        if line.is_if_needed and verb not in STATE_AFTER:
            raise EmpathyError(f"{place}: ? goes only before {', '.join(STATE_AFTER)}")


def parse_line(text: Any, place: str) -> Line:
    if not isinstance(text, str) or not (match := _LINE.fullmatch(text.strip())):
        raise EmpathyError(f"{place}: {text!r:.60} is not a line such as [Walk] <mug>")
    objects = [(name.lower(), int(number or 1)) for name, number in _OBJECT.findall(match[3])]
    return Line(match[2], tuple(objects), bool(match[1]))


def read_rules(extra: Path | None = None) -> Rules:
    """Read the bundled file. The entries of `extra` add to it, or replace those of their name."""
    rules = Rules({}, {}, {})
    for path in filter(None, (BUNDLED, extra)):
        rules = _extended(rules, path)
    return rules


def _extended(rules: Rules, path: Path) -> Rules:
    try:
        content = tomllib.loads("\n".join(line for _, line in read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise EmpathyError(f"{path}: not valid TOML: {error}") from error
    if content.get("format") != FORMAT:
        raise EmpathyError(f"{path}: needs the line format = {FORMAT}")
    tables = {"format": int, "objects": dict, "unity_verbs": dict, "actions": dict}
    _check_table(content, tables, str(path))
    objects, verbs, actions = dict(rules.objects), dict(rules.unity_verbs), dict(rules.actions)
    for name, entry in content.get("objects", {}).items():
        objects[name.lower()] = _meaning(name.lower(), entry, f"{path}, object {name}")
    for name, verb in content.get("unity_verbs", {}).items():
        if not isinstance(verb, str) or verb.upper() not in ("", *simulator.verbs()):
            raise EmpathyError(f'{path}, verb {name}: expected a verb of the simulator, or ""')
        verbs[name.upper()] = verb.upper()
    for name, entry in content.get("actions", {}).items():
        actions[name] = _action(entry, f"{path}, action {name}")
    extended = Rules(objects, verbs, actions)
    for name, action in actions.items():
        for number, line in enumerate(action.lines, 1):
            extended.check(line, f"{path}, action {name}, line {number}")
    return extended


def _check_table(table: Any, kinds: Mapping[str, type], place: str) -> None:
    if not isinstance(table, dict):
        raise EmpathyError(f"{place}: expected a table, with any of {', '.join(kinds)}")
    for key, value in table.items():
        if key not in kinds:
            raise EmpathyError(f"{place}: {key} is unknown; choose from {', '.join(kinds)}")
        if not isinstance(value, kinds[key]):
            raise EmpathyError(f"{place}: {key} must be {_KIND_NAMES[kinds[key]]}")


def _meaning(name: str, entry: Any, place: str) -> Meaning:
    _check_table(entry, _OBJECT_KEYS, place)
    fields = {key: value for key, value in entry.items() if key != "class"}
    for key, kind in (("add_properties", "Property"), ("add_states", "State")):
        fields[key] = tuple(sorted(str(added).upper() for added in entry.get(key, ())))
        if unknown := [added for added in fields[key] if added not in simulator.vocabulary(kind)]:
            raise EmpathyError(f"{place}: the simulator has no {kind.lower()} {unknown[0]}")
    return Meaning(entry.get("class", name), **fields)


def _action(entry: Any, place: str) -> Action:
    _check_table(entry, {"lines": list, "makes": dict}, place)
    if not entry.get("lines"):
        raise EmpathyError(f"{place}: has no lines")
    lines = [parse_line(text, f"{place}, line {n}") for n, text in enumerate(entry["lines"], 1)]
    named = {name for line in lines for name, _ in line.objects}
    makes = {name.lower(): words for name, words in sorted(entry.get("makes", {}).items())}
    for name, words in makes.items():
        if name not in named:
            raise EmpathyError(f"{place}: makes names {name}, which is in none of its lines")
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise EmpathyError(f'{place}: makes.{name} must be a list, such as ["cooked"]')
    return Action(tuple(lines), makes)
