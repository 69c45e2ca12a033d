"""Scoring, comparing and reporting know no task: a user's own, with its metric, gets the same."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import parlai_empathy
from parlai_empathy import EmpathyError, compare, evaluate, score
from parlai_empathy.cli.program import main
from parlai_empathy.core import registry
from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora.candidates import CandidateDraw
from parlai_empathy.report import write_report
from parlai_empathy.scoring import export_contexts

TASK = """
from parlai_empathy import Column, Metric, Prompt, Sample, Task, TaskSettings, Turn, setting
from parlai_empathy.core.intervals import Fixed


class NamesTopic(Metric):
    name = "names_topic"
    # The second key is also that of a metric of replies.
    columns = (
        Column("on_topic", "On topic (%)", scale=100, whole=1, ranks=True),
        Column("mean_length", "Letters"),
    )

    def score(self, records):
        return [
            {"on_topic": r.sample.gold["topic"] in r.reply, "mean_length": len(r.reply)}
            for r in records
        ]


class Longest(Metric):
    name = "longest"
    columns = (Column("longest", "Longest"),)

    def figures(self, records, resampler):
        return {"longest": Fixed(max(len(record.reply) for record in records))}


class ChatSettings(TaskSettings):
    size: int = setting(40, "The number of samples.")


class Chats(Task):
    name = "chats"
    Settings = ChatSettings
    metrics = (NamesTopic, Longest)

    def samples(self):
        for n in range(self.settings.size):
            turns = [Turn("user", f"Day {n}."), Turn("user", "Bad one."), Turn("assistant", "Oh.")]
            gold = {"topic": "work" if n % 4 else "home"}
            # Two samples share each id.
            yield Sample(Prompt(turns), [f"Sorry about day {n}."], f"c{n // 2}", gold=gold)

    @classmethod
    def caveats(cls, signature):
        return ["These chats are made up."]
"""
METRIC = """
from parlai_empathy import Column, Metric, Settings, setting


class MarkSettings(Settings):
    mark: str = setting("?", "The mark to look for.")


class Marks(Metric):
    name = "marks"
    Settings = MarkSettings
    columns = (Column("marked", "Marked (%)", scale=100, whole=1),)

    def score(self, records):
        return [{"marked": self.settings.mark in record.reply} for record in records]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("chats.py").write_text(TASK)
    Path("marks.py").write_text(METRIC)
    for names in (registry.TASKS, registry.METRICS):
        monkeypatch.setattr(names, "_from_files", {})


def forget_the_code():
    for names in (registry.TASKS, registry.METRICS):
        names._from_files.clear()
    for name in ("chats.py", "marks.py"):
        Path(name).write_text("raise SystemExit('imported')")


def tables(runs):
    write_report(runs, "tables.md")
    return Path("tables.md").read_text()


@pytest.mark.parametrize("package", ["scoring", "report", "ratings"])
def test_no_task_is_named(package):
    names = re.compile("|".join([*registry.TASKS.ours, r"robot(?!s\b)"]), re.IGNORECASE)
    files = (Path(parlai_empathy.__file__).parent / package).rglob("*")
    sources = [path for path in files if path.suffix in (".py", ".html", ".js", ".css")]
    assert sources
    assert {path.name: hits for path in sources if (hits := names.findall(path.read_text()))} == {}


def test_a_file_scores_as_the_evaluation_does():
    evaluated = evaluate("chats.py", lambda messages: "Is it work?", add_metrics="marks.py")
    scored = score(["Is it work?"] * 40, task="chats.py", add_metrics="marks.py")
    assert scored.figures == evaluated.figures
    assert {key: figure.value for key, figure in scored.figures.items()} == {
        "on_topic": 0.75,
        "mean_length": 11,
        "longest": 11,
        "marked": 1,
    }
    measured = {key: value for key, value in evaluated.signature.items() if key != "model"}
    assert measured == {key: scored.signature[key] for key in measured}
    assert "These chats are made up." in scored.notes
    assert {d.p_value for d in compare([evaluated, scored]).differences} == {1}


