"""Today's code against each release's pins. Never regenerate a pin: add to CORRECTIONS."""

import json
from pathlib import Path

import pytest
from pins import commands, names
from pins.comparison import GONE, Correction, corrected, differences, is_extended, is_same, value_at

#: Every released value that was changed on purpose. A failing test prints the path and the value.
CORRECTIONS: list[Correction] = []

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("release_*"))


def read_pins(release):
    return {path.stem: json.loads(path.read_text()) for path in release.glob("*.json")}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def pins(release):
    return corrected(read_pins(release), CORRECTIONS)


def assert_kept(pins, path, observed, fits=is_same):
    pinned = value_at(pins, path)
    assert pinned and pinned != GONE, f"nothing is pinned at {path}"
    changes = differences(pinned, json.loads(json.dumps(observed)), path, fits)
    if changes:
        pytest.fail("\n".join(["These differ from the release:", *changes]), pytrace=False)


def test_names_arguments_defaults_and_constants_are_kept(pins):
    assert_kept(pins, ("names",), names.observe(pins["names"]), is_extended)


def test_flags_presets_prompts_and_routes_are_kept(pins, tmp_path):
    assert_kept(pins, ("commands",), commands.observe(tmp_path), is_extended)


def test_each_correction_changes_a_pinned_value_and_says_why():
    released = [read_pins(release) for release in RELEASES]
    assert released
    for path, value, reason in CORRECTIONS:
        assert any(value_at(pins, path) not in (GONE, value) for pins in released), path
        assert reason, path
