"""The tutorials, run in order from their Markdown: offline, in this process, and on small data."""

import contextlib
import io
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from parlai.core.script import superscript_main
from tutorials import FOLDER, Commands, File, first_unprinted, steps

from parlai_empathy import cli
from parlai_empathy.core import registry
from parlai_empathy.core.runs import load_run

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def run_line(line, monkeypatch):
    """Do what a shell would, sparing the seconds that our two commands take to start."""
    words = shlex.split(line)
    if "|" in words:
        (_, typed), words = words[: words.index("|")], words[words.index("|") + 1 :]
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{typed}\n"))
    program, *flags = words
    if program == "empathy":
        assert cli.main(flags) == 0, line
    elif program == "parlai":
        superscript_main(flags)
    elif program == "python":
        runpy.run_path(flags[0], run_name="__main__")
    elif program == "cd":
        monkeypatch.chdir(flags[0])
    elif program != "source":
        done = subprocess.run(
            line, shell=True, check=True, capture_output=True, text=True, env=_sorting_as_shown()
        )
        print(done.stdout, end="")


def _sorting_as_shown():
    return os.environ | {"LC_ALL": "C"}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Follow a tutorial, with `swaps` made in its commands, and stay in the folder that it ends in.

    It gives each block's stdout. Unless `is_exact` is false, that must hold what the page shows.
    Progress lines come on stderr whenever the machine is slow, so a page shows none of that stream.
    """
    shutil.copytree(FOLDER / "files", tmp_path / "docs/tutorials/files")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry.TASKS, "_from_files", {})

    def follow(name, swaps=None, is_exact=True):
        unused, outputs = set(swaps or ()), []
        for step in steps(FOLDER / f"{name}.md"):
            if isinstance(step, File):
                Path(step.name).write_text(step.text, encoding="utf-8")
                continue
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                for line in step.lines:
                    for old, new in (swaps or {}).items():
                        if old in line:
                            line = line.replace(old, new)
                            unused.discard(old)
                    run_line(line, monkeypatch)
            outputs.append(printed.getvalue())
            if is_exact and step.shown:
                assert first_unprinted(step.shown, outputs[-1]) is None, outputs[-1]
        assert not unused
        return outputs

    return follow


def test_every_tutorial_is_followed_here():
    source = Path(__file__).read_text("utf-8")
    pages = [page for page in FOLDER.glob("*.md") if page.name != "README.md"]
    assert len(pages) == 6
    for page in pages:
        assert f'"{page.stem}"' in source
        assert any(isinstance(step, Commands) and step.shown for step in steps(page))


@pytest.mark.parametrize(
    ("shown", "unprinted"),
    [
        ("a 1\nb 2\n", None),
        ("a [...]\n[...]\nc 3\n", None),
        ("a 1\nc 3\n", "c 3"),  # A cut must be marked.
        ("b 2\n[...]\na 1\n", "a 1"),
        ("a\n", "a"),
        ("a .\n", "a ."),
    ],
)
def test_shown_output_must_be_what_was_printed(shown, unprinted):
    assert first_unprinted(shown, "a 1  \nb 2\nc 3\n") == unprinted


def test_the_benchmark_with_parlai(follow, tiny_encoder, sample_as_ed, monkeypatch):
    monkeypatch.setenv("EMPATHY_DATA", str(sample_as_ed))
    swaps = {
        "-m empathy/retriever": f"-m empathy/retriever --encoder {tiny_encoder}",
        "--subset 500": "--subset 30",
        "--max-train-steps 60": "--max-train-steps 3",
    }
    *_, compared, chat = follow("parlai-benchmark", swaps, is_exact=False)
    pretrained, tuned = load_run(Path("pretrained.json")), load_run(Path("tuned.json"))
    assert pretrained.report["exs"] == tuned.report["exs"] == len(tuned.replies()) >= 30
    assert tuned.signature["model"]["pool"] == {"sample": 391}
    assert tuned.signature["model"]["weights"] != pretrained.signature["model"]["weights"]
    figures = [f"{run.report['p@1,100']:.4f}" for run in (tuned, pretrained)]
    assert " ".join(["p@1,100 tuned pretrained", *figures]) in " ".join(compared.split())
    assert "[empathy/retriever]:" in chat


def test_scoring_for_a_paper(follow, sample_as_ed, monkeypatch):
    monkeypatch.setenv("EMPATHY_DATA", str(sample_as_ed))
    _, scored, table, _ = follow("score-for-a-paper", is_exact=False)
    mine = load_run(Path("mine.json"))
    assert "111 of 111 examples (coverage 100.00%)" in scored
    assert len({logged.reply for logged in mine.replies()}) == 2
    assert "| System | AVG BLEU ↑ | ROUGE-L ↑ | Dist-2 |" in table
    [row] = [line for line in Path("results.tex").read_text("utf-8").split("\n") if "Mine" in line]
    assert f"{mine.report['avg_bleu']:.2f}" in row
    for name in ("methods.tex", "results.bib"):
        assert "rashkin-etal-2019-towards" in Path(name).read_text("utf-8")
    assert "That is great! How did it go?" in Path("report.html").read_text("utf-8")


@pytest.mark.slow
def test_scoring_for_a_paper_prints_what_it_shows_on_ed(follow, real_data, monkeypatch):
    monkeypatch.setenv("EMPATHY_DATA", str(real_data("empatheticdialogues").parent))
    follow("score-for-a-paper")
    assert load_run(Path("mine.json")).report["exs"] == 5259


def test_comparing_chatbots(follow, tiny_llms):
    swaps = {CHAT_MODEL: tiny_llms["chat"], "--profile-fit examples": "--profile-encoder none"}
    *_, verdict, _ = follow("compare-chatbots", swaps, is_exact=False)
    listens, fixes = load_run(Path("listens.json")), load_run(Path("fixes.json"))
    assert listens.report["exs"] == fixes.report["exs"] == 24
    assert listens.signature["model"]["system_prompt"] != fixes.signature["model"]["system_prompt"]
    for text in (verdict, Path("report.html").read_text("utf-8")):
        assert "fixes against the baseline listens" in text
        assert "Validating (model-scored)" in text


def test_a_human_study(follow, monkeypatch):
    def press_ctrl_c(server, sockets):
        raise KeyboardInterrupt

    monkeypatch.setattr("uvicorn.Server.run", press_ctrl_c)
    # Another program may have the usual port.
    swaps = {"study serve online": "study serve online --port 0"}
    follow("human-study", swaps)
    assert "Made-up ratings: dice, not people." in Path("ratings.tex").read_text("utf-8")
    assert load_run(Path("ratings.json")).report["gold/empathy"] == pytest.approx(2.87)


def test_training_and_exporting(follow, tiny_instruct):
    pytest.importorskip("peft")
    printed = follow("train-and-export", {CHAT_MODEL: tiny_instruct}, is_exact=False)
    *_, exported, replied = printed
    # Perplexity comes without an interval, so no note may speak of one.
    assert "intervals" not in "".join(printed)
    before, after = (load_run(Path(f"{name}.json")).report for name in ("before", "after"))
    assert before["exs"] == after["exs"] == 21
    assert after["ppl"] < before["ppl"]
    assert "model.safetensors" in exported.split()
    assert f"{after['ppl']:.2f}" in Path("my-listener/README.md").read_text("utf-8")
    assert replied.removeprefix("Listener:").strip()


def test_adding_a_task(follow, capsys):
    follow("add-a-task")
    assert load_run(Path("constant.json")).report["accuracy"] == pytest.approx(5 / 15)
    assert load_run(Path("classifier.json")).report["accuracy"] == pytest.approx(11 / 15)

    # The page says that runs on edited rows are not compared with older ones.
    data = Path("needs.csv")
    data.write_text(data.read_text("utf-8").replace("She said yes", "He said yes"), "utf-8")
    assert cli.main(shlex.split("eval -t needs.py -dt test -mf model/classifier -rf new.json")) == 0
    capsys.readouterr()
    assert cli.main(["compare", "classifier.json", "new.json"]) == 1
    assert "corpus_hash" in capsys.readouterr().err