def test_saved_runs_are_compared_and_reported_without_the_code():
    for name in ("work", "home"):
        score([f"{name}?"] * 40, task="chats.py", add_metrics="marks.py").save(f"{name}.json")
    forget_the_code()
    frame = compare(["work.json", "home.json"]).to_frame().set_index("metric")
    assert list(frame.index) == ["on_topic", "mean_length", "marked"]
    assert frame.loc["on_topic", ["first_value", "second_value"]].tolist() == [0.75, 0.25]
    assert frame.loc["on_topic", "low"] < 0.5 < frame.loc["on_topic", "high"]
    with pytest.raises(EmpathyError, match="metrics longest: not in the logs .* with an interval"):
        compare(["work.json", "home.json"], metrics=["longest"])
    text = tables(["home.json", "work.json"])
    assert "| Run | Examples | On topic (%) | Letters | Longest | Marked (%) |" in text
    assert re.search(r"\| work \| 40 \| 75.00 \[.*\| 5.00 \| 100.00 \[.*\n\| home \|", text)
    assert "| On topic (%) | work | home | 50.00 [" in text
    assert "BLEU" not in text and "| Longest | work |" not in text


def test_a_run_never_makes_us_import_a_file():
    score(["a?"] * 40, task="chats.py", add_metrics="marks.py").save("run.json")
    forget_the_code()
    content = json.loads(Path("run.json").read_text())
    content["signature"] |= {"task": "chats.py", "add_metrics": "marks.py"}
    content["opt"] |= {"task": "chats.py", "add_metrics": "marks.py"}
    Path("run.json").write_text(json.dumps(content))
    assert compare(["run.json", "run.json"]).examples == 40
    assert "Marked" in tables(["run.json"])
    assert score("run.json").figures["marked"].value == 1


def test_samples_that_share_an_id_pair_up_in_any_order_of_the_logs():
    result = evaluate("chats.py", lambda messages: messages[0]["content"])
    shuffled = replace(result, records=result.records[::-1], name="shuffled")
    assert {d.p_value for d in compare([result, shuffled]).differences} == {1}


def test_the_command_takes_the_flags_of_the_task_and_the_metric(capsys):
    Path("replies.txt").write_text("work!\n" * 8)
    flags = "score replies.txt -t chats.py --size 8 --add-metrics marks.py --mark ! -rf run.json"
    assert main(flags.split()) == 0
    run = load_run(Path("run.json"))
    assert (run.report["marked"], run.signature["metric_marks"]) == (1, "version:1|mark:!")
    assert main([*flags.split()[:-1], "marks.py"]) == 1
    assert "marks.py: is read by this command" in capsys.readouterr().err
    assert Path("marks.py").read_text() == METRIC


def test_metrics_may_be_classes_or_objects():
    marks = registry.METRICS.find("marks.py")
    for given, keywords in ((marks, {"mark": "!"}), ([marks(mark="!")], {})):
        scores = score(["a!", "b?"], references=["a", "b"], add_metrics=given, **keywords)
        assert scores.figures["marked"].value == 0.5
    with pytest.raises(EmpathyError, match="two metrics have the column marked"):
        score(["a"], references=["a"], add_metrics=[marks(), marks(mark="!")])
    with pytest.raises(EmpathyError, match="add_metrics top_labels: needs the model"):
        score(["a"], references=["a"], add_metrics="top_labels")


def test_scoring_a_run_again_keeps_an_added_metric_only_while_its_text_is_the_same():
    first = score(["a? </s>", "b"], references=["a", "b"], add_metrics="marks.py")
    first.save("run.json")
    forget_the_code()
    again, stripped = score("run.json"), score("run.json", strip_markers=True)
    assert (again.figures, again.signature) == (first.figures, first.signature)
    assert "marked" not in stripped.figures and "metric_marks" not in stripped.signature
    assert "marked is left out" in str(stripped)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"protocl": "moel"}, "score has no option protocl; did you mean protocol?"),
        ({"task": "chats.py", "sise": 2}, "did you mean size?"),
        ({"task": "empathy_sample:protocol=moel"}, "score has no option protocol"),
        ({"task": "empathy_sample", "subset": 2}, "score has no option subset"),
        ({"task": "chats.py:size=1", "protocol": "moel"}, "protocol is not for task chats"),
    ],
)
def test_no_keyword_is_ignored(keywords, message):
    with pytest.raises(EmpathyError, match=re.escape(message)):
        score(["a"], **keywords)


