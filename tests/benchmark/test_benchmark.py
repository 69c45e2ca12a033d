import io
import json
import re
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

import pytest
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from parlai_empathy.benchmark import runner
from parlai_empathy.benchmark.recipe import load_recipe, select
from parlai_empathy.benchmark.runner import commands, run_path, run_rows
from parlai_empathy.cli.benchmark import DEFAULT_RECIPE
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scripts.benchmark import EmpathyBenchmark

RECIPE = """
format = 1
[budgets.smoke]
steps = "-bs 8 --max-train-steps 2"
[[rows]]
name = "trained"
train = "-t empathy_sample -m empathy/retriever --encoder ENCODER {steps}"
eval = "-t empathy_sample -bs 64"
published = { avg_bleu = 5.88 }
[[rows]]
name = "broken"
eval = "-t empathy_sample -m empathy/lexical --pool nowhere"
[[rows]]
name = "reused"
eval = "-t empathy_sample -dt test -bs 64 -mf {model:trained}"
"""


@pytest.fixture
def recipe(tmp_path, tiny_encoder):
    (tmp_path / "recipe.toml").write_text(RECIPE.replace("ENCODER", tiny_encoder))
    return tmp_path / "recipe.toml"


def test_it_goes_past_a_failed_row_and_then_skips_the_finished(recipe, tmp_path, capsys):
    out, kept = tmp_path / "my out", tmp_path / "kept"
    with pytest.raises(EmpathyError, match="1 of 3 rows failed: broken"):
        EmpathyBenchmark.main(recipe=recipe, budget="smoke", out=out, keep=kept)
    shown = capsys.readouterr().out
    assert "failed: --pool: 'nowhere' is neither a file" in shown
    assert f"-mf {shlex.quote(str(out / 'trained' / 'model'))}" in shown
    table = (kept / "results.md").read_text()
    assert "(sample)" in table and "reused" in table and "5.88" not in table
    assert "train CPU s" in table
    assert str(out) not in (kept / "reused.json").read_text()
    assert json.loads((kept / "reused.json").read_text())["signature"]["examples"] == 111
    moved = out.rename(tmp_path / "moved")
    EmpathyBenchmark.main(recipe=recipe, budget="smoke", out=moved, row="reused")
    assert capsys.readouterr().out.count("(done already)") == 3
    assert (moved / "report.html").exists()


def test_the_tables_are_printed_even_if_saving_them_fails(request, tmp_path, monkeypatch, capsys):
    released = request.config.rootpath / "tests/fixtures/release_a31b2ac/stored"
    out = shutil.copytree(released / "benchmark", tmp_path / "out")
    # The name is taken after it was checked, as a disk might fill while the rows run.
    monkeypatch.setattr(runner, "run_rows", lambda *_: (out / "results.md").mkdir())
    with pytest.raises(EmpathyError, match="results.md: cannot write"):
        EmpathyBenchmark.main(recipe=released / "recipe.toml", budget="smoke", out=out)
    accuracy = json.loads((out / "linear.json").read_text())["report"]["accuracy"]
    assert re.search(rf"\| linear .*\| {accuracy:.4f} ", capsys.readouterr().out)


def test_a_killed_row_is_taken_up_at_its_step(recipe, tmp_path):
    rows = select(load_recipe(recipe, "smoke"), ["trained"])
    launched = []

    def launch(command, log):
        launched.append(command[0])
        if len(launched) == 2:
            raise KeyboardInterrupt
        (
            log.with_name("model") if command[0] == "train_model" else run_path(tmp_path, rows[0])
        ).touch()
        return True

    with pytest.raises(KeyboardInterrupt):
        run_rows(rows, tmp_path, launch)
    assert run_rows(rows, tmp_path, launch) == {}
    assert launched == ["train_model", "eval_model", "eval_model"]
    recipe.write_text(recipe.read_text().replace("-bs 8", "-bs 9"))
    failures = run_rows(select(load_recipe(recipe, "smoke"), ["reused"]), tmp_path, launch)
    assert "trained by another command" in failures["trained"]
    assert failures["reused"] == "needs trained, which failed"


