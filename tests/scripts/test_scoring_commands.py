"""The three commands, on runs that ParlAI's own `eval_model` saved."""

import json
import shutil

import pytest
from parlai.scripts.eval_model import EvalModel

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.ranking import RANKING_KEYS
from parlai_empathy.metrics.replies import REPLY_KEYS
from parlai_empathy.scoring import compare, score
from parlai_empathy.scripts.compare import EmpathyCompare
from parlai_empathy.scripts.report import EmpathyReport
from parlai_empathy.scripts.score import EmpathyScore


def evaluate(path, **options):
    defaults = {"task": "empathy_sample", "datatype": "test", "model": "empathy/lexical"}
    logs = str(path.with_suffix(".jsonl"))
    EvalModel.main(report_filename=str(path), world_logs=logs, **(defaults | options))
    return path


def assert_same_figures(scores, run, keys):
    printed = json.loads(run.read_text())["report"]
    assert {key: scores.figures[key].value for key in keys} == {key: printed[key] for key in keys}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return evaluate(tmp_path_factory.mktemp("runs") / "tfidf.json", batchsize=8, datatype="valid")


def test_logged_replies_give_the_very_figures_of_eval_model(run, tmp_path):
    alone = shutil.copy(run.with_suffix(".jsonl"), tmp_path)
    for source in (run, run.with_suffix(".jsonl"), alone):
        assert_same_figures(score(source), run, REPLY_KEYS + RANKING_KEYS)


def test_so_do_tokenised_replies(tmp_path):
    reply = "i ' m sorry , that ' s hard ."
    run = evaluate(tmp_path / "a.json", model="fixed_response", fixed_response=reply)
    scores = score(run)
    assert_same_figures(scores, run, REPLY_KEYS)
    assert "--retokenize true" in str(scores)


def test_logs_without_ids_are_matched_by_context(run, tmp_path):
    episodes = [json.loads(line) for line in run.with_suffix(".jsonl").read_text().splitlines()]
    for asked, _ in (pair for episode in episodes for pair in episode["dialog"]):
        del asked["conv_id"], asked["turn"]
    path = tmp_path / "stock.jsonl"
    path.write_text("\n".join(map(json.dumps, episodes)))
    figures = score(path).figures
    assert figures.items() <= score(run).figures.items()
    assert {*REPLY_KEYS, *RANKING_KEYS} <= figures.keys()
    path.write_text("\n".join(map(json.dumps, episodes + episodes[:1])))
    with pytest.raises(EmpathyError, match="line 33: repeats line 1"):
        score(path, split="valid")


def test_from_contexts_to_a_report(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data = ["-t", "empathy_sample", "-dt", "valid"]
    EmpathyScore.main("--export-contexts", "in.jsonl", *data)
    inputs = map(json.loads, (tmp_path / "in.jsonl").read_text().splitlines())
    (tmp_path / "echo.txt").write_text("\n".join(record["context"][-1] for record in inputs))
    EmpathyScore.main("echo.txt", *data, "--breakdown", "--report-filename", "echo.json")
    EmpathyCompare.main("echo.json", str(run), "--metrics", "avg_bleu", "dist_2")
    EmpathyReport.main("echo.json", str(run), "--out", "tables.md")
    printed = capsys.readouterr().out
    for text in ("95% interval", "signature: format=1", "By emotion", "104 shared examples"):
        assert text in printed
    assert (tmp_path / "tables.md").read_text().count("Leaderboard") == 1


def test_a_label_run_gets_intervals_and_a_test(tmp_path, sample_folder):
    shutil.copytree(sample_folder, tmp_path / "empatheticdialogues")
    task = {"task": "empathy_situations", "empathy_data": str(tmp_path)}
    right = evaluate(tmp_path / "right.json", model="repeat_label", **task)
    sad = evaluate(tmp_path / "sad.json", model="fixed_response", fixed_response="Sad.", **task)
    [found] = compare([right, sad], metrics=["f1_macro"]).differences
    assert found.significant
    assert found.difference.value == pytest.approx(100 - load_run(sad).report["f1_macro"])
    assert_same_figures(score(sad), sad, ["accuracy", "f1_weighted", "f1_micro", "f1_macro"])
    lone_logs = shutil.copy(sad.with_suffix(".jsonl"), tmp_path / "lone.jsonl")
    with pytest.raises(EmpathyError, match="holds labels, not replies"):
        score(lone_logs)


def test_each_system_of_a_result_file_is_saved(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("Context:['hi']\nA+b: no .\nBeam: yes .\nRef: yes .\n")
    EmpathyScore.main(str(path), "--references", str(path), "-rf", str(tmp_path / "x.json"))
    runs = {p.name: json.loads(p.read_text()) for p in tmp_path.glob("*.json")}
    found = {name: run["report"]["rouge_l_f"] for name, run in runs.items()}
    assert found == {"x-a-b.json": 0, "x-beam.json": 100}


def test_a_refusal_is_one_line(run_parlai, tmp_path):
    (tmp_path / "few.txt").write_text("Hello.\n")
    done = run_parlai("empathy_score", tmp_path / "few.txt", "-t", "empathy_sample")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "reply 2 is missing" in done.stderr.splitlines()[-1]
