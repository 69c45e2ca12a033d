"""Make a house ready for the simulator: two characters, and what the action file adds."""

from collections.abc import Iterable
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot.house import simulator
from parlai_empathy.tasks.robot.house.graph import Edge, House, Node, Spot
from parlai_empathy.tasks.robot.house.rules import Rules

_OPPOSITES = {"ON": "OFF", "OFF": "ON", "OPEN": "CLOSED", "CLOSED": "OPEN"}


def furnish(house: House, rules: Rules) -> tuple[dict[str, Any], tuple[int, int], Spot]:
    """Give the simulator's graph, the ids of the person and the robot, and where both start.

    They take the place of the graph's own characters. Without one, they start in the first room.
    """
    _check_vocabulary(house)
    start = house.spots[[*house.find("character"), *house.rooms][0]]
    characters = max(house.nodes) + 1, max(house.nodes) + 2
    kept = [node for node in house.nodes.values() if node.class_name != "character"]
    added = [Node(id, "character", "Characters", (), (), None) for id in characters]
    nodes = {node.id: _record(node) for node in (*kept, *added)}
    cleared = set()
    for meaning in rules.objects.values():
        for thing in nodes.keys() & house.find(meaning.class_name, meaning.room):
            states = nodes[thing]["states"]
            states += [state for state in meaning.add_states if _OPPOSITES.get(state) not in states]
            nodes[thing]["properties"] += meaning.add_properties
            if meaning.cleared:
                cleared.add(thing)
    edges = [
        {"from_id": edge.start, "relation_type": edge.relation, "to_id": edge.end}
        for edge in (*house.edges, *(Edge(id, "INSIDE", start.room) for id in characters))
        if edge.start in nodes and edge.end in nodes
        if not (edge.relation == "ON" and edge.end in cleared)
    ]
    return {"nodes": list(nodes.values()), "edges": edges}, characters, start


def _record(node: Node) -> dict[str, Any]:
    return {**vars(node), "properties": list(node.properties), "states": list(node.states)}


def _check_vocabulary(house: House) -> None:
    nodes = house.nodes.values()
    used: dict[str, Iterable[tuple[int, str]]] = {
        "Property": ((node.id, name) for node in nodes for name in node.properties),
        "State": ((node.id, name) for node in nodes for name in node.states),
        "Relation": ((edge.start, edge.relation) for edge in house.edges),
    }
    for kind, names in used.items():
        known = simulator.vocabulary(kind)
        for id, name in names:
            if name not in known:
                raise EmpathyError(
                    f"{house.path}, node with id {id}: the simulator has no {kind.lower()} {name}"
                )