def test_results_are_compared_and_reported_as_their_files_are(replies):
    results = {
        "good": score(replies, task="empathy_sample", name="good"),
        "poor": evaluate("empathy_sample", lambda messages: "I see."),
    }
    for name, result in results.items():
        result.save(f"{name}.json")
    files = ["good.json", "poor.json"]
    assert compare(results) == compare(files) == compare([results["good"], "poor.json"])
    assert tables(results) == tables(files)
    assert list(compare([results["good"]] * 2).figures) == ["good", "good (2)"]
    assert results["good"].to_frame().loc["avg_bleu", "value"] > 0
    assert results["good"].records_frame()["reply"].tolist() == replies
    with pytest.raises(EmpathyError, match="a run must be a saved file or a result"):
        compare([results["good"], replies])


def test_a_file_of_labels_scores_as_the_evaluation_does(sample_folder):
    shutil.copytree(sample_folder, "data/empatheticdialogues")
    task = {"task": "empathy_situations", "empathy_data": "data"}
    evaluated = evaluate(model=lambda m: "Sad." if len(m[0]["content"]) % 2 else "joy!", **task)
    export_contexts("inputs.jsonl", **task)
    rows = list(map(json.loads, Path("inputs.jsonl").read_text().splitlines()))
    assert len(rows[0]["options"]) == 32
    for row, record in zip(rows, evaluated.records, strict=True):
        row["prediction"] = record.reply
    Path("labels.jsonl").write_text("\n".join(map(json.dumps, rows[::-1])))
    scored = score("labels.jsonl", **task)
    assert scored.figures == evaluated.figures and 0 < scored.figures["out_of_set"].value < 1
    assert "name no label count as wrong" in str(scored) and "protocol" not in scored.signature
    assert {d.p_value for d in compare([evaluated, scored]).differences} == {1}
    with pytest.raises(EmpathyError, match="add_metrics bleu: is for replies"):
        score("labels.jsonl", add_metrics="bleu", **task)


def viewer_rows(runs):
    write_report(runs, "report.html")
    [data] = re.findall(r'application/json">(.*?)</script>', Path("report.html").read_text())
    return json.loads(data)["rows"]


def test_the_report_knows_who_said_each_line_and_does_not_guess():
    chats = registry.TASKS.find("chats.py")
    in_words = type("InWords", (chats,), {"name": "in_words", "metrics": ("bleu",)})
    score(["a"] * 40, task=in_words).save("known.json")
    assert viewer_rows(["known.json"])[0]["speakers"] == ["Speaker", "Speaker", "Listener"]
    unknown = score(["a"], references=[{"reference": "a", "context": ["x", "y"]}])
    unknown.save("unknown.json")
    for run in (unknown, "unknown.json"):
        [row] = viewer_rows([run])
        assert (row["context"], row["speakers"]) == (["x", "y"], [])


def test_scoring_draws_no_candidates(replies, monkeypatch):
    monkeypatch.delattr(CandidateDraw, "__call__")
    assert score(replies, task="empathy_sample").signature["examples"] == 111


def test_an_evaluation_and_a_file_get_the_same_bertscore(tiny_encoder):
    reply = "I am so sorry."
    options = {"task": "empathy_sample", "bertscore": tiny_encoder}
    evaluated = evaluate(model=lambda _: reply, add_metrics="bertscore", batchsize=64, **options)
    scored = score([reply] * 111, **options)
    assert evaluated.signature["bertscore"] == scored.signature["bertscore"]
    [difference] = compare([evaluated, scored], metrics=["bertscore_f"]).differences
    assert difference.difference.value == pytest.approx(0, abs=1e-3)
    assert scored.figures["bertscore_f"].value > 0


def test_scoring_against_references_imports_nothing_heavy():
    Path("a.txt").write_text("Hello there.\n")
    code = (
        "import sys; from parlai_empathy.cli.program import main;"
        "main(['score', 'a.txt', '--references', 'a.txt']);"
        "heavy = {'torch', 'jinja2', 'pandas', 'PIL', 'matplotlib', 'sklearn', 'parlai'};"
        "print(heavy & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "avg_bleu" in printed and printed.endswith("set()\n")


@pytest.mark.parametrize("key", ["question_share", "top10_share"])
def test_a_diagnostic_never_takes_the_place_of_a_metric(key):
    Path("clash.py").write_text(METRIC.replace('"marked"', f'"{key}"'))
    options = {"task": "empathy_sample", "add_metrics": "clash.py", "mark": "!"}
    with pytest.raises(EmpathyError, match=f"marks: score has a diagnostic .* column {key}"):
        score(["Why?"] * 111, **options)
    evaluate(model=lambda messages: "Why?", **options).save("run.json")
    assert score("run.json").figures[key].value == 0
