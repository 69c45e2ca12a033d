"""A study that is kept as results.md and signatures.json."""

import json
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from parlai_empathy import score
from parlai_empathy.benchmark import runner
from parlai_empathy.benchmark.archive import (
    merge_rows,
    read_archive,
    replace_section,
    results_page,
)
from parlai_empathy.benchmark.entries import Entry, run_entry
from parlai_empathy.cli.program import main
from parlai_empathy.core.runs import Table, load_run
from parlai_empathy.errors import EmpathyError

RECIPE = """
format = 1
rows = [
  { name = "first", eval = "{task} -m empathy/lexical" },
  { name = "second", eval = "{task} -m empathy/lexical --weighting bm25" },
]
[budgets.cpu]
task = "-t empathy_sample -dt test -bs 64"
"""
REPLY = "What a dreadful week you have had."


def entry(name, bleu=1.0):
    return Entry(name, "Test", {"task": "empathy_file", "examples": 10}, {"avg_bleu": bleu})


def figures(folder):
    return {
        source: {row.name: row.report["avg_bleu"] for row in section.rows}
        for source, section in read_archive(folder).items()
    }


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path / "recipe.toml"


def benchmark(recipe, out, *flags):
    return main(["benchmark", "--recipe", str(recipe), "--out", str(out), *map(str, flags)])


def test_a_row_outlives_its_run_folder(recipe, tmp_path):
    out, study = tmp_path / "out", tmp_path / "study"
    assert not benchmark(recipe, out, "--row", "second", "--merge-into", study)
    run = load_run(out / "second.json")
    replies = [logged.reply for logged in run.replies()]
    shutil.rmtree(out)
    assert not benchmark(recipe, out, "--row", "first", "--merge-into", study)
    assert sorted(path.name for path in study.iterdir()) == ["results.md", "signatures.json"]
    first, second = read_archive(study)["recipe.toml, budget cpu"].rows
    assert (first.name, second.name) == ("first", "second")
    assert (second.report, second.signature) == (run.report, run.signature)
    assert second.steps["eval"]["seconds"] > 0 and second.conversations == 48
    low, high = run.intervals["avg_bleu"]
    page = (study / "results.md").read_text()
    assert f"| {run.report['avg_bleu']:.2f} ({low:.2f} to {high:.2f}) |" in page
    assert "(sample)" in page and page == results_page(read_archive(study))
    saved = (study / "signatures.json").read_text()
    assert str(tmp_path) not in saved and not any(reply in saved for reply in replies)


def test_rows_of_one_name_from_two_recipes_both_stay(tmp_path):
    merge_rows(tmp_path, "one.toml", [entry("seed-0", 1.0), entry("seed-1", 2.0)])
    assert merge_rows(tmp_path, "two.toml", [entry("seed-0", 3.0)]) == []
    assert merge_rows(tmp_path, "one.toml", [entry("seed-0", 4.0), entry("seed-1", 2.0)]) == [
        "seed-0"
    ]
    assert figures(tmp_path) == {
        "one.toml": {"seed-0": 4.0, "seed-1": 2.0},
        "two.toml": {"seed-0": 3.0},
    }


def test_a_changed_row_changes_one_line_of_each_file(tmp_path):
    def lines():
        return [line for path in tmp_path.glob("*.*") for line in path.read_text().splitlines()]

    merge_rows(tmp_path, "recipe", [entry("a"), entry("b"), entry("c")])
    before = lines()
    merge_rows(tmp_path, "recipe", [entry("b", 2.0)])
    assert len(set(lines()) - set(before)) == 2


def test_a_scripts_tables_stay_beside_rows_and_are_replaced_whole(tmp_path):
    replace_section(tmp_path, "tests.py", "### Old\n", [entry("gone")])
    replace_section(tmp_path, "tests.py", "### New\n\n| p |\n| --- |\n| 0.5 |\n", [entry("a")])
    (tmp_path / "results.md").unlink()
    merge_rows(tmp_path, "recipe", [entry("b")])
    page = (tmp_path / "results.md").read_text()
    assert "| 0.5 |" in page and "| b |" in page and "Old" not in page
    assert figures(tmp_path) == {"tests.py": {"a": 1.0}, "recipe": {"b": 1.0}}
    with pytest.raises(EmpathyError, match="a script writes the section 'tests.py'"):
        merge_rows(tmp_path, "tests.py", [entry("unseen")])


def test_two_rows_of_one_name_in_one_call_are_refused(tmp_path):
    with pytest.raises(EmpathyError, match="two rows are named 'v1'"):
        merge_rows(tmp_path, "suite", [entry("v1", 1.0), entry("v1", 2.0)])


def test_merges_at_the_same_time_lose_no_row(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: merge_rows(tmp_path, "recipe", [entry(str(n))]), range(12)))
    assert len(figures(tmp_path)["recipe"]) == 12


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.md", "### Kept by hand", "its rows would be lost"),
        ("signatures.json", '{"format": 2, "sections": {}}', "unknown format"),
        ("signatures.json", '{"format": 1, "sections": {"a": {"rows": [{}]}}}', "damaged"),
        ("signatures.json", '{"format": 1, "sections": {"a": {"text": [1]}}}', "damaged"),
        ("signatures.json", "<<<<<<< HEAD", "signatures.json"),
    ],
)
def test_results_that_cannot_be_added_to_stop_it_before_any_row(
    recipe, tmp_path, monkeypatch, capsys, name, content, message
):
    monkeypatch.setattr(runner, "run_rows", lambda *_: pytest.fail("a row ran"))
    (tmp_path / name).write_text(content)
    assert benchmark(recipe, tmp_path / "out", "--merge-into", tmp_path) == 1
    assert message in capsys.readouterr().err and (tmp_path / name).read_text() == content


@pytest.mark.parametrize("flag", ["--out", "--keep"])
def test_it_needs_a_folder_of_its_own(recipe, tmp_path, capsys, flag):
    study = tmp_path / "study"
    assert benchmark(recipe, tmp_path / "out", flag, study, "--merge-into", study) == 1
    assert "named for two outputs" in capsys.readouterr().err


def test_an_entry_has_no_folder_and_by_default_no_table_of_replies():
    run = score([REPLY], references=["Oh no."]).as_run()
    settings = {"house": "/home/someone/house.json", "prefix": "/no_think"}
    run = replace(
        run,
        signature={**run.signature, "task_settings": settings},
        opt={"model": "/home/someone/bot.py", "file": "chats/private.jsonl"},
        tables=[Table("The worst replies", ["Reply"], [[REPLY]])],
    )
    kept = run_entry(run)
    assert kept.signature["task_settings"] == {"house": "house.json", "prefix": "/no_think"}
    assert kept.options == {"model": "bot.py"} and not kept.tables
    assert run_entry(run, with_tables=True).tables[0]["rows"] == [[REPLY]]


def test_the_script_adds_single_runs(request, tmp_path, monkeypatch):
    result = score([REPLY, ""], references=["What a week.", "Oh no."])
    result.save(run := tmp_path / "mine.json")
    study = tmp_path / "study"
    merge_rows(study, "recipe", [entry("earlier")])
    monkeypatch.setattr("sys.argv", ["keep_runs.py", str(study), "make run", str(run)])
    runpy.run_path(str(request.config.rootpath / "projects/keep_runs.py"), run_name="__main__")
    assert figures(study) == {
        "recipe": {"earlier": 1.0},
        "make run": {"mine": result.report["avg_bleu"]},
    }
    assert "| 50% |" in (study / "results.md").read_text()
    assert json.loads((study / "signatures.json").read_text())["format"] == 1
