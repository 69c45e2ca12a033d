"""`parlai empathy_study`, with real runs and real agents."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from parlai.scripts.eval_model import EvalModel

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.scripts.study import EmpathyStudy
from parlai_empathy.scripts.study_agents import load_agent

LEXICAL = "-m empathy/lexical --pool sample"


def command(*args):
    EmpathyStudy.main(*map(str, args))


def test_from_a_saved_run_to_a_run_for_the_report(tmp_path, capsys):
    run, folder = tmp_path / "lexical.json", tmp_path / "study"
    EvalModel.main(
        *f"-t empathy_sample -dt test {LEXICAL} -rf {run} --world-logs {run}l".split(),
    )
    command("create", folder, "--runs", run, "--items", 4, "--checks", 0, "--min-seconds", 0)
    assert "lexical, gold; 4 ratings a system" in capsys.readouterr().out
    serve = [Path(sys.executable).with_name("parlai"), "empathy_study", "serve", folder]
    with subprocess.Popen([*serve, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(line for line in server.stdout if "/join/" in line).split()[-1]
            assert link.startswith("http://127.0.0.1:")
            for score in (2, 4):
                with httpx.Client(follow_redirects=True, trust_env=False) as client:
                    page = client.post(link, data={"consent": "yes"})
                    while item := re.search(r'name="item" value="(\w+)"', page.text):
                        scores = {f"q_{a}": score for a in ("empathy", "relevance", "fluency")}
                        page = client.post(page.url, data={"item": item[1], **scores})
            command("status", folder)
        finally:
            server.send_signal(signal.SIGTERM)
    assert [path.name for path in folder.iterdir()] == ["study.sqlite"]
    assert server.returncode == 0 and "lexical: 4 of 4" in capsys.readouterr().out
    command("export", folder, "--out", tmp_path / "csv")
    for source in (folder, tmp_path / "csv/ratings.csv"):
        command("analyze", source, "-rf", tmp_path / f"{source.stem}.json")
    direct, by_csv = (load_run(tmp_path / name) for name in ("study.json", "ratings.json"))
    assert direct.report["lexical/empathy"] == 3 and direct.report == by_csv.report
    assert direct.signature["ratings_hash"] == by_csv.signature["ratings_hash"]
    assert "Mean ratings" in capsys.readouterr().out


def test_a_chat_study_refuses_an_agent_that_has_changed(tmp_path):
    pool, folder = tmp_path / "pool.txt", tmp_path / "study"
    pool.write_text("I am sorry.\nHow good!\n")
    agents = ["--agent", f"own=-m empathy/lexical --pool {pool}", "--agent", f"sample={LEXICAL}"]
    command("create", folder, "--kind", "chat", "--situations", "sample", "--items", 5, *agents)
    with Study(folder) as study:
        assert study.design.is_comparison and all(item.situation for item in study.design.items)
    pool.write_text("Something else.\n")
    with pytest.raises(EmpathyError, match="the agent own is not the one"):
        command("serve", folder, "--port", 0)


def test_an_agent_hears_one_conversation_whole():
    respond, _ = load_agent("lexical", LEXICAL)
    told = "My dog died last week and I miss him."
    first = respond([told])
    respond(["I got the job!"])
    assert respond([told]) == first != respond([told, first, told])
    echo, _ = load_agent("echo", "-m repeat_query")
    assert echo(["One", "One", "Two"]) == "Two"


def test_collection_settings_and_rubric_are_stored(tmp_path):
    rubric = tmp_path / "rubric.json"
    rubric.write_text(json.dumps({"consent": "Ours."}))
    command("create", tmp_path, "--kind", "collection", "--rubric", rubric, "--seed", 7)
    with Study(tmp_path) as study:
        assert (study.design.rubric.consent, study.design.settings.seed) == ("Ours.", 7)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("create", "ACTION STUDY"),
        ("create NEW", "create needs --runs"),
        ("create NEW --live", "--live: is for publish"),
        ("create NEW --turns 2", "--turns: is for --kind chat, not likert"),
        ("create NEW --min-seconds nan", "give a number from 0"),
        ("create NEW --runs a/x.json b/x.json", "two systems are named x"),
        ("create NEW --kind chat --agent lexical", "write NAME="),
        ("create NEW --kind chat --situations sample --agent x=--nonsense", "--agent x: "),
        ("serve NEW", "not a study"),
        ("serve OLD --port 99999", "cannot listen there"),
        ("analyze NEW", "no such file"),
        ("analyze OLD", "has no ratings that count"),
        ("estimate OLD", "estimate needs --reward"),
        ("export OLD --format acute_eval --out NEW", "needs a pairwise study"),
        ("import OLD --format mturk --input NEW", "add --live"),
    ],
)
def test_bad_commands_give_one_line(make_study, tmp_path, line, cause):
    paths = {"NEW": tmp_path / "new", "OLD": make_study().folder}
    with pytest.raises(EmpathyError, match=cause):
        command(*(paths.get(word, word) for word in line.split()))
    assert not paths["NEW"].exists()
