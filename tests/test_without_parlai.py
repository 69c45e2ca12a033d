"""The `empathy` command and the Python API, in processes that cannot import ParlAI."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from parlai_empathy.cli.parlai_functions import INSTALL_PARLAI
from parlai_empathy.core.runs import load_run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
RELEASED_MODELS = ROOT / "tests/fixtures/release_a31b2ac/models"
RECIPE = """
format = 1
[budgets.smoke]
[[rows]]
name = "lexical"
eval = "-t empathy_sample -dt test -m empathy/lexical --pool sample -bs 64"
[[rows]]
name = "trained"
train = "-t empathy_sample -m empathy/retriever"
eval = "-t empathy_sample"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("without_parlai")


@pytest.fixture(scope="module")
def python(folder):
    """Run Python in `folder`. The block is in sitecustomize, so that child processes have it."""
    (folder / "sitecustomize.py").write_text("import sys\nsys.modules['parlai'] = None\n")

    def run(*arguments, status=0):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        command = [sys.executable, *arguments]
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="module")
def empathy(python):
    return lambda line, status=0: python("-m", "parlai_empathy", *shlex.split(line), status=status)


@pytest.fixture(scope="module")
def runs(empathy, folder):
    task = "-t empathy_sample -dt test -bs 64"
    empathy(f"eval {task} -m empathy/lexical --pool sample -rf lexical.json")
    (folder / "constant.txt").write_text("I am sorry to hear that.\n" * 111)
    empathy("score constant.txt -t empathy_sample -rf constant.json")
    return "lexical.json constant.json"


def last_line(result):
    """Progress may come before it, on a slow machine."""
    return result.stderr.splitlines()[-1]


def test_parlai_is_blocked(python):
    assert "ModuleNotFoundError" in python("-c", "import parlai", status=1).stderr


def test_only_the_adapters_import_parlai(python):
    code = """
import importlib, pathlib, parlai_empathy
package = pathlib.Path(parlai_empathy.__file__).parent
for path in package.rglob("[!_]*.py"):
    parts = path.relative_to(package).with_suffix("").parts
    if parts[0] not in ("_compat", "agents", "plugin", "scripts", "teachers"):
        print(importlib.import_module(".".join(["parlai_empathy", *parts])).__name__)
"""
    assert "parlai_empathy.cli.eval" in python("-c", code).stdout.split()


def test_eval_gives_the_figures_of_eval_model(runs, folder, evaluated):
    expected = evaluated(model="empathy/lexical", pool="sample", batchsize=64).report
    report = load_run(folder / "lexical.json").report
    for key in ("p@1,100", "avg_bleu", "rouge_l_f"):
        assert report[key] == pytest.approx(expected[key])


def test_runs_are_compared_and_reported(empathy, runs, folder):
    compared = empathy(f"compare {runs} --metrics avg_bleu").stdout
    assert "lexical" in compared and "constant" in compared
    empathy(f"report {runs} --out report.html")
    assert "I am sorry to hear that." in (folder / "report.html").read_text()


@pytest.mark.parametrize("name", ["retriever", "generator"])
def test_a_model_that_parlai_trained_answers(empathy, folder, name):
    model = shlex.quote(str(RELEASED_MODELS / name))
    empathy(f"eval -t empathy_sample -ne 4 -mf {model} -rf {name}.json")
    assert len(load_run(folder / f"{name}.json").replies()) == 4


def test_an_llm_answers_and_judges(empathy, runs, folder, llm_server):
    llm = f"--llm scripted --llm-url {llm_server.url}"
    llm_server.script = lambda prompt: "That sounds hard."
    empathy(f"eval -t empathy_sample -ne 2 -m empathy/llm {llm} -rf llm.json")
    assert {turn.reply for turn in load_run(folder / "llm.json").replies()} == {"That sounds hard."}
    llm_server.script = lambda prompt: "4"
    assert "constant" in empathy(f"judge --runs {runs} --items 2 {llm}").stdout
    assert any("I am sorry to hear that." in prompt for prompt in llm_server.prompts)


def test_a_study_is_made_from_runs(empathy, runs):
    empathy(f"study create study --runs {runs} --items 4")
    assert "lexical: 0 of 4" in empathy("study status study").stdout


def test_corpora_are_listed(empathy):
    assert "48 conversations" in empathy("data --corpus sample").stdout


def test_a_benchmark_evaluates_its_rows(empathy, runs, folder):
    (folder / "recipe.toml").write_text(RECIPE)
    shown = empathy("benchmark --recipe recipe.toml --budget smoke --row lexical --out rows").stdout
    assert "empathy eval -t empathy_sample" in shown and "parlai " not in shown
    row, alone = load_run(folder / "rows/lexical.json"), load_run(folder / "lexical.json")
    assert row.report["avg_bleu"] == alone.report["avg_bleu"]


@pytest.mark.parametrize(
    "line",
    [
        "benchmark --recipe recipe.toml --budget smoke --out refused",
        "study create refused --kind chat --situations sample --agent 'a=-m empathy/lexical'",
        "eval -t empathy_sample -m repeat_query -rf refused",
    ],
    ids=lambda line: line.split()[0],
)
def test_what_needs_parlai_says_how_to_install_it(empathy, folder, line):
    (folder / "recipe.toml").write_text(RECIPE)
    result = empathy(line, status=1)
    assert last_line(result).startswith("error: ") and INSTALL_PARLAI in last_line(result)
    assert not (folder / "refused").exists()


def test_the_manual_gives_the_same_line():
    assert f"\n{INSTALL_PARLAI}\n" in (ROOT / "docs/installing.md").read_text()


def test_the_python_api_evaluates_scores_and_compares(python):
    code = """
import json
from parlai_empathy import compare, evaluate, score
echo = evaluate("empathy_sample", lambda messages: messages[-1]["content"])
sorry = evaluate("empathy_sample", lambda messages: "I am sorry to hear that.")
scored = score(["I am sorry to hear that."] * 111, task="empathy_sample")
comparison = compare({"echo": echo, "sorry": sorry}, metrics=["avg_bleu"])
bleus = [result.figures["avg_bleu"].value for result in (sorry, scored)]
print(json.dumps([*bleus, str(comparison)]))
"""
    evaluated, scored, comparison = json.loads(python("-c", code).stdout)
    assert evaluated == pytest.approx(scored) and scored > 0
    assert "echo" in comparison and "sorry" in comparison
