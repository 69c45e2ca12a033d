"""The manual's examples, run as they are written."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from parlai_empathy import EmpathyError, compare, evaluate, score
from parlai_empathy.core import registry
from parlai_empathy.core.runs import load_run

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[1] / "docs"
FILES = ("bad_news.py", "questions.py", "reflector.py")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def run(line, folder):
    program, *words = shlex.split(line)
    command = [Path(sys.executable).with_name(program), *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for code in blocks("extending.md", "python"):
        (folder / code.split()[1]).write_text(code, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def printed(examples):
    lines = blocks("extending.md", "sh")[0].replace("\\\n", " ").splitlines()
    return [run(line, examples) for line in lines]


@pytest.fixture(autouse=True)
def forget_files(monkeypatch):
    for names in (registry.TASKS, registry.MODELS, registry.METRICS):
        monkeypatch.setattr(names, "_from_files", {})


def test_each_example_is_one_short_file(examples):
    assert sorted(path.name for path in examples.glob("*.py")) == sorted(FILES)
    assert all(len((examples / name).read_text().splitlines()) <= 50 for name in FILES)


def test_the_examples_run_through_both_commands_to_the_report(examples, printed):
    asking, closing = (load_run(examples / f"{name}.json") for name in ("asking", "closing"))
    assert (asking.report["asks"], closing.report["asks"]) == (1, 0)
    assert asking.report["exs"] == closing.report["exs"] == 4
    assert closing.signature["model"]["closing"] == "Take care."
    assert all(re.search(r"asks +[01]\.0000 +\[", output) for output in printed[:2])
    assert re.search(r"asks +asking +closing +1\.0000 +0\.0000", printed[2])
    page = (examples / "report.html").read_text("utf-8")
    assert "Asks a question (%)" in page and "Echoed words" in page


def test_both_commands_give_the_examples_equal_figures(examples):
    flags = "-t bad_news.py:topic=home -dt test -m reflector.py --add-metrics questions.py"
    flags += " --add-metrics emotion --open-only true --closing 'Is it bad?'"
    run(f"empathy eval {flags} -rf ours.json", examples)
    run(f"parlai eval_model {flags} -bs 3 -rf theirs.json --world-logs theirs.jsonl", examples)
    ours, theirs = load_run(examples / "ours.json"), load_run(examples / "theirs.json")
    assert (ours.report["exs"], ours.report["asks"]) == (2, 0)
    assert ours.report == pytest.approx({key: theirs.report[key] for key in ours.report})
    assert ours.signature == {k: v for k, v in theirs.signature.items() if k != "mutators"}
    assert set(ours.replies()[1].speakers) == set(theirs.replies()[1].speakers) != {"user"}


def test_their_runs_are_read_without_their_files(examples, printed, tmp_path):
    for path in examples.glob("*.json*"):
        shutil.copy(path, tmp_path)
    comparison = compare([tmp_path / "asking.json", tmp_path / "closing.json"])
    [difference] = [d for d in comparison.differences if d.metric == "asks"]
    assert difference.difference.value == 1
    assert "echoed_words" not in [d.metric for d in comparison.differences]


def test_a_metrics_settings_bar_its_own_columns_alone(examples):
    with contextlib.chdir(examples):
        arguments = ("bad_news.py", "reflector.py")
        results = [evaluate(*arguments, add_metrics="questions.py", open_only=b) for b in (0, 1)]
    with pytest.raises(EmpathyError, match="metric_questions"):
        compare(results, metrics=["asks"])
    assert compare(results, metrics=["avg_bleu"]).differences[0].difference.value == 0


def test_each_example_works_with_ours(examples):
    with contextlib.chdir(examples):
        ranked = evaluate("empathy_sample", "reflector.py", add_metrics=["questions.py"])
        replies = [record.reply for record in ranked.records]
        again = score(replies, task="empathy_sample", add_metrics=["questions.py"])
        lexical = evaluate("bad_news.py", "empathy/lexical", pool="sample")
    hits = [record.references[0] in record.answer.ranking[:10] for record in ranked.records]
    assert 0 < ranked.figures["p@10,100"].value <= sum(hits) / len(hits)  # Ties count against it.
    assert again.figures["echoed_words"] == ranked.figures["echoed_words"]
    assert lexical.signature["examples"] == 4


def test_a_package_offers_them_by_entry_points(examples, tmp_path):
    shutil.copytree(examples, tmp_path / "my_package", ignore=shutil.ignore_patterns("*.json*"))
    info = tmp_path / "my_package-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my_package\nVersion: 1\n")
    [points] = blocks("extending.md", "toml")
    (info / "entry_points.txt").write_text(re.sub(r'project\.entry-points\.|"', "", points))
    flags = "-t bad_news -dt test -m reflector --add-metrics questions"
    for module in ("parlai_empathy eval", "parlai eval_model"):
        run(f"python -m {module} {flags} -rf run.json", tmp_path)
        assert json.loads((tmp_path / "run.json").read_text())["report"]["asks"] == 1
        (tmp_path / "run.json").unlink()


def test_the_python_page_runs(tmp_path, capsys):
    with contextlib.chdir(tmp_path):
        exec(blocks("python.md", "python")[0], {})
    assert "avg_bleu" in capsys.readouterr().out
    assert load_run(tmp_path / "scored.json").report["exs"] == 2


def test_the_python_page_lists_the_public_names():
    import parlai_empathy

    page = (DOCS / "python.md").read_text("utf-8")
    for name in parlai_empathy.__all__:
        assert getattr(parlai_empathy, name) and re.search(rf"`{name}\b", page), name


def test_the_table_on_the_page_of_evaluation_is_the_commands(tmp_path):
    [table] = blocks("evaluating.md", "text")
    assert run(blocks("evaluating.md", "sh")[0], tmp_path).startswith(table)
