"""A small benchmark in EmpathyRobot's format. All its text is model-written."""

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
