"""Acting out, in a house small enough to work out by hand."""

import json
import math
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot.house import simulator
from parlai_empathy.tasks.robot.house.floor_plan import FloorPlan
from parlai_empathy.tasks.robot.house.household import Household
from parlai_empathy.tasks.robot.house.metric import scores

MUG, PHONE = "<get_mug_of_water_puton_bedroomtable>", "<get_cellphone_puton_bedroomtable>"
CHILL = "<put_apple_into_fridge_puton_bedroomtable>"
PHONING = ["[Walk] <cellphone> (1)", "[Grab] <cellphone> (1)"]
SEATED = ["[Walktowards] <chair> (1)", "[Sit] <chair> (1)"]


@pytest.fixture
def reopen(in_house):
    return lambda: Household.open(DataLocation.of(), in_house["house"], in_house["house_actions"])


@pytest.fixture
def household(reopen):
    return reopen()


@pytest.mark.parametrize(
    ("script", "answer", "cause"),
    [
        ([], "<close_fridge>", "already_so"),
        ([], "<open_fridge>, <close_fridge>", ""),
        (["[Walk] <fridge> (1)", "[Open] <fridge> (1)"], "<close_fridge>", ""),
        (PHONING, PHONE, "held_by_person"),
        ([*PHONING, "[Put] <cellphone> (1) <coffeetable> (1)"], PHONE, ""),
        (["[Walk] <apple> (1)", "[Grab] <apple> (1)"], "<get_apple_puton_bedroomtable>", ""),
        ([], "<fly>, <close_fridge>", "unknown_action"),
        ([], "<switchon_tv>", "missing_object"),
        (SEATED, "<sit_bedroom_chair>", "seat_taken"),
        ([*SEATED, "[Walk] <sofa> (1)"], "<sit_bedroom_chair>", ""),
        ([], f"<sit_bedroom_chair>, {MUG}, <sit_bedroom_chair>", ""),
        ([], "", "no_action"),
        ([], "I would bring some water.", "no_action"),
        ([], '<dialogue>:"Hello."', "no_action"),
        ([], '<None>, <dialogue>:"Hello."', ""),
        ([], "<None>, close_fridge", "unknown_action"),
        ([], "I choose open_fridge: <open_fridge>", ""),
        ([], '<open_fridge>, <dialogue>:"I <3 you -> a_lot, "truly"."</dialogue>', ""),
        ([], "<open_fridge>, <dialogue>: I <3 you -> really", ""),
        ([], '<dialogue>:"Hi.", <close_fridge>, <dialogue>:"Bye."', "already_so"),
    ],
)
def test_an_answer_fails_with_its_cause(household, script, answer, cause):
    assert household.act(script, answer).cause == cause


def test_a_room_that_is_spelt_another_way_is_refused(in_house, reopen):
    Path(in_house["house_actions"]).write_text('format = 1\n[objects]\nmug = {room = "Bed_room"}')
    with pytest.raises(EmpathyError, match="spells the room Bed_room as bedroom"):
        reopen()


def test_a_thing_whose_box_has_left_its_room_is_found(in_house, graph, reopen):
    assert reopen().house.misplaced() == []
    graph["nodes"][-1]["bounding_box"]["center"][0] += 40
    Path(in_house["house"]).write_text(json.dumps(graph))
    assert reopen().house.misplaced() == [graph["nodes"][-1]["id"]]


def test_the_simulator_refuses_in_its_own_words(reopen, in_house):
    lines = '["[Walk] <sofa>", "[Grab] <sofa>"]'
    Path(in_house["house_actions"]).write_text(f"format = 1\nactions.lift.lines = {lines}")
    [attempt] = reopen().act([], "<lift>").attempts
    assert (attempt.cause, attempt.detail) == ("other", "<sofa> (5) is not grabbable")


def test_a_walk_goes_through_the_door(household):
    # From (2, 4) by the door at (5, 0) to the mug at (9, 3), the tap at (9, -3), and (0, 0).
    assert household.act(SEATED, MUG).distance == pytest.approx(5 + 5 + 6 + 5 + 5)
    # The phone is then on the kitchen's table, and no longer on the bedroom's.
    there_and_back = household.act([], f"<get_cellphone_puton_kitchentable>, {PHONE}")
    assert there_and_back.distance == pytest.approx(math.hypot(2, 4) + 10 + 10)


