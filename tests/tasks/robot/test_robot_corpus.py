import json

import pytest

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.stages import STAGES, Setting, stage_examples


def edit(path, number, **changes):
    records = json.loads(path.read_text())
    records[number] |= changes
    path.write_text(json.dumps(records))


def test_the_preferred_response_comes_first(home):
    items = robot.load("test").items
    assert items[0].responses[0].plan.startswith("Bring")
    assert items[5].responses[0].plan.startswith("Open")
    assert items[1].character == "Personality: B; Profession: Baker"


def test_the_damaged_dash_harms_nothing_else(home):
    path = home / "testset_100.json"
    path.write_bytes(path.read_bytes().replace(b"Well,", "Caf\u00e9 ".encode() + b"\xe2\x80?"))
    assert robot.load("test").items[0].dialogue == "Caf\u00e9 \u2014 the day 0 is over."


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"character_id": 9}, "character_id 9 is not in character.json"),
        ({"dialogue": None}, '"dialogue" is missing'),
        ({"rank": [1]}, '"rank" needs one number'),
        ({"high_level_plan": []}, 'high_level_plan: "0" is missing'),
        ({"format": 2}, "format 2 is unknown"),
        ({"rank": [1, 1]}, "no preferred reference"),
        (
            {"dialogue": "Bring some tea and ask about the storm number 2, since she is lonely!"},
            "the input of planning has its reference",
        ),
    ],
)
def test_a_bad_test_item_is_named(home, changes, message):
    edit(home / "testset_100.json", 2, **changes)
    with pytest.raises(EmpathyError, match=rf"testset_100.json, item 2 \(from 0\): {message}"):
        stage_examples(robot.load("test"), Setting("planning"))


def test_test_items_never_enter_training(home, train):
    # The same item under other ids, in other words, and with its dialogue alone.
    edit(
        home / "train.json",
        12,
        scenario_id=77,
        dialogue="Hm.",
        scenario=train[12]["scenario"].upper(),
    )
    edit(home / "train.json", 13, dialogue="Hm?", scenario="Told anew.")
    edit(home / "train.json", 14, scenario_id=78, scenario="Told again.")
    splits = [robot.load(name) for name in ("train", "valid")]
    assert [split.test_items_dropped for split in splits] == [6, 6]
    assert [item.id for item in splits[1].items] == ["0", "10"]
    assert sorted(int(item.id) for split in splits for item in split.items) == list(range(12))
    with pytest.raises(EmpathyError, match="of its 6, 6 are test items"):
        robot.load("train", scenarios=home / "testset_100.json")


def test_an_unfit_training_item_is_left_out(home, train, caplog):
    edit(home / "train.json", 3, rank=[-1, -1])
    assert len(stage_examples(robot.load("train"), Setting("actions"))) == 9
    assert "1 item is left out, such as item 3" in caplog.text


def test_there_is_no_training_set_by_default(home):
    with pytest.raises(EmpathyError, match=r"no train\*.json.*--scenarios"):
        robot.load("train")


def test_no_real_input_holds_a_reference(real_data):
    split = robot.load("test", DataLocation.of(real_data("empathyrobot").parent))
    assert (len(split.items), len(split.actions)) == (100, 50)
    for stage in STAGES:
        for item, example in zip(split.items, stage_examples(split, Setting(stage)), strict=True):
            hidden = [
                item.scenario,
                *(text for r in item.responses for text in (r.plan, r.actions)),
            ]
            assert not any(text in "\n".join(example.lines) for text in hidden if text)
