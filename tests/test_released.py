"""What users stored or scripted against must keep working. Add fixtures; never regenerate one."""

import json
from enum import EnumType
from pathlib import Path

import pytest
from parlai.core import loader
from parlai.core.agents import create_agent_from_model_file
from parlai.core.params import ParlaiParser
from public_names import find, parameters, still_accepts

from parlai_empathy.plugin.registry import register_scripts
from parlai_empathy.runs import load_run
from parlai_empathy.scoring import score

FIXTURES = Path(__file__).parent / "fixtures"
FLAGS = json.loads((FIXTURES / "flags.json").read_text())


def answer(name, **fields):
    agent = create_agent_from_model_file(str(FIXTURES / "format_1" / name))
    agent.observe({"text": "My dog died and I miss him.", **fields})
    return agent.act()


def test_models_of_format_1_answer_as_they_did():
    retrieved = answer("retriever", label_candidates=["sad", "proud"])
    assert retrieved["text"] == "With you right there in the room? The nerve!"
    assert retrieved["sorted_scores"][0] == pytest.approx(0.953876, abs=1e-5)
    perplexity = answer("generator", eval_labels=["I am sorry."])["metrics"]["ppl"]
    assert perplexity.value() == pytest.approx(40.04, abs=0.01)
    assert answer("classifier")["text"] == "lonely"


def test_a_run_of_format_1_opens_and_scores_as_it_did():
    run = load_run(FIXTURES / "format_1" / "run.json")
    assert len(run.replies()) == run.report["exs"] == 10
    assert score(run.path).figures["avg_bleu"].value == pytest.approx(4.7235645)


def flags_of(name):
    if name.startswith("-"):
        parser = ParlaiParser(True, True)
        stock = set(parser._option_string_actions)
        parser.add_extra_args(name.split())
        return set(parser._option_string_actions) - stock
    register_scripts()
    return set(loader.SCRIPT_REGISTRY[name].klass.setup_args()._option_string_actions)


@pytest.mark.parametrize("name", FLAGS)
def test_no_released_flag_is_gone(name):
    assert set(FLAGS[name].split()) <= flags_of(name)


@pytest.mark.parametrize("pin", sorted(FIXTURES.glob("names_*.json")), ids=lambda path: path.stem)
def test_released_functions_and_classes_take_the_calls_that_they_took(pin):
    broken = [
        f"{module}.{name}({then}) is now ({now})"
        for module, names in json.loads(pin.read_text()).items()
        for name, then in names.items()
        # An enumeration's parameters are Python's own, and differ between its versions.
        if not isinstance(thing := find(module, name), EnumType)
        and not still_accepts(then, now := parameters(thing))
    ]
    assert broken == []


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b= d= :c= :e=", True),
        ("a= b= c= **more", True),
        ("a :c=", False),
        ("a b=", False),
        ("a b :c=", False),
        ("b= a :c=", False),
        ("a d= b= :c=", False),
        ("a b= :c= :e", False),
        (None, False),
    ],
)
def test_the_pin_admits_only_added_optional_arguments(now, fits):
    assert still_accepts("a b= :c=", now) is fits


def test_models_of_format_2_answer_as_they_did():
    expected = json.loads((FIXTURES / "format_2" / "answers.json").read_text())
    for name, then in expected.items():
        agent = create_agent_from_model_file(str(FIXTURES / "format_2" / name))
        agent.observe({"text": then["context"], "label_candidates": ["sad", "proud"]})
        now = agent.act()
        assert now["text"] == then["text"]
        assert now["sorted_scores"] == pytest.approx(then["scores"], abs=1e-5)
    assert len(expected) == 2
