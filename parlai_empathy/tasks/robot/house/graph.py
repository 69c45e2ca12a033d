"""Read a house in VirtualHome's graph format, and find where things are and the way between."""

import heapq
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from parlai_empathy.corpora.files.published import PublishedFiles, on_github
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint

FILES = PublishedFiles(
    folder="virtualhome",
    remote=on_github(
        "xavierpuigf/virtualhome/751ef093e9f765d145f8e7450cabf73f28ae80af/example_graphs",
        {
            "TestScene2_graph.json": (
                "a4f3e295df0b3d55523152396efd766cb2786c00f8db30dfa032397267a63a42"
            )
        },
    ),
    licence="MIT",
    citation="Puig et al., VirtualHome: Simulating Household Activities via Programs, CVPR 2018",
)
#: Doors and windows stand in the walls, a little outside their room.
_WALL_METRES = 0.5


class Spot(NamedTuple):
    """A place on the floor, in metres. In the graph, y is the height."""

    x: float
    z: float
    room: int


class Edge(NamedTuple):
    start: int
    relation: str
    end: int


@dataclass(frozen=True)
class Node:
    id: int
    class_name: str
    category: str
    properties: tuple[str, ...]
    states: tuple[str, ...]
    #: The middle and the size of its box, along x and z. None if the graph gives no box.
    box: tuple[float, float, float, float] | None


class House:
    def __init__(self, path: Path, nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
        self.path, self.edges = path, sorted(set(edges))
        self.nodes = {node.id: node for node in sorted(nodes, key=lambda node: node.id)}
        self.rooms = [node.id for node in self.nodes.values() if node.category == "Rooms"]
        self._containers = self._ends("INSIDE")
        #: Of whatever has a box and is in a room.
        self.spots = {
            node.id: Spot(*node.box[:2], room)
            for node in self.nodes.values()
            if node.box and (room := self._room_of(node.id)) is not None
        }
        #: The rooms that each door joins.
        self.doors = {d: rooms for d, rooms in self._ends("BETWEEN").items() if d in self.spots}

    @property
    def hash(self) -> str:
        """Of what the simulation reads, so the file's layout and order do not count."""
        return fingerprint([[vars(node) for node in self.nodes.values()], self.edges])

    def _ends(self, relation: str) -> dict[int, list[int]]:
        ends: dict[int, list[int]] = {}
        for edge in self.edges:
            if edge.relation == relation:
                ends.setdefault(edge.start, []).append(edge.end)
        return ends

    def _room_of(self, thing: int) -> int | None:
        around = [thing]
        for node in around:
            if node in self.rooms:
                return node
            around += [other for other in self._containers.get(node, ()) if other not in around]
        return None

    def find(self, class_name: str, room: str | None = None) -> list[int]:
        """Give the things of a class, in the order of their ids."""
        return [
            thing
            for thing, spot in self.spots.items()
            if self.nodes[thing].class_name == class_name
            if room in (None, self.nodes[spot.room].class_name)
        ]

    def misplaced(self) -> list[int]:
        """Give the things whose box lies well outside the room that their edges put them in."""
        things = []
        for thing, spot in self.spots.items():
            if room := self.nodes[spot.room].box:
                x, z, width, depth = room
                if max(abs(spot.x - x) - width / 2, abs(spot.z - z) - depth / 2) > _WALL_METRES:
                    things.append(thing)
        return things

    def way(self, start: Spot, goal: Spot) -> list[Spot]:
        """Give the shortest way by straight lines through doors, without its start.

        It is empty if no doors join the two rooms.
        """
        queue: list[tuple[float, list[Spot]]] = [(0.0, [start])]
        while queue:
            _, way = heapq.heappop(queue)
            if way[-1] == goal:
                return way[1:] or [goal]
            here, passed = way[-1].room, {spot.room for spot in way}
            onward = [
                self.spots[door]._replace(room=room)
                for door, rooms in self.doors.items()
                for room in rooms
                if here in rooms and room not in passed
            ]
            for spot in [goal] if here == goal.room else onward:
                heapq.heappush(queue, (length([*way, spot]), [*way, spot]))
        return []


def length(way: Sequence[Spot]) -> float:
    return math.fsum(math.dist(a[:2], b[:2]) for a, b in itertools.pairwise(way))


def read_house(path: Path) -> House:
    content = read_json(path)
    lists = [content.get(key) if isinstance(content, dict) else None for key in ("nodes", "edges")]
    if not all(isinstance(listed, list) for listed in lists):
        raise EmpathyError(f'{path}: not a VirtualHome graph: expected lists "nodes" and "edges"')
    nodes: dict[int, Node] = {}
    for index, record in enumerate(content["nodes"]):
        node = _node(record, f"{path}, node {index} (from 0)")
        if nodes.setdefault(node.id, node) != node:
            raise EmpathyError(f"{path}, node {index} (from 0): another has the id {node.id}")
    edges = [
        _edge(record, nodes, f"{path}, edge {index} (from 0)")
        for index, record in enumerate(content["edges"])
    ]
    house = House(path, list(nodes.values()), edges)
    _check_rooms(house)
    return house


def _node(record: Any, place: str) -> Node:
    if not isinstance(record, dict) or type(record.get("id")) is not int:
        raise EmpathyError(f'{place}: expected an object with a whole number as its "id"')
    class_name, category = record.get("class_name"), record.get("category") or ""
    if not isinstance(class_name, str) or not isinstance(category, str):
        raise EmpathyError(f'{place}: "class_name" is missing, or it or "category" is not text')
    properties, states = (_names(record, key, place) for key in ("properties", "states"))
    box = _box(record.get("bounding_box"), place)
    return Node(record["id"], class_name, category, properties, states, box)


def _names(record: Mapping[str, Any], key: str, place: str) -> tuple[str, ...]:
    names = record.get(key)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise EmpathyError(f'{place}: "{key}" is missing, or is not a list of names')
    return tuple(sorted({name.upper() for name in names}))


def _box(box: Any, place: str) -> tuple[float, float, float, float] | None:
    if box is None:
        return None
    try:
        (x, _, z), (width, _, depth) = box["center"], box["size"]
        if all(type(n) in (int, float) and math.isfinite(n) for n in (x, z, width, depth)):
            return float(x), float(z), float(width), float(depth)
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise EmpathyError(f'{place}: "bounding_box" needs a "center" and a "size" of three numbers')


def _edge(record: Any, nodes: Mapping[int, Node], place: str) -> Edge:
    if not isinstance(record, dict) or not isinstance(record.get("relation_type"), str):
        raise EmpathyError(f'{place}: expected an object with a "relation_type"')
    for key in ("from_id", "to_id"):
        if type(record.get(key)) is not int or record[key] not in nodes:
            raise EmpathyError(f'{place}: "{key}" is missing, or is the id of no node')
    return Edge(record["from_id"], record["relation_type"].upper(), record["to_id"])


def _check_rooms(house: House) -> None:
    """Refuse a house in which a walk could not be measured."""
    if not house.rooms:
        raise EmpathyError(f'{house.path}: no node has the category "Rooms"')
    for room in house.rooms:
        name = f"{house.nodes[room].class_name} ({room})"
        if room not in house.spots:
            raise EmpathyError(f'{house.path}: the room {name} has no "bounding_box"')
        if not house.way(house.spots[house.rooms[0]], house.spots[room]):
            raise EmpathyError(
                f"{house.path}: no door leads to {name}; a door needs a box, an edge INSIDE a "
                "room, and an edge BETWEEN to each of its two rooms"
            )