def test_an_action_that_fails_is_left_out_whole(household):
    with_failure, without = (household.act(PHONING, a) for a in (f"{PHONE}, {MUG}", MUG))
    assert (with_failure.changes, with_failure.distance) == (without.changes, without.distance)
    assert with_failure.cause == "held_by_person"


def test_what_is_in_a_box_goes_with_it(household):
    after = household.act(
        [], "<put_book_into_box_puton_bedroomtable>, <get_box_puton_kitchentable>"
    )
    assert {thing: now.supports for thing, now in after.changes.items()} == {
        17: {("ON", 11)},
        18: {("INSIDE", 17)},
    }
    assert after.after.spots[18] == (9, 3, 2)


@pytest.mark.parametrize(
    ("answer", "reference", "agreement"),
    [
        (f"<get_mug_of_water_puton_kitchentable>, {MUG}", MUG, 100),
        (f"<open_fridge>, {CHILL}", f"{CHILL}, <open_fridge>", 100),
        (f"<open_fridge>, <close_fridge>, {MUG}", MUG, 100),
        (MUG, f"{MUG}, <switchon_radio>", 200 / 3),
        (f"<sit_sofa>, {MUG}", f"{MUG}, <sit_sofa>", 200 / 3),
        ("<get_mug_of_water_puton_kitchentable>", MUG, 0),
        ("<get_apple_puton_bedroomtable>", CHILL, 0),
        ("<None>", MUG, 0),
        ("<None>", "<fly>", None),
    ],
)
def test_agreement_is_of_results(household, answer, reference, agreement):
    by_key = scores(household.act([], answer), household.act([], reference))
    assert by_key.get("state_agreement") == pytest.approx(agreement)


@settings(max_examples=25, suppress_health_check=list(HealthCheck), deadline=None)
@given(data=st.data())
def test_any_answer_runs_or_has_one_cause(household, data):
    names = st.lists(st.sampled_from([*household.rules.actions, "None", "fly"]), max_size=4)
    answer = ", ".join(f"<{name}>" for name in data.draw(names))
    outcome = household.act(PHONING, answer)
    by_key = scores(outcome, outcome)
    failures = [score for key, score in by_key.items() if key.startswith("failed_")]
    assert by_key["executable"] + sum(failures) == 100
    assert by_key.get("state_agreement", 100) == 100
    assert outcome.after.world.held_by(household.person) == [10]
    assert outcome.after.world.held_by(household.robot) == []


def test_a_floor_plan_has_the_graphs_coordinates(household):
    picture = FloorPlan(household).draw(household.act(SEATED, f"{MUG}, <close_fridge>, <a&\0b>"))
    shapes = list(ElementTree.fromstring(picture.svg))

    def pixels(*places):
        # The house is 20 m wide, with its corner at (-5, 5), on 540 pixels within a margin of 10.
        return "L".join(f"{10 + 27 * (x + 5)} {10 + 27 * (5 - z)}" for x, z in places)

    courses = [shape.get("d") for shape in shapes]
    assert "M" + pixels((2, 4), (-2, 4)) in courses
    assert "M" + pixels((2, 4), (5, 0), (9, 3), (9, -3), (5, 0), (0, 0)) in courses
    assert "M490 139l12 12m0 -12l-12 12" in courses  # A cross on the fridge, at (496, 145).
    assert {"mug", "action 2 failed", "action 3 failed"} <= {shape.text for shape in shapes}
    assert picture.caption[1] == "2. close_fridge fails: the fridge is already closed."
    assert picture.caption[-1] == "Result: mug filled, on the coffeetable. The robot walks 26.0 m."


