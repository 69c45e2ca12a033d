"""The 50 actions and the 20 scripts in VirtualHome's scene 2."""

import re

import pytest

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.files import file_sha256
from parlai_empathy.tasks.robot import corpus
from parlai_empathy.tasks.robot.house.graph import FILES
from parlai_empathy.tasks.robot.house.household import Household

#: The words of the actions' names that are not the graph's class names.
CLASSES = {
    "glass_of_water_from_bathroom": "waterglass",
    "mug_of_water": "mug",
    "coffee": "coffeepot",
    "hot_water": "cookingpot",
    "bedroomtable": "bedroom_coffeetable",
    "bathroom_lights": "bathroom_lightswitch",
}
STATES = {"switchon": "ON", "switchoff": "OFF", "open": "OPEN", "close": "CLOSED", "play": "ON"}


@pytest.fixture(scope="module")
def location(real_data):
    real_data("empathyrobot")
    return DataLocation.of(real_data("virtualhome").parent)


@pytest.fixture(scope="module")
def household(location):
    return Household.open(location)


@pytest.fixture(scope="module")
def benchmark(location):
    return corpus.load("test", location)


@pytest.fixture(scope="module")
def scripts(benchmark):
    return corpus.read_scripts(benchmark.path.with_name(corpus.SCRIPTS))


def test_the_checksum_is_that_of_the_house(household):
    [(_, sha256)] = FILES.remote.values()
    assert file_sha256(household.house.path) == sha256


def test_each_action_leaves_the_state_that_its_name_says(household, benchmark):
    """What is expected is read from the name alone, and not from the action file."""

    def named(words):
        room, _, class_name = CLASSES.get(words, words).rpartition("_")
        return household.house.find(class_name, room or None)

    def one_changed(words):
        [thing] = outcome.changes.keys() & named(words)
        return thing, outcome.changes[thing]

    assert list(household.rules.actions) == list(benchmark.actions)
    assert len(benchmark.actions) == 50
    for name in benchmark.actions:
        # The fridge starts closed, and the radio on the bedroom's table.
        script = {
            "close_fridge": ["[Walk] <fridge>", "[Open] <fridge>"],
            "get_radio_puton_bedroomtable": [
                *("[Walk] <radio>", "[Grab] <radio>", "[Walk] <desk>", "[Put] <radio> <desk>")
            ],
        }.get(name, [])
        outcome = household.act(script, f"<{name}>")
        assert outcome.cause == "", name
        pattern = r"([a-z]+)_(\w+?)(?:_into_(\w+?))?(?:_puton_(\w+))?"
        verb, words, container, table = re.fullmatch(pattern, name).groups()
        is_two = container in ("box", "folder")
        assert len(outcome.changes) == 1 + is_two, name
        if verb == "sit":
            now = outcome.changes[household.robot]
            assert now.states == {"SITTING"} and now.supports == {("ON", named(words)[0])}, name
            continue
        _, now = one_changed(words)
        assert now.holder is None, name
        assert verb not in STATES or STATES[verb] in now.states, name
        is_made = verb in ("cook", "play") or container == "fridge"
        assert bool(now.made) == (is_made or "water" in words or words == "coffee"), name
        if container and container != "fridge":
            [(relation, inside)] = now.supports
            assert relation == "INSIDE" and inside in named(container), name
            now = outcome.after.condition(inside)
        assert not table or now.supports == {("ON", named(table)[0])}, name


def test_each_script_runs_and_leaves_the_person_as_it_says(household, scripts):
    assert len(scripts) == 20
    for lines in scripts.values():
        text, now = " ".join(lines).lower(), household.scene(lines)
        put_down = re.findall(r"\[put(?:in)?\] <(\w+)>", text)
        held = [name for name in re.findall(r"\[grab\] <(\w+)>", text) if name not in put_down]
        assert [household.name(thing) for thing in now.world.held_by(household.person)] == held
        seats = [household.name(seat) for _, seat in now.world.supports(household.person)]
        assert seats == re.findall(r"\[sit\] <(\w+)>", text)


@pytest.mark.parametrize(
    ("script", "action", "cause"),
    [
        ("9", "close_fridge", "already_so"),
        ("12", "get_cellphone_puton_bedroomtable", "held_by_person"),
        ("3", "get_cellphone_puton_bedroomtable", ""),
        ("18", "get_apple_puton_bedroomtable", ""),
        ("13", "sit_kitchen_bench", ""),
        ("7", "get_pen_puton_bedroomtable", "unknown_action"),
    ],
)
def test_causes_after_the_benchmarks_scripts(household, scripts, script, action, cause):
    assert household.act(scripts[script], f"<{action}>").cause == cause


def test_a_fifth_of_the_preferred_references_fail(household, benchmark):
    causes = [household.act(i.script, i.responses[0].actions).cause for i in benchmark.items]
    counts = {cause: causes.count(cause) for cause in filter(None, causes)}
    assert counts == {"unknown_action": 10, "held_by_person": 7, "seat_taken": 2, "already_so": 1}
