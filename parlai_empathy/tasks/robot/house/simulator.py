"""VirtualHome's graph simulator (Puig et al. 2018), behind the few calls that we need."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from parlai_empathy.errors import EmpathyError

INSTALL = "pip install --no-deps virtualhome==2.3.0"
SEATED = frozenset({"SITTING", "LYING"})

_PACKAGE = "virtualhome_evolving_graph"
#: In 2.3.0 these raise a TypeError, or report success after failing.
_BROKEN_VERBS = ("FIND", "PUTOFF", "PUTOBJBACK", "LOOKAT_SHORT", "LOOKAT_LONG")


class Refused(Exception):
    """The simulator would not run a line. The message is its own."""


@functools.cache
def _module(name: str) -> Any:
    """Import one module of `evolving_graph`, and none of the `__init__` files above it.

    Those load the Unity client with OpenCV, and reseed Python's `random`.
    """
    if _PACKAGE not in sys.modules:
        spec = importlib.util.find_spec("virtualhome")
        if not spec or not spec.origin:
            raise EmpathyError(f"VirtualHome's simulator is not installed: run {INSTALL}")
        package = ModuleType(_PACKAGE)
        package.__path__ = [str(Path(spec.origin).parent / "simulation" / "evolving_graph")]
        sys.modules[_PACKAGE] = package
    return importlib.import_module(f"{_PACKAGE}.{name}")


def version() -> str:
    _module("execution")
    return metadata.version("virtualhome")


def verbs() -> dict[str, int]:
    """Give the verbs that it runs, in capitals, with the number of objects that each takes."""
    actions = _module("scripts").Action.__members__
    return {verb: action.value[1] for verb, action in actions.items() if verb not in _BROKEN_VERBS}


def vocabulary(kind: str) -> list[str]:
    """Give the names that it knows for a `Property`, a `State` or a `Relation`."""
    return list(getattr(_module("environment"), kind).__members__)


@dataclass(frozen=True)
class World:
    """The house at one moment. Things and characters are node ids."""

    _state: Any
    #: In the order of their ids, by which the simulator numbers them.
    _characters: Sequence[int]

    @classmethod
    def of(cls, graph: Mapping[str, Any]) -> "World":
        environment = _module("environment")
        loaded = environment.EnvironmentGraph(graph)
        characters = sorted(n["id"] for n in graph["nodes"] if n["class_name"] == "character")
        return cls(environment.EnvironmentState(loaded, {}, instance_selection=True), characters)

    def states(self, thing: int) -> frozenset[str]:
        return frozenset(state.name for state in self._state.get_node(thing).states)

    def supports(self, thing: int) -> frozenset[tuple[str, int]]:
        """Give what it is ON or INSIDE, rooms apart."""
        return frozenset(
            (relation, other)
            for relation in ("ON", "INSIDE")
            for other in self._related(thing, relation)
            if self._state.get_node(other).category != "Rooms"
        )

    def contents(self, thing: int) -> list[tuple[str, int]]:
        """Give what is ON or INSIDE it."""
        return [
            (relation, node.id)
            for relation in ("ON", "INSIDE")
            for node in self._state.get_nodes()
            if thing in self._related(node.id, relation)
        ]

    def held_by(self, character: int) -> list[int]:
        return sorted(self._related(character, "HOLDS_RH") | self._related(character, "HOLDS_LH"))

    def _related(self, thing: int, relation: str) -> set[int]:
        return set(self._state.get_node_ids_from(thing, _module("environment").Relation[relation]))

    def after(self, character: int, verb: str, things: Sequence[int]) -> "World":
        """Give the house after one line, or raise `Refused`."""
        if verb == "STANDUP":
            return self._standing(character)
        scripts, execution = _module("scripts"), _module("execution")
        objects = [scripts.ScriptObject(self._state.get_node(t).class_name, t) for t in things]
        script = scripts.Script([scripts.ScriptLine(scripts.Action[verb], objects, 1)])
        executor = execution.ScriptExecutor(None, {}, self._characters.index(character))
        has_run, state = executor.execute_one_step(script, self._state)
        if not has_run:
            raise Refused(executor.info.get_error_string().partition(" when executing")[0])
        world = World(state, self._characters)
        # The simulator empties whatever is picked up or carried.
        for carried in world.held_by(character):
            for relation, content in self.contents(carried):
                state.add_edge(*world._edge(content, relation, carried))
        return world

    def _standing(self, character: int) -> "World":
        """The simulator refuses every StandUp, as it reads the character's state of the start."""
        state, node = self._state.change_state([]), self._state.get_node(character).copy()
        node.states = {kept for kept in node.states if kept.name not in SEATED}
        state.change_node(node)
        for relation, seat in self.supports(character):
            state.delete_edge(*self._edge(character, relation, seat))
        return World(state, self._characters)

    def _edge(self, start: int, relation: str, end: int) -> tuple[Any, Any, Any]:
        node = self._state.get_node
        return node(start), _module("environment").Relation[relation], node(end)
