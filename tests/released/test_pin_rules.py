"""The pins let additions pass, and nothing else."""

from dataclasses import dataclass, field

import pytest
from pins import names
from pins.comparison import Correction, Resigning, corrected, differences, is_close, is_extended


@pytest.mark.parametrize(
    ("then", "now", "passes"),
    [
        ({"A": 1}, {"A": 1, "B": 2}, True),
        ({"A": 1}, {}, False),
        ({"A": None}, {}, False),
        ({"A": 1}, {"A": True}, False),
        ({"A": 0.5}, {"A": 0.501}, False),
        ({"A": ["x", "y"]}, {"A": ["x", "new", "y"]}, True),
        ({"A": ["x", "y"]}, {"A": ["y", "x"]}, False),
        ({"A": ["x", "y"]}, {"A": ["x"]}, False),
        ({"A": [{"x": 1}]}, {"A": [{"x": 1, "y": 2}]}, True),
        ({"choices": None}, {"choices": ["x"]}, False),
        ({"()": "a b=", "b=": 1}, {"()": "a b= c=", "b=": 1, "c=": 2}, True),
        ({"()": "a b=", "b=": 1}, {"()": "a b=", "b=": 2}, False),
        ({"()": "a"}, {"()": "a b"}, False),
        ({"()": "a"}, {}, False),
        ({"b=": names.default(("x",))}, {"b=": names.default(("x", "y"))}, False),
    ],
)
def test_an_interface_may_only_grow(then, now, passes):
    assert (differences(then, now, fits=is_extended) == []) is passes


def test_a_run_names_the_very_field_that_differs():
    then = {"signature": {"metrics": "old", "split": "test"}, "intervals": {"bleu": [1.0, 2.0]}}
    now = {"signature": {"metrics": "new", "split": "test", "added": 1}}
    assert differences(then, now | {"intervals": {"bleu": [1.0, 2.0, 3.0]}}) == [
        "('signature', 'metrics'): was \"old\", is \"new\"",
        "('intervals', 'bleu'): was [1.0, 2.0], is [1.0, 2.0, 3.0]",
    ]


def test_a_correction_pins_its_new_value_and_nothing_else():
    pins = corrected({"run": {"a": 1, "b": 2}}, [Correction(("run",), {"a": 3}, "It was wrong.")])
    assert differences(pins, {"run": {"a": 3, "b": 2}}) == []
    assert len(differences(pins, {"run": {"a": 1, "b": 3}})) == 2


def test_a_new_signature_is_pinned_everywhere_but_in_stored_files():
    pins = {"runs": {"a": "tok:x|empty:0", "b": "tok:y"}, "stored": {"a": "tok:x"}}
    assert corrected(pins, [Resigning("tok:x", "tok:z", "It was wrong.")]) == {
        "runs": {"a": "tok:z|empty:0", "b": "tok:y"},
        "stored": {"a": "tok:x"},
    }


def test_a_networks_outputs_may_differ_by_rounding_alone():
    assert differences({"score": 0.5}, {"score": 0.50001}, fits=is_close) == []
    assert len(differences({"score": 0.5}, {"score": 0.501}, fits=is_close)) == 1


@dataclass
class Recipe:
    steps: int = 1
    sizes: dict = field(default_factory=lambda: {"batch": 8})


def test_a_dataclass_is_pinned_with_its_defaults():
    described = names.described_class(Recipe, [])
    assert (described["()"], described["steps="]) == ("steps= sizes=", 1)
    assert described["sizes="] == {"batch": 8}
