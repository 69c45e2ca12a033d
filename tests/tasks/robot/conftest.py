"""A small benchmark in EmpathyRobot's format. All its text is model-written."""

import importlib.util
import json

import pytest
from parlai.scripts.eval_model import EvalModel

from parlai_empathy.core.runs import load_run

ACTIONS = ["get_tea_puton_table", "sit_sofa", "switchon_radio", "open_window"]
MOODS = ["weary", "proud", "lonely", "nervous", "cheerful", "ashamed"]
EVENTS = ["exam", "wedding", "storm", "interview", "concert", "quarrel"]


def record(number, topic="the"):
    mood, event = MOODS[number % 6], f"{topic} {EVENTS[number % 6]} number {number}"
    return {
        "character_id": number % 2,
        "action_id": number % 3,
        "scenario_id": number if topic == "the" else 100 + number,
        "scenario": f"After {event}, she comes home {mood}.",
        "dialogue": f"Well, {topic} day {number} is over.",
        "empathy_goal": {
            "0": '<open_window>, <dialogue>:"Some air?"',
            "1": f'<{ACTIONS[0]}>, <{ACTIONS[1 + number % 2]}>, <dialogue>:"You seem {mood}."',
        },
        "rank": [1, -1] if number == 5 else [-1, 1],
        "high_level_plan": {
            "0": "Open the window to let in some air.",
            "1": f"Bring some tea and ask about {event}, since she is {mood}.",
        },
    }


@pytest.fixture
def make_record():
    return record


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The benchmark's folder, with six test items and no training file."""
    folder = tmp_path / "data" / "empathyrobot"
    folder.mkdir(parents=True)
    files = {
        "testset_100.json": [record(number) for number in range(6)],
        "character.json": {
            n: f"Personality: {m}\n Profession: Baker\n" for n, m in enumerate("AB")
        },
        "action_list.json": {n: [f"[Walk] <room{n}> (1)", "[Sit] <sofa> (1)"] for n in range(3)},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))
    (folder / "robot_actions.txt").write_text("\n".join(ACTIONS))
    monkeypatch.setenv("EMPATHY_DATA", str(folder.parent))
    return folder


@pytest.fixture
def train(home):
    """As in the full benchmark, the training file holds the test items too."""
    records = [record(n, "her") for n in range(12)] + [record(n) for n in range(6)]
    (home / "train.json").write_text(json.dumps(records))
    return records


#: Class, room, x, z, properties, states, and what it is on. The ids count from 1.
THINGS = [
    ("bedroom", None, 0, 0, "", "", None),
    ("kitchen", None, 10, 0, "", "", None),
    ("door", 1, 5, 0, "", "", None),
    ("character", 1, 2, 4, "", "", None),
    ("sofa", 1, 2, 0, "SITTABLE", "", None),
    ("chair", 1, -2, 4, "SITTABLE", "", None),
    ("coffeetable", 1, 0, 0, "", "", None),
    ("radio", 1, 2, 1, "HAS_SWITCH GRABBABLE", "OFF", 7),
    ("window", 1, -4, 4, "CAN_OPEN", "CLOSED", None),
    ("cellphone", 1, 0, 0, "GRABBABLE", "", 7),
    ("kitchentable", 2, 9, 3, "", "", None),
    ("mug", 2, 9, 3, "GRABBABLE", "", 11),
    ("faucet", 2, 9, -3, "HAS_SWITCH", "OFF", None),
    ("fridge", 2, 13, 0, "CAN_OPEN", "CLOSED", None),
    ("apple", 2, 9, 3, "GRABBABLE", "", 11),
    ("apple", 2, 9, 3, "GRABBABLE", "", 11),
    ("box", 1, -3, -3, "", "", None),
    ("book", 1, 0, 0, "GRABBABLE", "", 7),
]
HOUSE_ACTIONS = """format = 1
[actions.get_tea_puton_table]
lines = ["[Walk] <mug>", "[Grab] <mug>", "[Walk] <bedroomtable>", "[PutBack] <mug> <bedroomtable>"]
[actions.sit_sofa]
lines = ["[Walk] <sofa>", "[Sit] <sofa>"]
[actions.open_window]
lines = ["[Walk] <window>", "[Open] <window>"]
"""


@pytest.fixture
def graph():
    """Two rooms side by side, in VirtualHome's format."""
    if not importlib.util.find_spec("virtualhome"):
        pytest.skip("needs virtualhome")
    nodes, edges = [], [(3, "BETWEEN", 1), (3, "BETWEEN", 2)]
    for id, (name, room, x, z, properties, states, support) in enumerate(THINGS, 1):
        side = 1 if room else 10
        nodes.append(
            {
                "id": id,
                "class_name": name,
                "category": "Furniture" if room else "Rooms",
                "properties": properties.split(),
                "states": states.split(),
                "bounding_box": {"center": [x, 1, z], "size": [side, 2, side]},
            }
        )
        edges += [(id, how, end) for how, end in (("INSIDE", room), ("ON", support)) if end]
    keys = ("from_id", "relation_type", "to_id")
    return {"nodes": nodes, "edges": [dict(zip(keys, edge, strict=True)) for edge in edges]}


@pytest.fixture
def in_house(home, graph, tmp_path):
    """The flags that act the small benchmark out. The person of items 1 and 4 holds the mug."""
    scripts = {
        0: ["[Walktowards] <chair> (1)", "[Sit] <chair> (1)"],
        1: ["[Run] <mug> (1)", "[grab] <mug> (1)", "[TurnLeft]", "[Walkforward]"],
        2: ["[Walk] <sofa> (1)"],
    }
    (home / "action_list.json").write_text(json.dumps(scripts))
    house, actions = tmp_path / "house.json", tmp_path / "actions.toml"
    house.write_text(json.dumps(graph))
    actions.write_text(HOUSE_ACTIONS)
    return {"simulate": True, "house": str(house), "house_actions": str(actions)}


@pytest.fixture
def evaluate(tmp_path, home):
    def run(name="run", **flags):
        paths = {"report_filename": f"{name}.json", "world_logs": f"{name}.jsonl"}
        flags |= {key: tmp_path / path for key, path in paths.items()}
        EvalModel.main(**{"task": "empathy_robot", "datatype": "test", **flags})
        return load_run(tmp_path / f"{name}.json")

    return run


@pytest.fixture
def served(llm_server):
    return {"model": "empathy/llm", "llm": "m", "llm_url": llm_server.url}
