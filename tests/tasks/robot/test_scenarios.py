import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.errors import EmpathyError
from parlai_empathy.scripts.scenarios import EmpathyScenarios
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.scenarios.drafting import labelled_lines

PROFILE = ("Personality", "Profession", "Hobbies", "Social Relationships", "Life Experiences")


def author(prompt):
    """Story 2 uses an unknown action, 3 is a test item, 4 repeats 1, and 5 is not ranked."""
    number = int(re.search(r"number (\d+)", prompt)[1])
    if prompt.startswith("Invent"):
        return "\n".join(f"**{label}:** kind {number}" for label in PROFILE)
    if "story number" in prompt:
        said = {3: "Well, the day 0 is over.", 4: "Sigh 1."}.get(number, f"Sigh {number}.")
        return f'Sure!\nScenario: She lost key number {number}.\nDialogue: "{said}"'
    if "Better:" in prompt:
        better = 1 if "Response 1: <get_tea" in prompt else 2
        return "Both." if number == 5 else f"Explanation: Tea warms.\nBetter: Response {better}"
    other = "fly" if number == 2 else "sit_sofa"
    return (
        'Response 1: <get_tea_puton_table>, <dialogue>:"Tea?"\nPlan 1: Bring tea.\n'
        f'Response 2: <{other}>, <dialogue>:"Sit."\nPlan 2: Sit down.'
    )


@pytest.fixture
def write(home, llm_server, tmp_path):
    llm_server.script = author

    def run(name="new", **flags):
        flags = {"llm": "m", "llm_url": llm_server.url, "count": 6, **flags}
        EmpathyScenarios.main(write=tmp_path / name, **flags)
        return json.loads((tmp_path / name / "train.json").read_text())

    return run


def test_only_checked_items_are_kept_and_all_are_marked(write, tmp_path, capsys, llm_server):
    records = write()
    assert [r["dialogue"] for r in records] == [f"Sigh {n}." for n in (1, 6, 7, 8, 9, 10)]
    assert {(r["origin"], r["written_by"]) for r in records} == {("model-written", "m")}
    dropped = re.findall(r"1 dropped: (.*)", capsys.readouterr().out)
    assert dropped == ["responses: unknown_action", "test_item", "repeat", "ranking: unreadable"]
    assert {tuple(r["rank"]) for r in records} == {(1, -1), (-1, 1)}
    split = robot.load("train", scenarios=tmp_path / "new")
    assert split.origin == "model-written"
    assert {item.responses[0].plan for item in split.items} == {"Bring tea."}
    assert "comes home" not in "".join(llm_server.prompts)


def test_a_stopped_run_goes_on_to_the_same_items(write, llm_server, monkeypatch, tmp_path):
    with pytest.raises(EmpathyError, match="reached --llm-max-requests"):
        write(batchsize=1, llm_max_requests=9)
    assert len(json.loads((tmp_path / "new" / "train.json").read_text())) == 1
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "another cache"))
    llm_server.requests.clear()
    resumed = write(batchsize=3)
    assert not any("(story number 1)" in prompt for prompt in llm_server.prompts)
    llm_server.requests.clear()
    assert write(count=2) == resumed and not llm_server.requests
    assert write("at once") == resumed
    with pytest.raises(EmpathyError, match="was begun with seed 0"):
        write(seed=1)


def test_a_weak_model_and_a_taken_folder_end_in_one_line(write, llm_server, home, tmp_path):
    llm_server.script = lambda prompt: "No."
    with pytest.raises(EmpathyError, match="only 0 of 5 drafts passed"):
        write(count=1)
    assert not (tmp_path / "new" / "train.json").exists()
    with pytest.raises(EmpathyError, match="holds something else"):
        write(home)


def test_refused_and_failing_drafts_are_counted_and_the_run_finishes(write, llm_server, capsys):
    troubles = {
        "(story number 1)": {"choice": {"finish_reason": "content_filter"}},
        "(story number 2)": {"status": 400, "body": '{"error": {"message": "cannot tokenise"}}'},
    }
    llm_server.script = lambda p: next((troubles[t] for t in troubles if t in p), None) or author(p)
    with pytest.raises(EmpathyError, match=r"draft 1, scenario: .*--llm-skip-failures"):
        write(count=2)
    assert len(write(count=2, llm_skip_failures=True)) == 2
    dropped = re.findall(r"1 dropped: (.*)", capsys.readouterr().out)
    assert {"scenario: refused", "scenario: failed"} <= set(dropped)


def test_outputs_are_checked_before_any_work(write, llm_server, train, tmp_path):
    items = tmp_path / "items.jsonl"
    items.write_text(json.dumps(train))
    with pytest.raises(EmpathyError, match="cannot write"):
        write("items.jsonl/new")
    assert not llm_server.requests
    with pytest.raises(EmpathyError, match="is read by this command"):
        EmpathyScenarios.main(export_chat=items, scenarios=items)
    assert json.loads(items.read_text()) == train


@given(
    st.text(" ab1:*\n", max_size=30), st.sampled_from(["{}: ", "**{}:** ", "1. {}:\n", "- {} : "])
)
def test_labelled_lines_survive_markup_and_chatter(chatter, form):
    text = f"{chatter}\n{form.format('Plan 1')}Tea: hot.\n{form.format('plan 2')}Rest.\n{chatter}"
    assert labelled_lines(text, ["Plan 1", "Plan 2"]) == ["Tea: hot.", "Rest."]
    assert labelled_lines(chatter, ["Plan 1"]) is None


def test_chats_hold_the_prompts_of_evaluation_and_no_test_item(
    train, tmp_path, evaluate, served, llm_server
):
    def export(**flags):
        EmpathyScenarios.main(export_chat=tmp_path / "chat.jsonl", **flags)
        return [json.loads(x) for x in (tmp_path / "chat.jsonl").read_text().splitlines()]

    chats = export()
    assert len(chats) == 30 and "Well, the day" not in json.dumps(chats)
    evaluate(datatype="valid", **served)
    valid = [chat["messages"] for chat in export(stage="actions", split="valid")]
    assert [asked["content"] for asked, _ in valid] == llm_server.prompts
    assert valid[0][1] == {"role": "assistant", "content": train[0]["empathy_goal"]["1"]}


def test_simulate_keeps_only_items_whose_responses_run(write, in_house, capsys):
    # In script 1 the person holds the mug, which one response of every draft fetches.
    assert 1 in {record["action_id"] for record in write()}
    records = write(**in_house)
    assert len(records) == 6 and 1 not in {record["action_id"] for record in records}
    assert all(record["simulation"].startswith("house:") for record in records)
    assert "dropped: simulation: held_by_person" in capsys.readouterr().out
    with pytest.raises(EmpathyError, match="was written with --simulate"):
        write()