def test_two_commands_at_once_run_a_row_once(recipe, tmp_path):
    rows = select(load_recipe(recipe, "smoke"), ["trained"])
    launched, second, printed = [], [], io.StringIO()

    def launch(command, log):
        launched.append(command[0])
        if len(launched) == 1:
            second.append(pool.submit(run_rows, rows, tmp_path, launch))
            while "waiting for another command" not in printed.getvalue() and not second[0].done():
                time.sleep(0.01)
        (
            log.with_name("model") if command[0] == "train_model" else run_path(tmp_path, rows[0])
        ).touch()
        return True

    with redirect_stdout(printed), ThreadPoolExecutor(1) as pool:
        assert run_rows(rows, tmp_path, launch) == {}
        assert second[0].result() == {}
    assert launched == ["train_model", "eval_model"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{steps}", "{stpes}", "row 1: {stpes} is not set"),
        ("model:trained", "model:broken", "row 3: .* no earlier row"),
        ('"reused"', '"../up"', "row 3: needs eval, and a name"),
        ("published", "publsihed", "row 1: unknown key publsihed"),
        ("format = 1", "format = ", "not valid TOML"),
    ],
)
def test_a_bad_recipe_names_its_row(recipe, old, new, message):
    recipe.write_text(recipe.read_text().replace(old, new))
    with pytest.raises(EmpathyError, match=message):
        load_recipe(recipe, "smoke")


@pytest.mark.parametrize("budget", ["smoke", "cpu", "paper"])
def test_every_command_of_the_ed_recipe_parses(request, tmp_path, budget):
    rows = load_recipe(request.config.rootpath / DEFAULT_RECIPE, budget)
    models, steps = {}, {"empathy/retriever": set(), "empathy/generator": set()}
    for row in rows:
        own = commands(row, tmp_path)
        if row.train:
            opt = TrainModel.setup_args().parse_args(own["train"][1:])
            models[opt["model_file"]] = opt["model"]
            steps.get(opt["model"], set()).add(
                (opt["batchsize"], opt["max_train_steps"], opt["num_epochs"])
            )
        model = [f"-m={models[word]}" for word in own["eval"] if word in models]
        assert EvalModel.setup_args().parse_args(own["eval"][1:] + model)["datatype"] == "test"
    assert [len(sizes) for sizes in steps.values()] == [1, 1]


@pytest.mark.parametrize(
    "file",
    [
        *("emotional_dialogue/recipe.toml", "emotional_dialogue/emorynlp.toml"),
        *("retrieval_record/recipe.toml", "retrieval_record/without_habits.toml"),
        *("retrieval_record/trials.toml", "empathetic_dialogues/long_runs.toml"),
    ],
)
def test_every_command_of_the_other_cpu_budgets_parses(request, tmp_path, file):
    models = {}
    for row in load_recipe(request.config.rootpath / "projects" / file, "cpu"):
        own = commands(row, tmp_path)
        if row.train:
            opt = TrainModel.setup_args().parse_args(own["train"][1:])
            models[opt["model_file"]] = opt["model"]
        model = [f"-m={models[word]}" for word in own["eval"] if word in models]
        model = model[:1]  # A later one is a partner or a reranker.
        opt = EvalModel.setup_args().parse_args(own["eval"][1:] + model)
        assert opt["datatype"] == ("valid" if row.group.startswith("Valid") else "test")


def test_a_value_can_be_set_from_the_command_line(recipe, capsys):
    EmpathyBenchmark.main(
        recipe=recipe, budget="smoke", dry_run=True, set=["steps=-bs 3 --seed=a_b"]
    )
    assert "-bs 3 --seed=a_b -mf" in capsys.readouterr().out
    with pytest.raises(EmpathyError, match="--set stpes=1: .* has steps"):
        load_recipe(recipe, "smoke", ["stpes=1"])


def write_start_of_ed(source, target, rows=2000):
    """Most of a smoke step's time would go on reading the whole of ED once more."""
    target.mkdir()
    for split in ("train", "valid", "test"):
        lines = (source / f"{split}.csv").read_bytes().splitlines(keepends=True)
        end = next(n for n in range(rows, len(lines)) if lines[n].split(b",")[1] == b"1")
        (target / f"{split}.csv").write_bytes(b"".join(lines[:end]))


@pytest.mark.slow
def test_every_row_of_the_smoke_budget_runs(
    request, real_data, tiny_encoder, tiny_language_models, tmp_path, tmp_path_factory
):
    corpora = ("empatheticdialogues", "dailydialog", "reddit", "newsgroups")
    data = tmp_path_factory.mktemp("data")
    for name in corpora[1:]:
        (data / name).symlink_to(real_data(name))
    write_start_of_ed(real_data(corpora[0]), data / corpora[0])
    recipe = request.config.rootpath / DEFAULT_RECIPE
    tiny = [
        f"encoder=--encoder {tiny_encoder}",
        f"base_model=--base-model {tiny_language_models['t5']}",
        "classifier_steps={encoder} -bs 8 --max-train-steps 2 {short}",
    ]
    EmpathyBenchmark.main(recipe=recipe, budget="smoke", out=tmp_path, empathy_data=data, set=tiny)
    table = (tmp_path / "results.md").read_text()
    assert all(f"| {row.name} |" in table for row in load_recipe(recipe, "smoke"))
    assert re.search(r"ed [\d.]+%, dailydialog [\d.]+%, reddit [\d.]+%", table)