def test_the_signature_follows_content_and_not_layout(reopen, in_house, graph):
    house, actions = Path(in_house["house"]), Path(in_house["house_actions"])
    first = reopen().signature
    house.write_text(json.dumps({key: graph[key][::-1] for key in graph}, indent=2), "utf-16")
    actions.write_text(f"# Mine\n{actions.read_text()}", "utf-8-sig", newline="\r\n")
    assert reopen().signature == first
    actions.write_text(actions.read_text("utf-8-sig") + "[objects]\nmug = { spares = true }")
    second = reopen().signature
    graph["nodes"][7]["states"] = ["ON"]
    house.write_text(json.dumps(graph))
    assert len({first, second, reopen().signature}) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('actions.a.lines = ["[Wak] <mug>"]', "action a, line 1: .* WAK; did you mean WALK"),
        ('actions.a.lines = ["[Find] <mug>"]', "does not run the verb FIND"),
        ('actions.a.lines = ["[PutIn] <mug>"]', "number of objects for PUTIN is 2"),
        ('actions.a.lines = ["Walk mug"]', "'Walk mug' is not a line"),
        ('actions.a.lines = ["?[Walk] <mug>"]', "goes only before SWITCHON"),
        ('actions.a.line = ["[Walk] <mug>"]', "action a: line is unknown"),
        ('actions.a = {lines = ["[Walk] <mug>"], makes = {cup = ["hot"]}}', "names cup"),
        ('objects.mug.add_properties = ["HOT"]', "object mug: .* no property HOT"),
        ('objects.mug.spares = "yes"', "spares must be true or false"),
        ("[actions", "not valid TOML"),
    ],
)
def test_a_faulty_action_file_is_refused(reopen, in_house, text, message):
    Path(in_house["house_actions"]).write_text(f"format = 1\n{text}")
    with pytest.raises(EmpathyError, match=f"actions.toml.*{message}"):
        reopen()


@pytest.mark.parametrize(
    ("part", "index", "change", "message"),
    [
        ("edges", 0, {"to_id": 99}, 'edge 0 .*"to_id"'),
        ("edges", 1, {"relation_type": "CLOSE"}, "no door leads to kitchen"),
        ("nodes", 4, {"id": 4}, "another has the id 4"),
        ("nodes", 4, {"states": ["WET"]}, "id 5: the simulator has no state WET"),
        ("nodes", 4, {"bounding_box": {"center": [1, 2]}}, 'node 4 .*"bounding_box"'),
        ("nodes", 5, {"class_name": "stool"}, r"Walktowards.* fails: the bedroom has no chair"),
    ],
)
def test_a_faulty_house_is_refused(reopen, in_house, graph, part, index, change, message):
    graph[part][index] |= change
    Path(in_house["house"]).write_text(json.dumps(graph))
    with pytest.raises(EmpathyError, match=f"house.json.*{message}"):
        reopen().scene(SEATED)


@settings(max_examples=40, suppress_health_check=list(HealthCheck), deadline=None)
@given(data=st.data())
def test_a_damaged_house_works_or_is_refused(reopen, in_house, graph, data):
    damaged = json.loads(json.dumps(graph))
    record = data.draw(st.sampled_from(damaged["nodes"] + damaged["edges"]))
    values = st.sampled_from([None, 1, 4, 12, "", "Rooms", "character", "INSIDE", [], {}, [[]]])
    record[data.draw(st.sampled_from(sorted(record)))] = data.draw(values)
    Path(in_house["house"]).write_text(json.dumps(damaged))
    with suppress(EmpathyError):
        household = reopen()
        picture = FloorPlan(household).draw(household.act(SEATED, MUG))
        assert ElementTree.fromstring(picture.svg).tag.endswith("svg")


def test_loading_the_simulator_leaves_the_random_state_alone(graph):
    code = (
        f"import random, sys; from {simulator.__package__} import simulator; "
        "state = random.getstate(); simulator.version(); "
        "assert random.getstate() == state and 'virtualhome' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_missing_simulator_gives_the_command(reopen, monkeypatch):
    simulator._module.cache_clear()
    monkeypatch.delitem(sys.modules, "virtualhome_evolving_graph", raising=False)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(EmpathyError, match=r"run pip install --no-deps virtualhome==2\.3\.0"):
        reopen()
