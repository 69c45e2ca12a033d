"""Today's code against each release's pins. Never regenerate a pin: add to pins/corrections.py."""

import copy
import json
from pathlib import Path

import pytest
from pins import commands, llm, models, names, runs, stored
from pins.comparison import GONE, corrected, differences, is_close, is_extended, is_same, value_at
from pins.corrections import CORRECTIONS
from pins.workspace import workspace

from parlai_empathy.runs import load_run

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("release_*"))
COST_KEYS = ("llm_requests", "llm_prompt_tokens", "llm_answer_tokens")


def read_pins(release):
    return {path.stem: json.loads(path.read_text()) for path in release.glob("*.json")}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def pins(release):
    return corrected(read_pins(release), CORRECTIONS)


@pytest.fixture
def in_workspace(tmp_path):
    with workspace(tmp_path / "workspace"):
        yield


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


def test_golden_runs_give_the_same_figures_signatures_and_intervals(pins, in_workspace):
    assert_kept(pins, ("runs",), runs.observe())


def test_a_server_is_sent_the_same_requests(pins, in_workspace):
    with llm.stand_in() as server:
        cases, _ = llm.observe(server, pins["llm"])
    assert_kept(pins, ("llm",), cases)


def test_a_released_cache_answers_every_request(release, pins, in_workspace):
    cache = json.loads((release / "llm_cache" / "packed.json").read_text())
    llm.write_judged_runs()
    with llm.stand_in() as server:
        llm.restore_cache(cache, read_pins(release)["llm"], server.url)
        cases = {name: llm.run_case(name, server) for name in pins["llm"]}
    unpaid = copy.deepcopy(pins)
    for case in unpaid["llm"].values():
        case["requests"] = {"count": 0}
        report = case.get("report", {})
        report.update({key: 0 for key in COST_KEYS if key in report})
    assert_kept(unpaid, ("llm",), cases)


@pytest.mark.parametrize("kind", stored.FORMATS)
def test_stored_files_hold_what_they_held(release, pins, in_workspace, kind):
    stored.unpack(release)
    fits = is_close if kind == "rater" else is_same
    assert_kept(pins, ("stored", kind), stored.FORMATS[kind](), fits)


def test_stored_models_answer_sign_and_resume_as_they_did(release, pins, in_workspace):
    assert_kept(pins, ("models",), models.observe(release / "models"), is_close)


@pytest.mark.parametrize("name", stored.RUNS)
def test_a_stored_run_opens_whole(release, name):
    path = release / "stored" / f"{name}.json"
    saved, run = json.loads(path.read_text()), load_run(path)
    assert (run.report, run.signature) == (saved["report"], saved["signature"])
    assert (run.opt, run.seconds) == (saved["opt"], saved.get("seconds"))
    assert differences(saved.get("tables", []), names.plain(run.tables)) == []
    assert names.plain(run.intervals) == saved.get("intervals", {})


@pytest.mark.parametrize("correction", CORRECTIONS, ids=lambda correction: correction.reason)
def test_each_correction_changes_a_pinned_value(correction):
    assert any(correction.applied(pins) != pins for pins in map(read_pins, RELEASES))


def test_a_run_whose_figures_were_corrected_has_a_new_signature(release, pins):
    for name, then in read_pins(release)["runs"].items():
        now = pins["runs"][name]
        assert now == then or now["signature"] != then["signature"], name
