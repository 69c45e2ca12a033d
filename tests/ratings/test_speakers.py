"""Raters and judges see who said what, where two sides do not take turns."""

import json
import re

import pytest

from parlai_empathy.core.runs import load_run, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.rubric import LIKERT
from parlai_empathy.ratings.study.crowds import crowdsourcing_export, hits
from parlai_empathy.ratings.study.design import Settings
from parlai_empathy.ratings.study.planning import plan_replies
from parlai_empathy.ratings.study.store import Study, create_study
from parlai_empathy.scripts.judge import EmpathyJudge

LINES = ("I lost my job.", "Oh no.", "When was that?")
ROLES = ("user", "assistant", "assistant")
NAMED = "Speaker: I lost my job.\nListener: Oh no.\nListener: When was that?"
UNNAMED = "- I lost my job.\n- Oh no.\n- When was that?"
IN_TURNS = "Speaker: I lost my job.\nListener: Oh no.\nSpeaker: When was that?"


@pytest.fixture
def make_run(tmp_path):
    def make(task, roles, lines=LINES):
        asked = {"text": "\n".join(lines), "roles": roles, "eval_labels": ["Take your time."]}
        logs = tmp_path / "run.jsonl"
        logs.write_text(json.dumps({"dialog": [[asked, {"text": "I am here."}]]}) + "\n")
        save_run(tmp_path / "run.json", {}, make_signature({"task": task}, {}), {}, logs)
        return load_run(tmp_path / "run.json")

    return make


@pytest.mark.parametrize(
    ("task", "roles", "speakers", "shown"),
    [
        ("empathy_esconv", ROLES, True, NAMED),
        ("empathy_esconv", ROLES, False, UNNAMED),
        ("empathy_esconv", None, False, UNNAMED),
        ("empathy_file", ROLES, False, NAMED),
        ("empathy_file", None, False, IN_TURNS),
    ],
)
def test_a_judge_is_told_the_speakers(make_run, llm_server, tmp_path, task, roles, speakers, shown):
    flags = f"--items 1 --llm m --llm-url {llm_server.url} --speakers {speakers}".split()
    judged = tmp_path / "judged.json"
    EmpathyJudge.main("--runs", str(make_run(task, roles).path), *flags, "-rf", str(judged))
    assert [f"\n\n{shown}\n\n" in prompt for prompt in llm_server.prompts] == [True] * 3
    assert ("speakers_hash" in load_run(judged).signature) == (shown == NAMED)


@pytest.mark.parametrize("roles", [[], None])
def test_an_opening_reply_is_the_same_item_in_old_and_new_logs(make_run, roles):
    runs = {"mine": make_run("empathy_esconv", roles, lines=())}
    (item,) = plan_replies("likert", runs, False, Settings(items=1), LIKERT).items
    assert item.context == [""]


def test_speakers_that_were_not_logged_are_not_guessed(make_run, llm_server):
    flags = f"--items 1 --llm m --llm-url {llm_server.url} --speakers true".split()
    with pytest.raises(EmpathyError, match="do not say who spoke"):
        EmpathyJudge.main("--runs", str(make_run("empathy_esconv", None).path), *flags)


@pytest.mark.parametrize(
    ("roles", "names", "exported"),
    [(ROLES, ["Speaker", "Listener", "Listener"], NAMED), (None, ["", "", ""], UNNAMED)],
)
def test_raters_see_the_speakers_or_no_names(make_run, tmp_path, roles, names, exported):
    runs = {"mine": make_run("empathy_esconv", roles)}
    create_study(tmp_path / "s", plan_replies("likert", runs, False, Settings(items=1), LIKERT))
    with Study(tmp_path / "s") as study:
        page = hits.batch_fields(study.design, 0)["items"]
        crowdsourcing_export.export_turn_annotations(study, tmp_path / "out")
    said = {text: name for name, text in re.findall(r"<b>(\w*)</b> <span[^>]*>([^<]*)", page)}
    assert [said[line] for line in LINES] == names
    assert [name for text, name in said.items() if "attic" in text] == names[:1]
    assert exported.replace("\n", " | ") in (tmp_path / "out/data_empathy.jsonl").read_text()
