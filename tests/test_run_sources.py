"""No command that is given a run writes over a file that the run was made from."""

import json
from pathlib import Path

import pytest
from parlai.scripts.eval_model import EvalModel

from parlai_empathy.core.runs import load_run, refuse_run_sources, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.report import write_report
from parlai_empathy.scoring import score
from parlai_empathy.scripts.judge import EmpathyJudge
from parlai_empathy.scripts.study import EmpathyStudy

RATINGS = "item,system,rater,empathy\nc1,x,ann,4\nc2,x,ann,5\n"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data", "runs"):
        Path(name).mkdir()


def made_from(opt, name="runs/run.json", **fields):
    save_run(Path(name), {}, make_signature(fields, {}), opt)
    return [load_run(Path(name))]


def test_a_report_spares_the_ratings_from_any_folder_and_replaces_their_namesake(monkeypatch):
    for folder in ("data", "runs"):
        Path(folder, "ratings.csv").write_text(RATINGS)
    EmpathyStudy.main("analyze", "data/ratings.csv", "-rf", "runs/human.json")
    monkeypatch.chdir("runs")
    with pytest.raises(EmpathyError, match=r"the run human\.json was made from it"):
        write_report([Path("human.json")], Path("../data/ratings.csv"))
    assert Path("../data/ratings.csv").read_text() == RATINGS
    write_report([Path("human.json")], Path("ratings.csv"))
    assert "Mean ratings" in Path("ratings.csv").read_text()


def test_ratings_that_only_the_signature_names_are_spared():
    Path("runs/ratings.csv").write_text(RATINGS)
    runs = made_from({}, task="human_ratings", source="ratings.csv")
    with pytest.raises(EmpathyError, match="was made from it"):
        refuse_run_sources(["runs/ratings.csv"], runs)


@pytest.mark.parametrize(
    "task",
    [{"task": "empathy_file", "file": "data/c.jsonl"}, {"task": "empathy_file:file=data/c.jsonl"}],
)
def test_the_judge_spares_a_runs_conversations(task):
    pairs = [{"context": f"Day {n} was bad.", "response": f"Sorry about {n}."} for n in range(3)]
    Path("data/c.jsonl").write_text(text := "".join(f"{json.dumps(pair)}\n" for pair in pairs))
    saved = {"report_filename": "runs/a.json", "world_logs": "runs/a.jsonl"}
    EvalModel.main(**task, **saved, model="fixed_response", fixed_response="Oh.")
    with pytest.raises(EmpathyError, match="was made from it"):
        EmpathyJudge.main("--runs", "runs/a.json", "--rater", "r.json", "-rf", "data/c.jsonl")
    assert Path("data/c.jsonl").read_text() == text


def test_a_scored_file_of_replies_is_spared():
    Path("data/replies.csv").write_text("reply\n" + "Oh no.\n" * 111)
    score(Path("data/replies.csv"), task="empathy_sample").save(Path("runs/a.json"))
    with pytest.raises(EmpathyError, match="was made from it"):
        write_report([Path("runs/a.json")], Path("data/replies.csv"))


@pytest.mark.parametrize(
    ("opt", "source"),
    [
        ({"model_file": "data/model"}, "data/model.opt"),
        ({"pool": "ed,data/pool.csv"}, "data/pool.csv"),
        ({"file": "data"}, "data/test.csv"),
        ({"llm": "data"}, "data/config.json"),
        ({"runs": ["a=runs/judged.json"]}, "data/pool.csv"),
    ],
)
def test_what_the_options_name_is_spared_and_its_neighbour_is_not(opt, source):
    for name in ("data/model", source, "data/model.report.csv"):
        Path(name).write_text("text")
    made_from({"pool": "data/pool.csv"}, "runs/judged.json")
    runs = made_from(opt)
    refuse_run_sources(["data/model.report.csv", "data/new.csv", None], runs)
    with pytest.raises(EmpathyError, match=f"{source}: the run"):
        refuse_run_sources([source], runs)
